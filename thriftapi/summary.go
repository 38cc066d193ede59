package thriftapi

import (
	"time"

	"github.com/galestream/gale/internal/diagnosis"
	"github.com/galestream/gale/thriftapi/internal/wire"
)

func toSeconds(d time.Duration) int32   { return clamp32(int64(d / time.Second)) }
func fromSeconds(n int32) time.Duration { return time.Duration(n) * time.Second }

func encodeCluster(c Cluster) *wire.ClusterSummary {
	encoded := &wire.ClusterSummary{
		Nimbuses:    convert(c.Nimbuses, encodeNimbus),
		Supervisors: convert(c.Supervisors, encodeSupervisor),
		Topologies:  convert(c.Topologies, encodeSummary),
		Stopped:     encodeStopped(c.Stopped),
	}
	for _, d := range c.Drains {
		encoded.Drains = append(encoded.Drains, encodeDrain(d))
	}
	return encoded
}

func decodeCluster(c *wire.ClusterSummary) Cluster {
	decoded := Cluster{
		Nimbuses:    convert(c.Nimbuses, decodeNimbus),
		Supervisors: convert(c.Supervisors, decodeSupervisor),
		Topologies:  convert(c.Topologies, decodeSummary),
		Stopped:     decodeStopped(c.Stopped),
	}
	for _, d := range c.Drains {
		decoded.Drains = append(decoded.Drains, decodeDrain(d))
	}
	return decoded
}

func encodeStopped(daemons []diagnosis.StoppedDaemon) (encoded []*wire.StoppedDaemon) {
	for _, d := range daemons {
		encoded = append(encoded, &wire.StoppedDaemon{Role: d.Role, ID: d.ID, Host: d.Host, Port: clamp32(d.Port), SecsAgo: toSeconds(d.Ago)})
	}
	return encoded
}

func decodeStopped(encoded []*wire.StoppedDaemon) (daemons []diagnosis.StoppedDaemon) {
	for _, d := range encoded {
		daemons = append(daemons, diagnosis.StoppedDaemon{Role: d.Role, ID: d.ID, Host: d.Host, Port: int(d.Port), Ago: fromSeconds(d.SecsAgo)})
	}
	return daemons
}

func encodeNimbus(n NimbusSummary) *wire.NimbusSummary {
	return &wire.NimbusSummary{
		Host: n.Host, Port: clamp32(n.Port), UptimeSecs: toSeconds(n.Uptime), IsLeader: n.Leader, Version: n.Version,
	}
}

func decodeNimbus(n *wire.NimbusSummary) NimbusSummary {
	return NimbusSummary{
		Host: n.Host, Port: int(n.Port), Uptime: fromSeconds(n.UptimeSecs), Leader: n.IsLeader, Version: n.Version,
	}
}

func encodeSupervisor(s SupervisorSummary) *wire.SupervisorSummary {
	encoded := &wire.SupervisorSummary{
		SupervisorID: s.ID, Host: s.Host, UptimeSecs: toSeconds(s.Uptime),
		NumWorkers: clamp32(s.Slots), NumUsedWorkers: clamp32(s.UsedSlots),
		Version: optional(s.Version), Platform: optional(s.Platform), HTTPPort: optional(clamp32(s.HTTPPort)),
	}
	encodeStanding(s.Standing, encoded)
	return encoded
}

func decodeSupervisor(s *wire.SupervisorSummary) SupervisorSummary {
	return SupervisorSummary{
		ID: s.SupervisorID, Host: s.Host, Uptime: fromSeconds(s.UptimeSecs),
		Slots: int(s.NumWorkers), UsedSlots: int(s.NumUsedWorkers),
		Version: s.GetVersion(), Platform: s.GetPlatform(), HTTPPort: int(s.GetHTTPPort()), Standing: decodeStanding(s),
	}
}

func encodeSummary(t TopologySummary) *wire.TopologySummary {
	encoded := &wire.TopologySummary{
		ID: t.ID, Name: t.Name, Status: t.Status, UptimeSecs: toSeconds(t.Uptime),
		Owner: optional(t.Owner), SchedStatus: optional(t.SchedulerStatus),
		NumTasks: clamp32(t.Tasks), NumExecutors: clamp32(t.Executors), NumWorkers: clamp32(t.Workers),
		ReplicationCount: optional(clamp32(t.Replicas)), Wait: encodeWait(t.Wait), Finished: optional(t.Finished),
	}
	encodeSummaryResources(t.TopologyBasics, encoded)
	return encoded
}

func decodeSummary(t *wire.TopologySummary) TopologySummary {
	return TopologySummary{
		TopologyBasics: decodeBasics(t), Tasks: int(t.NumTasks), Executors: int(t.NumExecutors), Workers: int(t.NumWorkers),
	}
}

// wireBasics is what Storm's TopologySummary and TopologyInfo have in common.
type wireBasics interface {
	GetID() string
	GetName() string
	GetStatus() string
	GetOwner() string
	GetSchedStatus() string
	GetUptimeSecs() int32
	GetReplicationCount() int32
	GetWait() *wire.Wait
	GetFinished() bool
	wireResources
}

func decodeBasics(t wireBasics) TopologyBasics {
	return TopologyBasics{
		ID: t.GetID(), Name: t.GetName(), Status: t.GetStatus(), Owner: t.GetOwner(), SchedulerStatus: t.GetSchedStatus(),
		Uptime: fromSeconds(t.GetUptimeSecs()), Replicas: int(t.GetReplicationCount()), Wait: decodeWait(t.GetWait()),
		Requested: decodeRequested(t), Assigned: decodeAssigned(t), Finished: t.GetFinished(),
	}
}

func encodeWait(w Wait) *wire.Wait {
	if w == (Wait{}) {
		return nil
	}
	return &wire.Wait{Reason: w.Reason, MillisLeft: w.Left.Milliseconds(), IsFixed: w.Fixed}
}

func decodeWait(w *wire.Wait) Wait {
	if w == nil {
		return Wait{}
	}
	return Wait{Reason: w.Reason, Left: time.Duration(w.MillisLeft) * time.Millisecond, Fixed: w.IsFixed}
}
