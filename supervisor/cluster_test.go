package supervisor_test

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/fstest"

	"github.com/galestream/gale/internal/bundle"
	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/launch"
	"github.com/galestream/gale/internal/network"
	"github.com/galestream/gale/internal/stats"
	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/internal/testenv/zktest"
	"github.com/galestream/gale/thriftapi"
	"github.com/galestream/gale/zkstate"
)

const (
	resourceName = "data/words.txt"
	resourceText = "the quick brown fox"
)

// A cluster is ZooKeeper, and a nimbus that serves blobs and assigns only what the test tells it to.
type cluster struct {
	thriftapi.Nimbus // the calls that a supervisor never makes

	t      *testing.T
	state  *zkstate.Client
	leader *zkstate.Leader
	// Supervisors reach ZooKeeper and nimbus through these.
	zooKeeper, nimbus *testenv.Proxy

	mu    sync.Mutex
	blobs fstest.MapFS
	// gates hold up the download of their blobs until they close.
	gates     map[string]chan struct{}
	downloads map[string]int
}

func newCluster(t *testing.T, overrides ...config.Config) *cluster {
	t.Parallel()
	log, conf := testenv.Logger(t), config.Merge(zktest.Start(t), config.Merge(overrides...))
	c := &cluster{t: t, blobs: fstest.MapFS{}, gates: map[string]chan struct{}{}, downloads: map[string]int{}}
	listener, err := network.Listen(t.Context(), nil, testenv.FreePort(t))
	must(t, err)
	c.zooKeeper, c.nimbus = testenv.StartProxy(t, zktest.Address(conf)), testenv.StartProxy(t, listener.Addr().String())
	c.state, err = zkstate.Connect(t.Context(), conf, log)
	must(t, err)
	t.Cleanup(c.state.Close)

	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() { _ = thriftapi.Serve(t.Context(), listener, c, nil, log) })
	elected := make(chan *zkstate.Leader, 1)
	running.Go(func() {
		_ = c.state.Campaign(t.Context(), zkstate.Nimbus{Host: "127.0.0.1", Port: c.nimbus.Port}, func(term context.Context, l *zkstate.Leader) {
			elected <- l
			<-term.Done()
		})
	})
	c.leader = <-elected
	return c
}

var must = testenv.Must

func (c *cluster) Leader(context.Context) (thriftapi.NimbusSummary, error) {
	return thriftapi.NimbusSummary{Host: "127.0.0.1", Port: c.nimbus.Port}, nil
}

func (c *cluster) OpenBlob(ctx context.Context, key string) (fs.File, error) {
	c.mu.Lock()
	c.downloads[key]++
	gate, blobs := c.gates[key], maps.Clone(c.blobs)
	c.mu.Unlock()
	if gate != nil {
		select {
		case <-gate:
		case <-ctx.Done():
		}
	}
	return blobs.Open(key)
}

// A topology's workers have the given traits, and record their lives.
type topology struct {
	*cluster
	id, livesDir string
	assignment   zkstate.Assignment
	files        map[string][]byte
}

// newTopology prepares a topology, which nobody runs until it is assigned.
func (c *cluster) newTopology(id string, traits ...string) *topology {
	dir := c.t.TempDir()
	p := &topology{cluster: c, id: id, livesDir: filepath.Join(dir, "lives"), files: map[string][]byte{}}
	must(c.t, os.Mkdir(p.livesDir, 0o700))
	p.assignment.Files = map[string]string{}
	binary, err := os.Executable()
	must(c.t, err)
	conf, err := config.EncodeStored(config.Config{
		config.LocalHostname.Name: "127.0.0.2", // nimbus's, which no worker may take for its own
		config.Environment.Name: map[string]any{
			binaryVariable: binary, testPIDVariable: os.Getpid(), livesDirVariable: p.livesDir, traitsVariable: strings.Join(traits, " "),
		},
	})
	must(c.t, err)
	p.store(launch.ConfFile, conf)
	p.writtenIn(graph.Go)
	p.builtFor(bundle.HostPlatform)
	return p
}

func (p *topology) store(name string, data []byte) {
	p.files[name] = data
	p.assignment.Files[name] = fmt.Sprintf("%x", sha256.Sum256(data))
	p.serve(name, data)
}

func (p *topology) serve(name string, data []byte) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.blobs[thriftapi.BlobKey(p.id, name)] = &fstest.MapFile{Data: data}
}

func (p *topology) writtenIn(language graph.Language) {
	code, err := thriftapi.EncodeCode(&graph.Topology{Components: []graph.Component{{ID: "only", Code: graph.Code{Language: language}}}})
	must(p.t, err)
	p.store(launch.CodeFile, code)
}

// builtFor gives the topology a bundle whose program hands over to the test binary, which keeps it small.
func (p *topology) builtFor(platforms ...string) {
	dir := p.t.TempDir()
	script, jar := filepath.Join(dir, "script"), filepath.Join(dir, "jar")
	contents := bundle.Contents{Executables: map[string]string{}, Resources: filepath.Join(dir, "resources")}
	for _, platform := range platforms {
		contents.Executables[platform] = script
	}
	resource := filepath.Join(contents.Resources, resourceName)
	must(p.t, errors.Join(
		os.WriteFile(script, []byte("#!/bin/sh\nexec \"$"+binaryVariable+"\" \"$@\"\n"), 0o700),
		os.MkdirAll(filepath.Dir(resource), 0o700),
		os.WriteFile(resource, []byte(resourceText), 0o600),
		bundle.Pack(jar, contents)))
	data, err := os.ReadFile(jar)
	must(p.t, err)
	p.store(launch.JarFile, data)
}

// stallDownload holds up the bundle until resume is called.
func (p *topology) stallDownload() (resume func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	gate := make(chan struct{})
	p.gates[thriftapi.BlobKey(p.id, launch.JarFile)] = gate
	return func() { close(gate) }
}

func (p *topology) bundleDownloads() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.downloads[thriftapi.BlobKey(p.id, launch.JarFile)]
}

// assign gives the topology these of n's slots, by index, under a new generation.
func (p *topology) assign(n *node, slots ...int) *topology {
	p.t.Helper()
	id := n.awaitRegistration().ID
	p.assignment.Generation++
	p.assignment.Workers = nil
	for _, i := range slots {
		p.assignment.Workers = append(p.assignment.Workers,
			zkstate.Worker{SupervisorID: id, Host: n.host, Port: n.ports[i], Generation: p.assignment.Generation})
	}
	if p.assignment.Generation == 1 {
		must(p.t, p.leader.Create(p.t.Context(), zkstate.TopologyState{ID: p.id, Assignment: p.assignment}, nil))
	} else {
		must(p.t, p.leader.SetAssignment(p.t.Context(), p.id, p.assignment))
	}
	return p
}

func (p *topology) kill() { must(p.t, p.leader.Remove(p.t.Context(), p.id)) }

func (p *topology) lives() (lives []life) {
	entries, err := os.ReadDir(p.livesDir)
	must(p.t, err)
	for _, entry := range entries {
		var l life
		data, err := os.ReadFile(filepath.Join(p.livesDir, entry.Name()))
		must(p.t, errors.Join(err, json.Unmarshal(data, &l)))
		lives = append(lives, l)
	}
	return lives
}

// awaitLife returns the topology's nth worker, counting from 1.
func (p *topology) awaitLife(n int) life {
	p.t.Helper()
	testenv.Eventually(p.t, fmt.Sprintf("worker %d of %s", n, p.id), func() bool { return len(p.lives()) >= n })
	return p.lives()[n-1]
}

// errors returns the topology's errors, newest first.
func (p *topology) errors() []stats.ErrorReport {
	reports, err := p.state.Errors(p.t.Context(), p.id, zkstate.ErrorsKept)
	must(p.t, err)
	return reports["__system"]
}

func (p *topology) awaitError(mention string) (report stats.ErrorReport) {
	p.t.Helper()
	testenv.Eventually(p.t, "an error that mentions "+mention, func() bool {
		reports := p.errors()
		i := slices.IndexFunc(reports, func(r stats.ErrorReport) bool { return strings.Contains(r.Text, mention) })
		if i >= 0 {
			report = reports[i]
		}
		return i >= 0
	})
	return report
}
