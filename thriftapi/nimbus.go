// Package thriftapi speaks Storm's Nimbus protocol, framed binary Thrift, as a server and as a client.
// The generated types stay inside it.
package thriftapi

//go:generate thrift -out internal --gen go:skip_remote nimbus.thrift
//go:generate gofmt -w internal

import (
	"context"
	"io/fs"
	"time"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/diagnosis"
	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/resource"
	"github.com/galestream/gale/internal/scaling"
	"github.com/galestream/gale/internal/stats"
)

// Nimbus is what [Serve] calls, concurrently. Storm's variants of these calls are derived from them.
// The text of every error reaches the client.
type Nimbus interface {
	Blobs
	Nodes
	States
	Transactions

	// BeginUpload returns the location that names a new upload in later calls.
	BeginUpload(ctx context.Context) (location string, err error)
	UploadChunk(ctx context.Context, location string, chunk []byte) error
	FinishUpload(ctx context.Context, location string) error
	// OpenBlob opens the file that a [BlobKey] names, or fails with [ErrKeyNotFound]. The server closes it.
	OpenBlob(ctx context.Context, key string) (fs.File, error)

	// NameAllowed reports whether name is valid and free.
	NameAllowed(ctx context.Context, name string) (bool, error)
	// Submit refuses with [ErrAlreadyAlive] or [ErrInvalidTopology].
	Submit(ctx context.Context, s Submission) error
	// Kill and SetActive fail with [ErrNotAlive]. A nil wait leaves the delay to nimbus.
	Kill(ctx context.Context, name string, wait *time.Duration) error
	SetActive(ctx context.Context, name string, active bool) error
	// Rebalance refuses with [ErrNotAlive] or [ErrInvalidTopology].
	Rebalance(ctx context.Context, name string, r Rebalancing) error

	Leader(ctx context.Context) (NimbusSummary, error)
	Cluster(ctx context.Context) (Cluster, error)
	Topologies(ctx context.Context) ([]TopologySummary, error)
	// History returns the ids of an owner's topologies, or with "" of all: the killed ones, and then those that run.
	History(ctx context.Context, owner string) ([]string, error)
	// TopologyInfo fails with [ErrNotAlive].
	TopologyInfo(ctx context.Context, id string) (TopologyInfo, error)
	// Stored returns the graph and the configuration that a topology runs with, or fails with [ErrNotAlive].
	Stored(ctx context.Context, id string) (*graph.Topology, config.Config, error)
	// Config is nimbus's own.
	Config() config.Config

	// SetLogLevels and LogLevels take a topology's id or name. The maps are by logger.
	SetLogLevels(ctx context.Context, topology string, changes map[string]LogLevel) error
	LogLevels(ctx context.Context, topology string) (map[string]LogLevel, error)
}

// BlobKey is Storm's name for one file of a topology's stormdist folder.
func BlobKey(topologyID, file string) string {
	return topologyID + "-" + file
}

// A Submission asks for a topology to be run.
type Submission struct {
	Name string
	// Location is that of a finished upload.
	Location string
	// Config and Topology are well-formed, but not validated.
	Config   config.Config
	Topology *graph.Topology
	Inactive bool
	// Owner is the name in the caller's certificate, if it has one.
	Owner string
	// Replace puts the topology in the place of the running one of that name, if there is one.
	Replace bool
	// State says what becomes of the state that the name has.
	State StateChoice
}

// A Rebalancing says what a rebalance changes. What is left at its zero value stays as it is.
type Rebalancing struct {
	// Wait is how long the spouts pause first. If nil, nimbus decides.
	Wait    *time.Duration
	Workers int
	// Executors is by component. It and Config are well-formed, but not validated.
	Executors map[string]int
	// Tasks is by component too. Each number is 1 or more.
	Tasks  map[string]int
	Config config.Config
	// Resources has, by component, amounts that replace those which one of its executors asks for.
	Resources map[string]map[string]float64
}

// Cluster lists the daemons and the topologies.
type Cluster struct {
	Nimbuses    []NimbusSummary
	Supervisors []SupervisorSummary
	Topologies  []TopologySummary
	// Stopped are the daemons that this nimbus has seen leave.
	Stopped []diagnosis.StoppedDaemon
	// Drains are in order of host.
	Drains []Drain
}

// NimbusSummary describes one nimbus.
type NimbusSummary struct {
	Host   string
	Port   int
	Uptime time.Duration
	Leader bool
	// Version is a release of Storm: its clients decide by it which calls to make.
	Version string
}

// SupervisorSummary describes one supervisor.
type SupervisorSummary struct {
	ID, Host         string
	Uptime           time.Duration
	Slots, UsedSlots int
	Version          string
	// Platform is the GOOS/GOARCH of the executables that it can run.
	Platform string
	// HTTPPort serves its workers' logs.
	HTTPPort int
	Standing
}

// TopologyBasics is what every description of a topology starts with.
type TopologyBasics struct {
	ID, Name, Status, Owner string
	// SchedulerStatus says, in words, why the topology has less than it asked for.
	SchedulerStatus string
	Uptime          time.Duration
	// Replicas is the number of nimbus daemons that hold its files.
	Replicas int
	Wait     Wait
	// Finished says that all its spouts have ended, and its sinks have delivered. That does not change its Status.
	Finished bool
	// Requested is the sum of what its executors ask for, and Assigned that of what its workers have.
	Requested, Assigned resource.Amounts
}

// TopologySummary describes one topology. The counts are those of its assignment.
type TopologySummary struct {
	TopologyBasics
	Tasks, Executors, Workers int
}

// A Wait says what a killed or changing topology waits for. It is zero for any other.
type Wait struct {
	Reason string
	// Left is the longest that it may yet last. It is no time of day, since the caller's clock may differ from nimbus's.
	Left time.Duration
	// Fixed says that it lasts that long, unless a command shortens it.
	Fixed bool
}

// TopologyInfo describes one topology down to its tasks.
type TopologyInfo struct {
	TopologyBasics
	Executors []Executor
	Shares    Shares
	// Errors holds each component's errors, newest first.
	Errors map[string][]stats.ErrorReport
	// Scaling is nil if nimbus is too old to size topologies.
	Scaling *scaling.Report
}

// An Executor is a range of one component's tasks, and where it runs.
type Executor struct {
	Tasks     graph.Range
	Component string
	Spout     bool
	Host      string
	Port      int
	Uptime    time.Duration
	// Logviewer is the HTTP address of its supervisor, or "" while that is down.
	SupervisorID, Logviewer string
	// Silent says that its heartbeat is overdue.
	Silent bool
	// Stats holds, by task id, the figures of the tasks that have reported.
	Stats map[int]stats.Task
}
