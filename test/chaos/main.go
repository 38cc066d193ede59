// Command chaos is the fault suite: it breaks real clusters in seeded ways while a topology runs, and accounts for
// every message. Run it as root, through make chaos. docs/fault-tolerance.md gives the method.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/alecthomas/kong"

	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/internal/testenv/cluster"
	"github.com/galestream/gale/internal/testenv/zktest"
)

const maxClusters = 32

type options struct {
	Seed     uint64   `help:"Decides the faults, their order and their victims." default:"1"`
	Faults   int      `help:"How many faults to inject. The default is one of each kind."`
	Kinds    []string `help:"Inject only these kinds: ${kinds}." enum:"${kinds}" placeholder:"KIND"`
	Clusters int      `help:"How many independent clusters share the faults." default:"4"`
	Rate     int      `help:"Messages a second in each cluster." default:"200"`
	Stateful bool     `help:"Run the checkpointed topology, with its own faults too, and check its state after each."`
	Large    bool     `help:"With --stateful, also keep 256 MB of state in workers of 64 MB. Each cluster's disks then take a few GB of memory."`
	Short    bool     `help:"Shorten the timeouts of Gale and ZooKeeper, for a quick round."`
	Flaw     string   `help:"Give each replacement a bolt or a spout that is wrong, to see the suite fail." enum:"none,bolt,spout" default:"none"`

	// These are set for the copy that runs inside the namespaces.
	Workspace string `hidden:""`
	Storm     string `hidden:""`
	Bundle    string `hidden:""`
}

func (o *options) Validate() error {
	switch {
	case o.Faults < 0:
		return errors.New("--faults cannot be negative")
	case o.Clusters < 1 || o.Clusters > maxClusters:
		return fmt.Errorf("--clusters must be from 1 to %d", maxClusters)
	case o.Large && !o.Stateful:
		return errors.New("--large needs --stateful")
	case o.Rate < 100:
		return errors.New("--rate must be 100 or more, so that every fault finds messages in flight")
	}
	for _, name := range o.Kinds {
		if !slices.Contains(namesOfKinds(o.kinds()), name) {
			return fmt.Errorf("the kind %s needs --stateful", name)
		}
	}
	return nil
}

func main() {
	var o options
	kong.Parse(&o, kong.Description("Injects faults into real Gale clusters, and accounts for every message."),
		kong.Vars{"kinds": strings.Join(namesOfKinds(allKinds), ", ")})
	log.SetFlags(log.Ltime | log.Lmicroseconds)
	run := isolate
	if o.Workspace != "" {
		run = o.runSuite
	}
	err := run(context.Background())
	if exit, isSuite := err.(*exec.ExitError); isSuite && exit.Exited() { //nolint:errorlint // only if nothing else went wrong
		os.Exit(exit.ExitCode())
	} else if err != nil {
		log.Fatal(err)
	}
}

// isolate builds the programs, and runs this one again with its own processes, mounts and network. However that copy
// ends, the kernel then removes all that it made; and nothing in it can reach, or signal, anything outside.
func isolate(ctx context.Context) (err error) {
	if err := checkMachine(ctx); err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	workspace, err := cluster.NewWorkspace()
	if err != nil {
		return err
	}
	defer func() {
		if closeErr := workspace.Close(); closeErr != nil {
			err = errors.Join(err, closeErr)
		}
	}()
	storm, stormErr := workspace.Build(ctx, "cmd/storm")
	numbers, numbersErr := workspace.Build(ctx, "test/chaos/numbers")
	self, selfErr := os.Executable()
	if err := errors.Join(stormErr, numbersErr, selfErr); err != nil {
		return err
	}
	bundle, settings := numbers+".zip", filepath.Join(workspace.Dir, "storm.yaml") // so that it reads nobody's own
	if err := os.WriteFile(settings, nil, 0o600); err != nil {
		return err
	}
	if err := execute(ctx, "", storm, "bundle", "--config", settings, "--output", bundle, numbers); err != nil {
		return err
	}
	command := isolated(self, "--workspace", workspace.Dir, "--storm", storm, "--bundle", bundle)
	suite := exec.CommandContext(ctx, command[0], append(command[1:], os.Args[1:]...)...)
	suite.Env = append(suite.Environ(), "TMPDIR="+workspace.Dir)
	suite.Stdout, suite.Stderr = os.Stdout, os.Stderr
	suite.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // or Ctrl-C would look like a fault
	testenv.Tether(suite)
	err = suite.Run()
	if ctx.Err() != nil {
		return errors.New("stopped by a signal")
	}
	return err
}

func isolated(command ...string) []string {
	return append([]string{"unshare", "--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"}, command...)
}

func checkMachine(ctx context.Context) error {
	_, err := zktest.RealCommand("")
	for tool, debian := range map[string]string{"unshare": "util-linux", "nsenter": "util-linux", "mount": "mount", "ip": "iproute2", "nft": "nftables", "java": "zookeeper"} {
		if _, missing := exec.LookPath(tool); missing != nil {
			err = errors.Join(err, fmt.Errorf("the fault suite needs %s, from Debian's package %s", tool, debian))
		}
	}
	if err != nil {
		return err
	}
	if err := execute(ctx, "", isolated("nft", "list", "tables")...); err != nil {
		return fmt.Errorf("the fault suite cannot make its own namespaces and firewall here. "+
			"Run it as root on Linux; a container must be privileged. %w", err)
	}
	return nil
}
