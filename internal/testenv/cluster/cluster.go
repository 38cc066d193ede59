// Package cluster runs Gale's daemons as real processes, for tests and benchmarks. Each daemon has its own address in
// 127.0.0.0/8, and processes are found through /proc, so it needs Linux.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/network"
	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/internal/testenv/zktest"
	"github.com/galestream/gale/thriftapi"
)

// Options describe a cluster.
type Options struct {
	// Slots has an entry for each supervisor: how many workers it can run.
	Slots []int
	// Config is added to every daemon's storm.yaml. If it sets storm.zookeeper.port, no ZooKeeper is started.
	Config config.Config
	// Standbys is the number of further nimbus daemons.
	Standbys int
	// DRPC is the number of DRPC servers.
	DRPC int
	// Proxied gives each node a [Node.ZooKeeper].
	Proxied bool
	// FalseClocks runs daemons that heed [Node.ShiftClock]. Bundles need [Workspace.BuildWithFalseClock] to.
	FalseClocks bool
	// Storm is the executable of the daemons and the commands, if not today's: see [Workspace.BuildRelease].
	Storm string
}

// A Cluster is ZooKeeper, a nimbus on 127.0.0.2, supervisors on 127.0.0.3 and up, and then the standbys.
type Cluster struct {
	Dir string
	// Nimbus is the one that leads at first.
	Nimbus      *Node
	Standbys    []*Node
	Supervisors []*Node
	DRPC        []*Node
	// Config is what all daemons share. It reaches ZooKeeper and nimbus.
	Config config.Config

	storm         string
	proxied       bool
	nodes         []*Node
	stopZooKeeper func() error
	releases      []func()
}

// Start returns a cluster once nimbus leads and lists every daemon. An error carries the daemons' logs.
func (w *Workspace) Start(ctx context.Context, options Options, log *slog.Logger) (*Cluster, error) {
	storm, err := w.stormFor(ctx, options)
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp(w.Dir, "cluster-")
	if err != nil {
		return nil, err
	}
	c := &Cluster{
		Dir: dir, Config: config.Merge(options.Config),
		storm: storm, proxied: options.Proxied, stopZooKeeper: func() error { return nil },
	}
	if err := c.start(ctx, options, log); err != nil {
		var logs strings.Builder
		c.WriteLogs(&logs)
		return nil, errors.Join(fmt.Errorf("%w\n%s", err, &logs), c.Close())
	}
	return c, nil
}

func (w *Workspace) stormFor(ctx context.Context, options Options) (string, error) {
	switch {
	case options.Storm != "":
		return options.Storm, nil
	case options.FalseClocks:
		return w.BuildWithFalseClock(ctx, "cmd/storm")
	}
	return w.Build(ctx, "cmd/storm")
}

func (c *Cluster) start(ctx context.Context, options Options, log *slog.Logger) error {
	ports, err := c.reservePorts(ctx, 4)
	if err != nil {
		return err
	}
	if _, isGiven := config.ZooKeeperPort.Lookup(c.Config); !isGiven {
		stop, err := zktest.Launch(ctx, ports[0], c.Dir, log)
		if err != nil {
			return err
		}
		c.stopZooKeeper, c.Config = stop, config.Merge(c.Config, zktest.Config(ports[0]))
	}
	seeds := []string{hostOf(0)}
	for i := range options.Standbys {
		seeds = append(seeds, hostOf(1+len(options.Slots)+i))
	}
	c.Config["nimbus.seeds"], c.Config[config.NimbusPort.Name] = seeds, ports[1]
	c.Config[config.NimbusHTTPPort.Name], c.Config[config.LogviewerPort.Name], c.Config[config.UIPort.Name] = ports[2], ports[2], ports[3]
	if err := c.startDRPC(ctx, options.DRPC); err != nil {
		return err
	}
	if err := writeConfig(c.Dir, c.Config); err != nil {
		return err
	}
	if c.Nimbus, err = c.addNode(ctx, "nimbus", nil); err != nil {
		return err
	}
	for _, count := range options.Slots {
		if _, err := c.AddSupervisor(ctx, count); err != nil {
			return err
		}
	}
	for range options.Standbys {
		if err := c.AwaitDaemons(ctx); err != nil { // so that they queue for the lead in order
			return err
		}
		standby, err := c.addNode(ctx, "nimbus", nil)
		if err != nil {
			return err
		}
		c.Standbys = append(c.Standbys, standby)
	}
	return c.AwaitDaemons(ctx)
}

// AddSupervisor starts one more supervisor. [Cluster.AwaitDaemons] waits for it.
func (c *Cluster) AddSupervisor(ctx context.Context, slots int) (*Node, error) {
	ports, err := c.reservePorts(ctx, slots)
	if err != nil {
		return nil, err
	}
	node, err := c.addNode(ctx, "supervisor", config.Config{"supervisor.slots.ports": ports})
	if err == nil {
		c.Supervisors = append(c.Supervisors, node)
	}
	return node, err
}

// StartUI runs storm ui, and returns its URL once it answers.
func (c *Cluster) StartUI(ctx context.Context) (url string, _ error) {
	if _, err := c.addNode(ctx, "ui", config.Config{config.UIHost.Name: c.Nimbus.Host}); err != nil {
		return "", err
	}
	address := network.Address(c.Nimbus.Host, config.UIPort.Get(c.Config))
	return "http://" + address, testenv.Poll(ctx, func() bool {
		conn, err := network.Dial(ctx, address)
		return err == nil && conn.Close() == nil
	})
}

// Nodes lists every daemon's node.
func (c *Cluster) Nodes() []*Node { return slices.Clone(c.nodes) }

func hostOf(node int) string { return fmt.Sprintf("127.0.0.%d", 2+node) }

func (c *Cluster) addNode(ctx context.Context, role string, conf config.Config) (*Node, error) {
	host := hostOf(len(c.nodes))
	node, err := newNode(c.storm, role, host, filepath.Join(c.Dir, role+"-"+host), config.Merge(c.Config, conf))
	if err == nil && c.proxied {
		err = c.addProxy(ctx, node)
	}
	if err != nil {
		return nil, err
	}
	if err := node.Start(); err != nil {
		return nil, err
	}
	c.nodes = append(c.nodes, node)
	return node, nil
}

func (c *Cluster) addProxy(ctx context.Context, node *Node) error {
	ports, err := c.reservePorts(ctx, 1)
	if err != nil {
		return err
	}
	if node.ZooKeeper, err = testenv.NewProxy(ports[0], zktest.Address(c.Config)); err != nil {
		return err
	}
	c.releases = append(c.releases, node.ZooKeeper.Close)
	return node.Configure(zktest.Config(ports[0]))
}

func (c *Cluster) reservePorts(ctx context.Context, count int) ([]int, error) {
	ports := make([]int, count)
	for i := range ports {
		port, release, err := network.ReservePort(ctx)
		if err != nil {
			return nil, err
		}
		ports[i], c.releases = port, append(c.releases, release)
	}
	return ports, nil
}

// AwaitDaemons waits until a nimbus leads and lists every daemon. It fails at once if a daemon has ended.
func (c *Cluster) AwaitDaemons(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, testenv.Patience)
	defer cancel()
	var problem error
	_ = testenv.Poll(ctx, func() bool {
		for _, node := range c.nodes {
			problem = context.Cause(node.running)
			if problem != nil {
				return true
			}
		}
		problem = c.checkDaemons(ctx)
		return problem == nil
	})
	return problem
}

func (c *Cluster) checkDaemons(ctx context.Context) error {
	client, err := thriftapi.Dial(ctx, c.Config)
	if err != nil {
		return err
	}
	defer client.Close()
	listed, err := client.Cluster(ctx)
	if err != nil {
		return err
	}
	for _, node := range c.Supervisors {
		name := config.LocalHostname.Get(node.conf)
		if !slices.ContainsFunc(listed.Supervisors, func(s thriftapi.SupervisorSummary) bool { return s.Host == name }) {
			return fmt.Errorf("nimbus does not list the supervisor on %s", name)
		}
	}
	if len(listed.Nimbuses) <= len(c.Standbys) {
		return fmt.Errorf("%d of %d nimbus daemons are listed", len(listed.Nimbuses), 1+len(c.Standbys))
	}
	return nil
}

// Storm returns the command `storm subcommand args...`, configured for this cluster.
func (c *Cluster) Storm(ctx context.Context, subcommand string, args ...string) *exec.Cmd {
	return exec.CommandContext(ctx, c.storm, append([]string{subcommand, "--config", configFile(c.Dir)}, args...)...)
}

// Workers lists the worker processes of all nodes.
func (c *Cluster) Workers() ([]Worker, error) { return Workers(c.Dir) }

// crashStart finds where the Go runtime begins its report of a crash.
var crashStart = regexp.MustCompile(`(?m)^(panic|fatal error|SIG[A-Z]+): `)

// WriteLogs writes the end of every daemon's and worker's log, or the start of a crash, since its stacks bury its cause.
func (c *Cluster) WriteLogs(w io.Writer) {
	const tailBytes = 8 << 10
	_ = filepath.WalkDir(c.Dir, func(path string, _ fs.DirEntry, _ error) error {
		if filepath.Ext(path) == ".log" {
			text, _ := os.ReadFile(path)
			if crash := crashStart.FindIndex(text); crash != nil {
				text = text[:min(len(text), crash[0]+tailBytes/2)]
			}
			fmt.Fprintf(w, "==> %s\n%s\n", strings.TrimPrefix(path, c.Dir+"/"), text[max(0, len(text)-tailBytes):])
		}
		return nil
	})
}

// Close kills every process of the cluster, and removes its folder.
func (c *Cluster) Close() error {
	var problems []error
	for _, node := range slices.Concat(c.nodes, c.DRPC) {
		problems = append(problems, node.Stop(context.Background(), syscall.SIGKILL))
	}
	problems = append(problems, KillAll(c.Dir), c.stopZooKeeper(), os.RemoveAll(c.Dir))
	for _, release := range c.releases {
		release()
	}
	return errors.Join(problems...)
}
