package thriftapi

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/galestream/gale/internal/access"
	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/thriftapi/internal/wire"
)

// A service turns the calls of one connection into those of a [Nimbus].
type service struct {
	nimbus    Nimbus
	downloads *downloads
	// frameBytes is the largest reply that Storm's Java client reads, if it is configured as nimbus is.
	frameBytes int
}

func (s service) BeginFileUpload(ctx context.Context) (string, error) {
	return s.nimbus.BeginUpload(ctx)
}

func (s service) UploadChunk(ctx context.Context, location string, chunk []byte) error {
	return s.nimbus.UploadChunk(ctx, location, chunk)
}

func (s service) FinishFileUpload(ctx context.Context, location string) error {
	return s.nimbus.FinishUpload(ctx, location)
}

func (s service) BeginBlobDownload(ctx context.Context, key string) (*wire.BeginDownloadResult_, error) {
	blob, err := s.nimbus.OpenBlob(ctx, key)
	if err != nil {
		return nil, declareKeyNotFound(err)
	}
	return s.downloads.begin(blob)
}

func (s service) DownloadBlobChunk(_ context.Context, session string) ([]byte, error) {
	return s.downloads.next(session)
}

func (s service) IsTopologyNameAllowed(ctx context.Context, name string) (bool, error) {
	return s.nimbus.NameAllowed(ctx, name)
}

func (s service) SubmitTopology(ctx context.Context, name, location, jsonConf string, topology *wire.StormTopology) error {
	return s.SubmitTopologyWithOpts(ctx, name, location, jsonConf, topology, nil)
}

func (s service) SubmitTopologyWithOpts(
	ctx context.Context, name, location, jsonConf string, topology *wire.StormTopology, options *wire.SubmitOptions,
) error {
	t, problems := decodeTopology(topology)
	conf, confErr := decodeConfig("the configuration", jsonConf)
	inactive, statusErr := startsInactive(options)
	if err := invalid(append(problems, confErr, statusErr)...); err != nil {
		return declareRefusal(err)
	}
	if conf == nil {
		conf = config.Config{}
	}
	return declareRefusal(s.nimbus.Submit(ctx, Submission{
		Name: name, Location: location, Config: conf, Topology: t, Inactive: inactive, Replace: options != nil && options.GetReplace(),
		Owner: access.From(ctx).Name, State: stateChoice(options),
	}))
}

func stateChoice(options *wire.SubmitOptions) StateChoice {
	if options == nil {
		return StateChoice{}
	}
	return StateChoice{Resume: options.GetResume(), Fresh: options.GetFresh(), Drop: options.GetDropState()}
}

func startsInactive(options *wire.SubmitOptions) (bool, error) {
	switch {
	case options == nil || options.InitialStatus == wire.TopologyInitialStatus_ACTIVE:
		return false, nil
	case options.InitialStatus == wire.TopologyInitialStatus_INACTIVE:
		return true, nil
	}
	return false, fmt.Errorf("initial_status is %d, but must be ACTIVE (1) or INACTIVE (2)", options.InitialStatus)
}

func (s service) KillTopology(ctx context.Context, name string) error {
	return s.KillTopologyWithOpts(ctx, name, nil)
}

func (s service) KillTopologyWithOpts(ctx context.Context, name string, options *wire.KillOptions) error {
	var wait *time.Duration
	if options != nil && options.IsSetWaitSecs() {
		if options.GetWaitSecs() < 0 {
			return fmt.Errorf("the wait is %d seconds, but must be 0 or more", options.GetWaitSecs())
		}
		wait = new(fromSeconds(options.GetWaitSecs()))
	}
	return declareNotAlive(s.nimbus.Kill(ctx, name, wait))
}

func (s service) Activate(ctx context.Context, name string) error {
	return declareNotAlive(s.nimbus.SetActive(ctx, name, true))
}

func (s service) Deactivate(ctx context.Context, name string) error {
	return declareNotAlive(s.nimbus.SetActive(ctx, name, false))
}

func (s service) GetLeader(ctx context.Context) (*wire.NimbusSummary, error) {
	leader, err := s.nimbus.Leader(ctx)
	return encodeNimbus(leader), err
}

func (s service) GetClusterInfo(ctx context.Context) (*wire.ClusterSummary, error) {
	cluster, err := s.nimbus.Cluster(ctx)
	return encodeCluster(cluster), err
}

func (s service) GetTopologySummaries(ctx context.Context) ([]*wire.TopologySummary, error) {
	topologies, err := s.nimbus.Topologies(ctx)
	// A nil list would be sent as no result at all.
	return append([]*wire.TopologySummary{}, convert(topologies, encodeSummary)...), err
}

func (s service) GetTopologySummary(ctx context.Context, id string) (*wire.TopologySummary, error) {
	return s.findSummary(ctx, id, func(t TopologySummary) bool { return t.ID == id })
}

func (s service) GetTopologySummaryByName(ctx context.Context, name string) (*wire.TopologySummary, error) {
	return s.findSummary(ctx, name, func(t TopologySummary) bool { return t.Name == name })
}

func (s service) findSummary(ctx context.Context, sought string, matches func(TopologySummary) bool) (*wire.TopologySummary, error) {
	topologies, err := s.nimbus.Topologies(ctx)
	if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(topologies, matches); i >= 0 {
		return encodeSummary(topologies[i]), nil
	}
	return nil, declareNotAlive(NotAlive(sought))
}

func (s service) GetTopologyInfo(ctx context.Context, id string) (*wire.TopologyInfo, error) {
	return s.GetTopologyInfoWithOpts(ctx, id, nil)
}

func (s service) GetTopologyInfoWithOpts(ctx context.Context, id string, options *wire.GetInfoOptions) (*wire.TopologyInfo, error) {
	info, err := s.nimbus.TopologyInfo(ctx, id)
	if err != nil {
		return nil, declareNotAlive(err)
	}
	if options == nil {
		options = wire.NewGetInfoOptions()
	}
	if options.GetWithTaskStats() {
		return encodeInfoByTask(info, errorsWanted(options))
	}
	return fitInfo(ctx, info, errorsWanted(options), s.frameBytes)
}

func (s service) GetTopologyInfoByName(ctx context.Context, name string) (*wire.TopologyInfo, error) {
	return s.GetTopologyInfoByNameWithOpts(ctx, name, nil)
}

func (s service) GetTopologyInfoByNameWithOpts(ctx context.Context, name string, options *wire.GetInfoOptions) (*wire.TopologyInfo, error) {
	summary, err := s.GetTopologySummaryByName(ctx, name)
	if err != nil {
		return nil, err
	}
	return s.GetTopologyInfoWithOpts(ctx, summary.ID, options)
}
