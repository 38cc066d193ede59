package nimbus_test

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/galestream/gale/internal/bundle"
	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/stats"
	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/internal/testenv/zktest"
	"github.com/galestream/gale/nimbus"
	"github.com/galestream/gale/thriftapi"
	"github.com/galestream/gale/zkstate"
)

const platform = "linux/amd64"

// zooKeeper reaches the server that all tests share, each under a root of its own: a real one is slow to start.
var zooKeeper config.Config

func TestMain(m *testing.M) { os.Exit(zktest.RunTests(m, &zooKeeper)) }

var must = testenv.Must

// A cluster is a ZooKeeper root under which the test plays the supervisors and workers of real nimbus daemons.
type cluster struct {
	t     *testing.T
	conf  config.Config
	state *zkstate.Client
}

func newCluster(t *testing.T) *cluster {
	t.Helper()
	t.Parallel()
	c := &cluster{t: t, conf: config.Merge(zooKeeper, config.Config{config.ZooKeeperRoot.Name: "/" + rand.Text()})}
	c.state = c.connect()
	return c
}

func (c *cluster) connect() *zkstate.Client {
	state, err := zkstate.Connect(c.t.Context(), c.conf, testenv.Logger(c.t))
	must(c.t, err)
	c.t.Cleanup(state.Close)
	return state
}

// background runs f until stop is called or the test ends.
func (c *cluster) background(f func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(c.t.Context())
	var running sync.WaitGroup
	running.Go(func() { f(ctx) })
	stop = func() { cancel(); running.Wait() }
	c.t.Cleanup(stop)
	return stop
}

func (c *cluster) read() *zkstate.Cluster {
	c.t.Helper()
	must(c.t, c.state.Sync(c.t.Context()))
	state, err := c.state.Cluster(c.t.Context())
	must(c.t, err)
	return state
}

// topology returns the state of a topology that must exist.
func (c *cluster) topology(name string) zkstate.TopologyState {
	c.t.Helper()
	state := c.read().ByName(name)
	if state == nil {
		c.t.Fatalf("%s is not recorded", name)
	}
	return *state
}

func (c *cluster) awaitGeneration(name string, generation int64) zkstate.TopologyState {
	c.t.Helper()
	testenv.Eventually(c.t, "a new assignment", func() bool { return c.topology(name).Assignment.Generation >= generation })
	return c.topology(name)
}

func (c *cluster) awaitRemoval(name string) {
	c.t.Helper()
	testenv.Eventually(c.t, "the topology to go", func() bool { return c.read().ByName(name) == nil })
}

// topologyZnodes lists, with a client of its own, every znode that belongs to a topology.
func (c *cluster) topologyZnodes() (paths []string) {
	c.t.Helper()
	conn, err := zktest.Connect(c.conf)
	must(c.t, err)
	defer conn.Close()
	for _, folder := range []string{"/storms", "/assignments", "/workerbeats", "/errors"} {
		names, _, err := conn.Children(config.ZooKeeperRoot.Get(c.conf) + folder)
		must(c.t, err)
		for _, name := range names {
			paths = append(paths, folder+"/"+name)
		}
	}
	return paths
}

// supervisor registers one whose id is its host.
func (c *cluster) supervisor(host string, ports ...int) (leave func()) {
	c.t.Helper()
	state, before := c.connect(), len(c.read().Supervisors)
	c.background(func(ctx context.Context) {
		_ = state.RegisterSupervisor(ctx, zkstate.Supervisor{ID: host, Host: host, Ports: ports, Platform: platform, Started: time.Now()})
	})
	testenv.Eventually(c.t, "the supervisor to register", func() bool { return len(c.read().Supervisors) > before })
	return state.Close
}

func (c *cluster) beat(ctx context.Context, id string, w zkstate.Worker, figures stats.Task) error {
	beats := map[int]zkstate.Heartbeat{}
	for _, executor := range w.Executors {
		for task := range executor.All() {
			beats[task] = zkstate.Heartbeat{WorkerID: w.ID(), UptimeSecs: 7, Stats: figures}
		}
	}
	return c.state.WriteHeartbeats(ctx, id, beats)
}

// keepBeating repeats the very same heartbeat, so that only the writing shows life.
func (c *cluster) keepBeating(id string, w zkstate.Worker, figures stats.Task) (stop func()) {
	must(c.t, c.beat(c.t.Context(), id, w, figures))
	return c.background(func(ctx context.Context) {
		for ticks := time.Tick(20 * time.Millisecond); c.beat(ctx, id, w, figures) == nil; {
			<-ticks
		}
	})
}

// A daemon is a nimbus, and a client of the leader that it names.
type daemon struct {
	*thriftapi.Client
	t    *testing.T
	conf config.Config
	stop func()
}

func (c *cluster) nimbus(layers ...config.Config) *daemon {
	c.t.Helper()
	return c.nimbusLogging(testenv.Logger(c.t), layers...)
}

func (c *cluster) nimbusLogging(log *slog.Logger, layers ...config.Config) *daemon {
	c.t.Helper()
	own := config.Config{config.LocalDir.Name: c.t.TempDir(), config.NimbusPort.Name: testenv.FreePort(c.t), config.NimbusHTTPPort.Name: 0}
	d := &daemon{t: c.t, conf: config.Merge(c.conf, own, config.Merge(layers...))}
	d.conf["nimbus.seeds"] = config.LocalHostname.Get(d.conf)
	d.stop = c.background(func(ctx context.Context) {
		if err := nimbus.Run(ctx, d.conf, log); err != nil {
			c.t.Error(err)
		}
	})
	d.Client = d.dial()
	return d
}

func (d *daemon) dial() (client *thriftapi.Client) {
	d.t.Helper()
	testenv.Eventually(d.t, "nimbus to name a leader", func() bool {
		client, _ = thriftapi.Dial(d.t.Context(), d.conf)
		return client != nil
	})
	d.t.Cleanup(func() { _ = client.Close() })
	return client
}

func (d *daemon) path(elements ...string) string {
	return filepath.Join(config.LocalDir.Get(d.conf), "nimbus", filepath.Join(elements...))
}

func (d *daemon) files(folder string) []os.DirEntry {
	entries, err := os.ReadDir(d.path(folder))
	must(d.t, err)
	return entries
}

// upload sends a bundle with a stand-in for an executable, which nimbus never runs.
func (d *daemon) upload(platform string) (location string) {
	d.t.Helper()
	program, path := filepath.Join(d.t.TempDir(), "program"), filepath.Join(d.t.TempDir(), "bundle")
	must(d.t, os.WriteFile(program, make([]byte, 400_000), 0o600))
	must(d.t, bundle.Pack(path, bundle.Contents{Executables: map[string]string{platform: program}}))
	location, err := d.Upload(d.t.Context(), path, nil)
	must(d.t, err)
	return location
}

// submission is valid: "count" has tasks 1 to 4 on two executors, and "lines" has task 5.
func (d *daemon) submission(name string, workers int) thriftapi.Submission {
	d.t.Helper()
	code := graph.Code{Language: graph.Go}
	return thriftapi.Submission{
		Name: name, Location: d.upload(platform), Config: config.Config{config.Workers.Name: workers},
		Topology: &graph.Topology{Definition: "wordcount", Components: []graph.Component{
			{ID: "lines", Spout: true, Code: code, Parallelism: 1, Streams: []graph.Stream{{ID: "default", Fields: []string{"word"}}}},
			{ID: "count", Code: code, Parallelism: 2, Config: config.Config{config.Tasks.Name: 4}, Inputs: []graph.Input{
				{Source: "lines", Stream: "default", Grouping: graph.Fields, Fields: []string{"word"}},
			}},
		}},
	}
}

func (d *daemon) submit(name string, workers int) {
	d.t.Helper()
	must(d.t, d.Submit(d.t.Context(), d.submission(name, workers)))
}

// submitThroughOutages is for a daemon whose session is so short that a busy machine may break its connection.
func (d *daemon) submitThroughOutages(name string, workers int) {
	d.t.Helper()
	s := d.submission(name, workers)
	testenv.Eventually(d.t, "the submit to succeed", func() bool {
		err := d.Submit(d.t.Context(), s)
		return err == nil || errors.Is(err, thriftapi.ErrAlreadyAlive)
	})
}

func (d *daemon) summary(name string) thriftapi.TopologySummary {
	d.t.Helper()
	summaries, err := d.Topologies(d.t.Context())
	must(d.t, err)
	for _, summary := range summaries {
		if summary.Name == name {
			return summary
		}
	}
	d.t.Fatalf("%s is not listed", name)
	return thriftapi.TopologySummary{}
}

// hooked returns a logger that calls a message's hook, in the goroutine that logs it.
func hooked(t *testing.T, hooks map[string]func()) *slog.Logger {
	return slog.New(hookHandler{testenv.Logger(t).Handler(), hooks})
}

type hookHandler struct {
	slog.Handler
	hooks map[string]func()
}

func (h hookHandler) Handle(ctx context.Context, record slog.Record) error {
	if hook := h.hooks[record.Message]; hook != nil {
		hook()
	}
	return h.Handler.Handle(ctx, record)
}
