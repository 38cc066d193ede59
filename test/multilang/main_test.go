//go:build linux && clients

package multilang

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/internal/testenv/cluster"
	"github.com/galestream/gale/thriftapi"
)

const example = "../../examples/python"

var workspace *cluster.Workspace

func TestMain(m *testing.M) {
	os.Setenv("PYTHONDONTWRITEBYTECODE", "1") // children run in the repository's folders
	os.Exit(cluster.RunTests(m, &workspace))
}

// download returns a function that fills a folder of the workspace, once, by a command in which DIR stands for it.
func download(name string, command ...string) func(testing.TB) string {
	fetch := sync.OnceValues(func() (string, error) {
		dir, fetch := filepath.Join(workspace.Dir, name), exec.Command(command[0])
		for _, argument := range command[1:] {
			fetch.Args = append(fetch.Args, strings.Replace(argument, "DIR", dir, 1))
		}
		if output, err := fetch.CombinedOutput(); err != nil {
			return "", fmt.Errorf("%s: %w\n%s", fetch, err, output)
		}
		return dir, nil
	})
	return func(tb testing.TB) string {
		tb.Helper()
		dir, err := fetch()
		check(tb, err)
		return dir
	}
}

var (
	pystorm = download("pystorm", "python3", "-m", "pip", "install", "--target=DIR", "-r", example+"/requirements.txt")
	// stormsLibraries has them in its resources/.
	stormsLibraries = download("storm", "mvn", "-B", "-f", "testdata/storm/pom.xml", "dependency:unpack-dependencies",
		"-DexcludeTransitive", "-DoutputDirectory=DIR", "-DmarkersDirectory=DIR")
)

func check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// withPystorm is the option that lets a topology's children import it.
func withPystorm(t *testing.T) string {
	return fmt.Sprintf(`--option=%s={"PYTHONPATH": %q}`, config.Environment.Name, pystorm(t))
}

// A user has a cluster with two slots.
type user struct {
	*cluster.Cluster
	t      *testing.T
	nimbus *thriftapi.Client
}

func newUser(t *testing.T) user {
	t.Parallel()
	c := workspace.StartForTest(t, cluster.Options{Slots: []int{2}, Config: config.Config{config.TaskHeartbeatInterval.Name: 0.2}})
	nimbus, err := thriftapi.Dial(t.Context(), c.Config)
	check(t, err)
	t.Cleanup(func() { nimbus.Close() })
	return user{c, t, nimbus}
}

func (u user) storm(subcommand string, arguments ...string) *testenv.Command {
	u.t.Helper()
	return testenv.StartCommand(u.t, u.Storm(u.t.Context(), subcommand, arguments...))
}

func (u user) info(name string) thriftapi.TopologyInfo {
	u.t.Helper()
	info, err := u.nimbus.TopologyInfoByName(u.t.Context(), name)
	check(u.t, err)
	return info
}

// children lists the processes that run in a topology's resources.
func (u user) children() (found []string) {
	links, err := filepath.Glob("/proc/[0-9]*/cwd")
	check(u.t, err)
	for _, link := range links {
		if dir, _ := os.Readlink(link); strings.HasPrefix(dir, u.Dir) && strings.Contains(dir, "/resources") {
			found = append(found, filepath.Dir(link))
		}
	}
	return found
}

func (u user) kill(name string) {
	u.t.Helper()
	if len(u.children()) == 0 {
		u.t.Fatal("no child runs")
	}
	u.storm("kill", name, "-w", "0").Expect(0)
	testenv.Eventually(u.t, "the children to end", func() bool { return len(u.children()) == 0 })
}
