package zkstate

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/launch"
	"github.com/galestream/gale/internal/network"
	"github.com/galestream/gale/internal/resource"
	"github.com/galestream/gale/internal/scaling"
	"github.com/galestream/gale/internal/stats"
)

// Bundles carry their own copy of these types, so a record only ever gains fields.

// recordVersion is the Version of every record written here; callers need not set it.
const recordVersion = 1

// A Status is the state of a topology, in Storm's words.
type Status string

// Spouts run only while a topology is Active.
const (
	Active      Status = "ACTIVE"
	Inactive    Status = "INACTIVE"
	Killed      Status = "KILLED"
	Rebalancing Status = "REBALANCING"
)

// Topology is the record at storms/{id}.
type Topology struct {
	Version   int       `json:"version"`
	Name      string    `json:"name"`
	Status    Status    `json:"status"`
	Owner     string    `json:"owner"`
	Submitted time.Time `json:"submitted"`
	// Pending ends the wait of a Killed topology, or the present stage of Change.
	Pending *Action `json:"pending,omitempty"`
	// LogLevels is by logger.
	LogLevels map[string]LogLevel `json:"log_levels,omitempty"`
	// Change is the rebalance or replace that is under way.
	Change *Change `json:"change,omitempty"`
	// Abandoned is the latest change that was given up, until a user begins another.
	Abandoned *Abandoned `json:"abandoned,omitempty"`
	// Scaling is what the autoscaler has decided.
	Scaling scaling.Record `json:"scaling,omitzero"`
	Shape
}

// A Shape is the part of a [Topology] that a change can alter. It lets any nimbus schedule and describe the topology
// without its files.
type Shape struct {
	// WantedWorkers is topology.workers.
	WantedWorkers      int     `json:"wanted_workers"`
	MessageTimeoutSecs float64 `json:"message_timeout_secs"`
	// Platforms are those for which the bundle has an executable. A topology that needs none has none.
	Platforms []string `json:"platforms"`
	// Components are in task order.
	Components []Component `json:"components"`
	// Origin is set if the topology is checkpointed. Each commit stores it with the checkpoint.
	Origin *graph.Origin `json:"origin,omitempty"`
	// Blobs are the keys in its topology.blobstore.map.
	Blobs []string `json:"blobs,omitempty"`
	// Demand is what it asks for beside slots.
	Demand Demand `json:"demand,omitzero"`
}

// Executors counts those of all components.
func (s Shape) Executors() (count int) {
	for _, c := range s.Components {
		count += c.Executors
	}
	return count
}

// ComponentIndex returns the place in s.Components of the one that has a task. For a task beyond them all, it is the last.
func (s Shape) ComponentIndex(task int) int {
	i, _ := slices.BinarySearchFunc(s.Components, task, func(c Component, task int) int { return cmp.Compare(c.Tasks.Last, task) })
	return min(i, len(s.Components)-1)
}

// A Component is the size of a spout or a bolt.
type Component struct {
	ID        string      `json:"id"`
	Spout     bool        `json:"spout,omitempty"`
	Tasks     graph.Range `json:"tasks"`
	Executors int         `json:"executors"`
}

// An Action says when to do what the topology's status announces.
type Action struct {
	// Due is by the clock of the nimbus that wrote it. WaitSecs bounds the wait of one whose clock is behind.
	Due time.Time `json:"due"`
	Wait
}

// A Wait is a length of time, which a drain may cut short.
type Wait struct {
	WaitSecs float64 `json:"wait_secs"`
	// WhenDrained ends the wait early, once the topology has drained.
	WhenDrained bool `json:"when_drained,omitempty"`
}

// Assignment is the record at assignments/{id}.
type Assignment struct {
	Version int `json:"version"`
	// Generation grows with every change.
	Generation int64 `json:"generation"`
	// Revision tells the files that the workers run from the topology's earlier ones. Those submitted are 0.
	Revision int `json:"revision,omitempty"`
	// Files maps each file of the stormdist folder to its SHA-256, in hex.
	Files map[string]string `json:"files"`
	// Alternate is set during a [Change].
	Alternate *Alternate `json:"standby,omitempty"`
	// LinkSecret is made at submit; the topology's workers prove to one another that they know it.
	LinkSecret []byte `json:"link_secret"`
	// EvictedBy names the topology for which this one gave up its workers, until it has some again.
	EvictedBy string `json:"evicted_by,omitempty"`
	// Homes are the hosts that held the state when the topology was submitted, or when it last had to wait for room.
	Homes []string `json:"homes,omitempty"`
	// Workers is empty while no slot is free, and otherwise holds every executor once.
	Workers []Worker `json:"workers"`
}

// Worker returns the worker in the given slot, or nil.
func (a Assignment) Worker(supervisorID string, port int) *Worker {
	for i, w := range a.Workers {
		if w.SupervisorID == supervisorID && w.Port == port {
			return &a.Workers[i]
		}
	}
	return nil
}

// Tasks counts the assigned tasks.
func (a Assignment) Tasks() (count int) {
	for _, w := range a.Workers {
		for _, executor := range w.Executors {
			count += executor.Len()
		}
	}
	return count
}

// A Dist is one version of a topology's files.
type Dist struct {
	// ID names its folder in stormdist, and stands for the topology's id in blob keys.
	ID string `json:"id"`
	// Files maps each file of the folder to its SHA-256, in hex.
	Files map[string]string `json:"files"`
}

// DistID names the folder of one revision of a topology's files.
func DistID(topologyID string, revision int) string {
	if revision == 0 {
		return topologyID
	}
	return fmt.Sprintf("%s-r%d", topologyID, revision)
}

// DistID names the folder of the files that t runs from.
func (t TopologyState) DistID() string { return DistID(t.ID, t.Assignment.Revision) }

// Dists lists the folders that the topology needs now, the running one first.
func (t TopologyState) Dists() []Dist {
	dists := []Dist{{t.DistID(), t.Assignment.Files}}
	if alternate := t.Assignment.Alternate; alternate != nil && alternate.Revision != t.Assignment.Revision {
		dists = append(dists, Dist{DistID(t.ID, alternate.Revision), alternate.Files})
	}
	return dists
}

// A Worker is a slot and what it runs. It does not embed its [Worker.ID], since the stored record has the host in the
// midst of those fields.
type Worker struct {
	SupervisorID string `json:"supervisor_id"`
	Host         string `json:"host"`
	Port         int    `json:"port"`
	// Generation is the assignment's when this slot was given these executors. A change restarts the process.
	Generation int64         `json:"generation"`
	Executors  []graph.Range `json:"executors"`
	// Build is the supervisor's when the slot was given, if the topology runs on the supervisors' own executable.
	Build string `json:"build,omitempty"`
	// HeapMB replaces topology.worker.max.heap.size.mb, if the resource-aware scheduler has set less aside.
	HeapMB float64 `json:"heap_mb,omitempty"`
}

// ID names the process that is to run in w's slot.
func (w Worker) ID() launch.WorkerID {
	return launch.WorkerID{SupervisorID: w.SupervisorID, Port: w.Port, Generation: w.Generation}
}

// Supervisor is the ephemeral record at supervisors/{id}.
type Supervisor struct {
	Version int    `json:"version"`
	ID      string `json:"id"`
	Host    string `json:"host"`
	Ports   []int  `json:"ports"`
	// HTTPPort serves its workers' logs.
	HTTPPort int `json:"http_port,omitempty"`
	// SharedState is its gale.state.url, if it has one.
	SharedState string `json:"shared_state,omitempty"`
	// Platform is the GOOS/GOARCH of the executables that it can run.
	Platform string    `json:"platform"`
	Release  string    `json:"release"`
	Started  time.Time `json:"started"`
	// Build tells its executable from those with other code. The first release's supervisors have none.
	Build string `json:"build,omitempty"`
	// StateRoute is the version of the HTTP route by which it keeps checkpoints, or 0 if it has none.
	StateRoute int `json:"state_route,omitempty"`
	// Resources are what it offers. The first release's supervisors name none, and only their slots count.
	Resources resource.Map `json:"resources,omitempty"`
	Rack      string       `json:"rack,omitempty"`
	// Drained is not stored here: it follows from [Drains].
	Drained bool `json:"-"`
	// FetchesBlobs is false for a supervisor of the first release.
	FetchesBlobs bool `json:"fetches_blobs,omitempty"`
	// Progress is kept current by [Client.SetProgress].
	Progress Progress `json:"progress,omitzero"`
}

// Nimbus is the ephemeral record at nimbuses/{host:port}, and in the queue under leader-lock.
type Nimbus struct {
	Version int       `json:"version"`
	Host    string    `json:"host"`
	Port    int       `json:"port"`
	Release string    `json:"release"`
	Started time.Time `json:"started"`
	// Leader is not stored: it follows from the queue.
	Leader bool `json:"-"`
}

// Address is where n serves Thrift.
func (n Nimbus) Address() string { return network.Address(n.Host, n.Port) }

// Heartbeat is the record at workerbeats/{id}/{task-id}.
type Heartbeat struct {
	Version int `json:"version"`
	// Time is for people to read: nimbus judges liveness by whether the znode changed.
	Time       time.Time `json:"time"`
	UptimeSecs int64     `json:"uptime_secs"`
	// WorkerID is the writer's.
	launch.WorkerID
	Stats stats.Task `json:"stats"`
}

// errorRecord is one error of a component, under errors/{id}.
type errorRecord struct {
	Version int `json:"version"`
	stats.ErrorReport
}
