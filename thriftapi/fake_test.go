package thriftapi

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"testing/fstest"
	"time"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/network"
	"github.com/galestream/gale/internal/testenv"
)

// A fakeNimbus is served on a real port. Tests set its fields before they start it.
type fakeNimbus struct {
	Nimbus // for the calls that only the tests of package nimbus make

	port    int
	conf    config.Config
	cluster Cluster
	info    TopologyInfo
	blobs   fstest.MapFS
	// leader is asked for the port of the leader; nil means its own.
	leader func() (int, error)
	// onChange decides the result of a submit, kill or change of status.
	onChange func(context.Context) error

	openBlobs atomic.Int32
	mu        sync.Mutex
	uploaded  []byte
	submitted Submission
	changes   []string
}

func newFake(t *testing.T) *fakeNimbus {
	port := testenv.FreePort(t)
	return &fakeNimbus{port: port, conf: config.Config{config.NimbusPort.Name: port}}
}

// start serves f until the test ends, or until stop is called.
func (f *fakeNimbus) start(t *testing.T, adjust ...func(*server)) (stop func()) {
	t.Helper()
	listener, err := network.Listen(t.Context(), f.conf, f.port)
	if err != nil {
		t.Fatal(err)
	}
	s := newServer(f, f.conf, testenv.Logger(t))
	for _, change := range adjust {
		change(s)
	}
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan error)
	go func() { done <- s.serve(ctx, listener) }()
	stop = sync.OnceFunc(func() {
		cancel()
		if err := <-done; err != nil {
			t.Errorf("serve: %v", err)
		}
	})
	t.Cleanup(stop)
	return stop
}

func (f *fakeNimbus) address() string { return network.Address("127.0.0.1", f.port) }

func (f *fakeNimbus) socket(t *testing.T) net.Conn {
	t.Helper()
	conn, err := network.Dial(t.Context(), f.address())
	must(t, err)
	must(t, conn.SetDeadline(time.Now().Add(testenv.Patience)))
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func dial(t *testing.T, conf config.Config) *Client {
	t.Helper()
	client, err := Dial(t.Context(), conf)
	must(t, err)
	t.Cleanup(func() { _ = client.Close() })
	return client
}

var must = testenv.Must

func (f *fakeNimbus) change(ctx context.Context, format string, args ...any) error {
	f.mu.Lock()
	f.changes = append(f.changes, fmt.Sprintf(format, args...))
	f.mu.Unlock()
	if f.onChange == nil {
		return nil
	}
	return f.onChange(ctx)
}

// seen returns what the handlers have recorded.
func (f *fakeNimbus) seen() (changes []string, submitted Submission, uploaded []byte) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.changes, f.submitted, f.uploaded
}

func (f *fakeNimbus) BeginUpload(context.Context) (string, error) { return "inbox/one", nil }

func (f *fakeNimbus) UploadChunk(_ context.Context, location string, chunk []byte) error {
	if location != "inbox/one" {
		return errors.New("no such upload")
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.uploaded = append(f.uploaded, chunk...)
	return nil
}

func (f *fakeNimbus) FinishUpload(ctx context.Context, location string) error {
	return f.change(ctx, "finish %s", location)
}

type countedFile struct {
	fs.File
	open *atomic.Int32
}

func (c countedFile) Close() error {
	c.open.Add(-1)
	return c.File.Close()
}

func (f *fakeNimbus) OpenBlob(_ context.Context, key string) (fs.File, error) {
	file, err := f.blobs.Open(key)
	if err != nil {
		return nil, fmt.Errorf("%w: %s", ErrKeyNotFound, key)
	}
	f.openBlobs.Add(1)
	return countedFile{file, &f.openBlobs}, nil
}

func (f *fakeNimbus) DescribeBlob(_ context.Context, key string) (BlobInfo, error) {
	if f.blobs[key] == nil {
		return BlobInfo{}, fmt.Errorf("%w: %s", ErrKeyNotFound, key)
	}
	return BlobInfo{Version: f.blobs[key].ModTime.UnixMilli()}, nil
}

func (f *fakeNimbus) BlobCopies(context.Context, string) (int, error) { return 1, nil }
func (f *fakeNimbus) History(context.Context, string) ([]string, error) {
	return []string{"killed-1-1", f.info.ID}, nil
}
func (f *fakeNimbus) States(context.Context) ([]StateSummary, error)     { return nil, nil }
func (f *fakeNimbus) TransactionNames(context.Context) ([]string, error) { return nil, nil }

func (f *fakeNimbus) TransactionRecord(context.Context, string) (TransactionRecord, error) {
	return TransactionRecord{}, nil
}

func (f *fakeNimbus) NameAllowed(_ context.Context, name string) (bool, error) {
	return name != f.info.Name, nil
}

func (f *fakeNimbus) Submit(ctx context.Context, s Submission) error {
	f.mu.Lock()
	f.submitted = s
	f.mu.Unlock()
	return f.change(ctx, "submit %s", s.Name)
}

func (f *fakeNimbus) Kill(ctx context.Context, name string, wait *time.Duration) error {
	if wait == nil {
		return f.change(ctx, "kill %s", name)
	}
	return f.change(ctx, "kill %s after %s", name, *wait)
}

func (f *fakeNimbus) Rebalance(ctx context.Context, name string, r Rebalancing) error {
	return f.change(ctx, "rebalance %s to %d workers, %v and %v", name, r.Workers, r.Executors, r.Config)
}

func (f *fakeNimbus) SetActive(ctx context.Context, name string, active bool) error {
	return f.change(ctx, "%s active %t", name, active)
}

func (f *fakeNimbus) Leader(context.Context) (leader NimbusSummary, err error) {
	leader = NimbusSummary{Host: "127.0.0.1", Port: f.port, Uptime: 7 * time.Second, Leader: true, Version: "2.8.8"}
	if f.leader != nil {
		leader.Port, err = f.leader()
	}
	return leader, err
}

func (f *fakeNimbus) Cluster(context.Context) (Cluster, error) { return f.cluster, nil }

func (f *fakeNimbus) Topologies(context.Context) ([]TopologySummary, error) {
	return f.cluster.Topologies, nil
}

func (f *fakeNimbus) TopologyInfo(_ context.Context, id string) (TopologyInfo, error) {
	if id != f.info.ID {
		return TopologyInfo{}, fmt.Errorf("%s is %w", id, ErrNotAlive)
	}
	return f.info, nil
}

func (f *fakeNimbus) Config() config.Config { return f.conf }

func (f *fakeNimbus) Stored(ctx context.Context, id string) (*graph.Topology, config.Config, error) {
	_, err := f.TopologyInfo(ctx, id)
	spout := graph.Component{ID: "in", Spout: true, Parallelism: 2, Code: graph.Code{Language: graph.Shell, Command: "python", Script: "in.py"}}
	return &graph.Topology{Components: []graph.Component{spout}}, config.Config{"k": 1}, err
}

func (f *fakeNimbus) SetLogLevels(ctx context.Context, topology string, changes map[string]LogLevel) error {
	return f.change(ctx, "levels of %s %v", topology, changes)
}

func (f *fakeNimbus) LogLevels(context.Context, string) (map[string]LogLevel, error) {
	return map[string]LogLevel{"ROOT": {Level: "WARN", Timeout: time.Minute, Until: time.UnixMilli(9)}}, nil
}
