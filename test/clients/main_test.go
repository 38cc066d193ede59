//go:build linux && clients

package clients

import (
	"os"
	"os/exec"
	"testing"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/internal/testenv/cluster"
)

var workspace *cluster.Workspace

func TestMain(m *testing.M) { os.Exit(cluster.RunTests(m, &workspace)) }

var must = testenv.Must

// run returns all that a command printed, and ends the test if it fails or is not installed.
func run(t *testing.T, command *exec.Cmd) string {
	t.Helper()
	output, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", command, err, output)
	}
	return string(output)
}

func startCluster(t *testing.T, options cluster.Options) *cluster.Cluster {
	t.Helper()
	options.Config = config.Config{config.TaskHeartbeatInterval.Name: 0.2}
	return workspace.StartForTest(t, options)
}
