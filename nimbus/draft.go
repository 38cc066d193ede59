package nimbus

import (
	"context"
	"errors"
	"fmt"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/nimbus/internal/leader"
	"github.com/galestream/gale/nimbus/internal/lifecycle"
	"github.com/galestream/gale/thriftapi"
	"github.com/galestream/gale/zkstate"
)

// A draft is a revision of a topology's files that has been admitted, and is not yet stored.
type draft struct {
	topology *graph.Topology
	conf     config.Config
	// write adds the bundle, and stores all three in a folder.
	write func(id string, code, conf []byte) (checksums map[string]string, _ error)
}

func (d *daemon) draftOf(s thriftapi.Submission) draft {
	return draft{s.Topology, s.Config, func(id string, code, conf []byte) (map[string]string, error) {
		return d.dist.Write(id, s.Location, code, conf)
	}}
}

func (f draft) store(t zkstate.TopologyState, distID string) (checksums map[string]string, _ error) {
	names := config.Config{config.TopologyID.Name: t.ID, config.TopologyName.Name: t.Topology.Name}
	conf, err := config.Normalize(config.Merge(config.WithBlobsChecked(f.conf), names))
	if err != nil {
		return nil, err
	}
	storedConf, err := config.EncodeStored(conf)
	if err != nil {
		return nil, err
	}
	encodedGraph, err := thriftapi.EncodeCode(f.topology)
	if err != nil {
		return nil, err
	}
	return f.write(distID, encodedGraph, storedConf)
}

// publish stores and replicates a revision of t's files, and then calls record, which makes the one write that names
// them. So a topology never names files that are half stored. It removes them if that write is sure to have failed.
func (d *daemon) publish(ctx context.Context, t zkstate.TopologyState, revision int, f draft, record func(checksums map[string]string) error) (err error) {
	release, err := d.reserveBlobs(ctx, blobKeysOf(f.conf))
	if err != nil {
		return err
	}
	defer release()
	if err := d.checkArchives(ctx, f.conf); err != nil {
		return err
	}
	dist := zkstate.Dist{ID: zkstate.DistID(t.ID, revision)}
	defer d.dist.wake()
	defer d.dist.Hold(dist.ID)()
	if dist.Files, err = f.store(t, dist.ID); err != nil {
		return errors.Join(fmt.Errorf("nimbus cannot store the topology: %w", err), d.dist.Remove(dist.ID))
	}
	d.log.Debug("stored a topology's files", "topology", t.ID)
	err = d.replicate(ctx, d.dist, dist, f.conf)
	if err == nil {
		err = record(dist.Files)
	}
	switch {
	case err == nil || inDoubt(ctx, err): // if the write never arrives, the cleaner removes the files
		return err
	case errors.Is(err, zkstate.ErrTooLarge):
		err = fmt.Errorf("%w: give it fewer components, executors or workers: %w", thriftapi.ErrInvalidTopology, err)
	}
	return errors.Join(err, d.dist.Remove(dist.ID))
}

// beginRevision begins a change to new files, and returns their revision.
func (d *daemon) beginRevision(ctx context.Context, term *leader.Term, running zkstate.TopologyState, p lifecycle.Proposal, f draft) (_ int, err error) {
	if p.Revision, err = term.NextSerial(ctx); err != nil {
		return 0, err
	}
	p.Shape.Blobs = blobKeysOf(f.conf)
	err = d.publish(ctx, running, p.Revision, f, func(checksums map[string]string) error {
		p.Files = checksums
		return term.Begin(ctx, running, p)
	})
	if inDoubt(ctx, err) {
		if cluster, _ := d.cluster(ctx); cluster != nil && lifecycle.Knows(cluster.ByID(running.ID), p.Revision) {
			err = nil
		}
	}
	return p.Revision, explainDoubt(err)
}
