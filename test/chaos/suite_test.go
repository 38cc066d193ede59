//go:build chaos

package main

import (
	"os"
	"os/exec"
	"regexp"
	"syscall"
	"testing"

	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/internal/testenv/cluster"
)

// asSuite makes the test binary run the suite.
const asSuite = "GALE_TEST_AS_CHAOS"

func TestMain(m *testing.M) {
	if os.Getenv(asSuite) != "" {
		main()
		return
	}
	m.Run()
}

// startSuite runs the suite, after any wrapper, with dir for its temporary files.
func startSuite(t *testing.T, dir string, wrapper []string, args ...string) *testenv.Command {
	t.Helper()
	command := append(append(wrapper, os.Args[0]), args...)
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Env = append(cmd.Environ(), asSuite+"=1", "TMPDIR="+dir)
	return testenv.StartCommand(t, cmd)
}

func TestSuiteFailsATopologyThatLosesMessages(t *testing.T) {
	t.Parallel()
	for flaw, want := range map[string]struct{ breach, totals string }{
		"spout": {"was lost", `(?m)^\| \d+ \| [1-9]\d* \| 0 \| 0 \|`},
		"bolt":  {"was acked without reaching the sink", `(?m)^\| \d+ \| \d+ \| [1-9]\d* \| 0 \|`},
	} {
		t.Run(flaw, func(t *testing.T) {
			t.Parallel()
			suite := startSuite(t, t.TempDir(), nil, "--kinds", "replace", "--flaw", flaw).Expect(1, want.breach, "| `replace` | 0 of 1 |")
			if !regexp.MustCompile(want.totals).MatchString(suite.Stdout()) {
				t.Error("the totals do not count the breach")
			}
		})
	}
}

func TestSuiteFailsATopologyWhoseStateIsWrong(t *testing.T) {
	t.Parallel()
	for flaw, entry := range map[string]string{"spout": "account/", "bolt": "account/recent/"} {
		t.Run(flaw, func(t *testing.T) {
			t.Parallel()
			startSuite(t, t.TempDir(), nil, "--stateful", "--kinds", "replace", "--flaw", flaw).
				Expect(1, "messages is wrong in", " entries: "+entry, "| `replace` | 0 of 1 |")
		})
	}
}

func TestInterruptLeavesNothing(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	hostState := func() string {
		state, err := exec.Command("sh", "-ec", "ip -brief link; ip netns; nft -s list ruleset; cat /proc/mounts /proc/sys/net/ipv4/ip_forward").Output()
		if err != nil {
			t.Fatal(err)
		}
		return string(state)
	}
	before := hostState()
	suite := startSuite(t, dir, nil, "--kinds", "partition-machine")
	suite.Await("cluster 1 is up")
	if during := hostState(); during != before {
		t.Errorf("the suite changed the host from\n%s\nto\n%s", before, during)
	}
	suite.Signal(syscall.SIGINT)
	suite.Expect(1, "stopped by a signal")

	if after := hostState(); after != before {
		t.Errorf("the suite left the host as\n%s\nand not\n%s", after, before)
	}
	if left, err := cluster.Processes(dir); err != nil || len(left) > 0 {
		t.Errorf("processes are left: %v, %v", left, err)
	}
	if left, err := os.ReadDir(dir); err != nil || len(left) > 0 {
		t.Errorf("files are left: %v, %v", left, err)
	}
}

func TestSuiteSaysWhatTheMachineLacks(t *testing.T) {
	t.Parallel()
	startSuite(t, t.TempDir(), []string{"setpriv", "--bounding-set=-sys_admin", "--inh-caps=-sys_admin"}).Expect(1, "Run it as root")
	startSuite(t, t.TempDir(), []string{"env", "PATH="}).Expect(1, "needs nft, from Debian's package nftables")
}
