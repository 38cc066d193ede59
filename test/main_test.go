//go:build linux

package test

import (
	"context"
	"errors"
	"flag"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/stats"
	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/internal/testenv/cluster"
	"github.com/galestream/gale/internal/testenv/zktest"
	"github.com/galestream/gale/test/internal/note"
	"github.com/galestream/gale/thriftapi"
)

var workspace *cluster.Workspace

func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "16") // the tests mostly wait; -parallel still overrides this
	os.Exit(cluster.RunTests(m, &workspace))
}

// commandPatience allows for a command that compiles with a cold cache.
const commandPatience = 5 * time.Minute

// A user is a test, with helpers that fail it rather than return errors.
type user struct{ *testing.T }

func (u user) check(err error) {
	u.Helper()
	if err != nil {
		u.Fatal(err)
	}
}

func (u user) equal(what string, got, want any) {
	u.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		u.Errorf("%s (-want +got):\n%.4000s", what, diff)
	}
}

func (u user) mentions(text string, wanted ...string) {
	u.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			u.Errorf("%q is missing from:\n%s", want, text)
		}
	}
}

func (u user) eventually(what string, holds func() bool) {
	u.Helper()
	testenv.Eventually(u, what, holds)
}

func (u user) build(pkg string) string {
	u.Helper()
	executable, err := workspace.Build(u.Context(), pkg)
	u.check(err)
	return executable
}

// deadline is the context for a command.
func (u user) deadline() context.Context {
	ctx, cancel := context.WithTimeout(u.Context(), commandPatience)
	u.Cleanup(cancel)
	return ctx
}

// succeeds and fails run a command and return all that it printed.
func (u user) succeeds(command *exec.Cmd) string {
	u.Helper()
	output, err := command.CombinedOutput()
	if err != nil {
		u.Fatalf("%s: %v\n%s", command, err, output)
	}
	return string(output)
}

func (u user) fails(command *exec.Cmd) string {
	u.Helper()
	output, err := command.CombinedOutput()
	if err == nil || command.ProcessState.ExitCode() < 1 {
		u.Fatalf("%s should exit with an error, but gave %v\n%s", command, err, output)
	}
	return string(output)
}

// list returns the names in a folder, which need not exist.
func (u user) list(elements ...string) (names []string) {
	u.Helper()
	entries, err := os.ReadDir(filepath.Join(elements...))
	if !os.IsNotExist(err) {
		u.check(err)
	}
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

// An operator is a user with a cluster of their own.
type operator struct {
	user
	*cluster.Cluster
	nimbus    *thriftapi.Client
	zooKeeper *zk.Conn
	notesFile string
	noted     note.Reader
	// falseClocks says that the probe, like the daemons, must heed its node's clock.
	falseClocks bool
}

// startCluster makes t parallel, and starts a supervisor for each count of slots.
func startCluster(t *testing.T, slots ...int) *operator {
	t.Helper()
	return startConfigured(t, nil, slots...)
}

func startConfigured(t *testing.T, conf config.Config, slots ...int) *operator {
	t.Helper()
	return startWith(t, cluster.Options{Slots: slots, Config: conf})
}

const beatInterval = 200 * time.Millisecond

func startWith(t *testing.T, options cluster.Options) *operator {
	t.Helper()
	t.Parallel()
	options.Config = config.Merge(config.Config{config.TaskHeartbeatInterval.Name: beatInterval.Seconds()}, options.Config)
	o := &operator{user: user{t}, Cluster: workspace.StartForTest(t, options), falseClocks: options.FalseClocks}
	o.notesFile = filepath.Join(o.Dir, "notes")
	o.noted.Path = o.notesFile
	var err error
	o.nimbus, err = thriftapi.Dial(t.Context(), o.Config)
	o.check(err)
	t.Cleanup(func() { _ = o.nimbus.Close() })
	o.zooKeeper, err = zktest.Connect(o.Config)
	o.check(err)
	t.Cleanup(o.zooKeeper.Close)
	return o
}

func (o *operator) storm(subcommand string, args ...string) *exec.Cmd {
	return o.Storm(o.deadline(), subcommand, args...)
}

// probe is the command that submits one of the probe's definitions, under the same name.
func (o *operator) probe(definition string, args ...string) *exec.Cmd {
	o.Helper()
	build := workspace.Build
	if o.falseClocks {
		build = workspace.BuildWithFalseClock
	}
	probe, err := build(o.Context(), "test/probe")
	o.check(err)
	return o.storm("jar", append([]string{probe, definition, definition, "--notes", o.notesFile}, args...)...)
}

func (o *operator) notes() []note.Note {
	o.Helper()
	notes, err := o.noted.Read()
	o.check(err)
	return notes
}

func (o *operator) info(name string) thriftapi.TopologyInfo {
	o.Helper()
	info, err := o.nimbus.TopologyInfoByName(o.Context(), name)
	o.check(err)
	return info
}

// trees returns how many of a topology's tuples its spouts have reported acked, and failed.
func (o *operator) trees(name string) (acked, failed int) {
	o.Helper()
	for _, executor := range o.info(name).Executors {
		for _, task := range executor.Stats {
			for _, output := range task.Outputs {
				acked, failed = acked+int(output.Acked), failed+int(output.Failed)
			}
		}
	}
	return acked, failed
}

func (o *operator) awaitAcks(name string, count int) {
	o.Helper()
	o.eventually("the tuples of "+name+" to be acked", func() bool {
		acked, _ := o.trees(name)
		return acked >= count
	})
}

// awaitError returns an error of the topology that contains text.
func (o *operator) awaitError(name, text string) (found stats.ErrorReport) {
	o.Helper()
	o.eventually("an error with "+text, func() bool {
		for _, reported := range o.info(name).Errors {
			for _, found = range reported {
				if strings.Contains(found.Text, text) {
					return true
				}
			}
		}
		return false
	})
	return found
}

func (o *operator) workers() []cluster.Worker {
	o.Helper()
	workers, err := o.Workers()
	o.check(err)
	return workers
}

// znodes returns the sorted children of a node below the root, which need not exist.
func (o *operator) znodes(elements ...string) []string {
	o.Helper()
	names, _, err := o.zooKeeper.Children(path.Join("/storm", path.Join(elements...)))
	if !errors.Is(err, zk.ErrNoNode) {
		o.check(err)
	}
	slices.Sort(names)
	return names
}

// traces lists the znodes, folders and processes that belong to any topology.
func (o *operator) traces() (found []string) {
	o.Helper()
	add := func(where string, names []string) {
		for _, name := range names {
			found = append(found, where+"/"+name)
		}
	}
	for _, parent := range []string{"storms", "assignments", "workerbeats", "errors"} {
		add(parent, o.znodes(parent))
	}
	add("nimbus", o.list(o.Nimbus.LocalDir, "nimbus", "stormdist"))
	for _, node := range o.Supervisors {
		add(node.Host, o.list(node.LocalDir, "supervisor", "stormdist"))
	}
	for _, worker := range o.workers() {
		found = append(found, strings.Join(worker.Args, " "))
	}
	return found
}

func (o *operator) awaitNoTrace() {
	o.Helper()
	ctx, cancel := context.WithTimeout(o.Context(), testenv.Patience)
	defer cancel()
	if testenv.Poll(ctx, func() bool { return len(o.traces()) == 0 }) != nil {
		o.Fatalf("left behind: %q", o.traces())
	}
}
