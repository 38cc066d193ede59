//go:build linux && clients

package clients

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/gofrs/flock"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/test/cluster"
)

var workspace *cluster.Workspace

func TestMain(m *testing.M) { os.Exit(cluster.RunTests(m, &workspace)) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// run returns all that a command printed, and ends the test if it fails or is not installed.
func run(t *testing.T, command *exec.Cmd) string {
	t.Helper()
	output, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", command, err, output)
	}
	return string(output)
}

// fetched returns a cached folder that fetch has filled. A change to the file that lists its contents starts a new one.
func fetched(t *testing.T, list string, fetch func(dir string)) string {
	t.Helper()
	text, err := os.ReadFile(list)
	must(t, err)
	cache, err := os.UserCacheDir()
	must(t, err)
	dir := filepath.Join(cache, "gale-clients", fmt.Sprintf("%.8x", sha256.Sum256(text)))
	must(t, os.MkdirAll(filepath.Dir(dir), 0o755))
	lock := flock.New(dir + ".lock")
	must(t, lock.Lock())
	defer lock.Close()
	complete := filepath.Join(dir, "complete")
	if _, err := os.Stat(complete); err != nil {
		must(t, os.RemoveAll(dir))
		fetch(dir)
		must(t, os.WriteFile(complete, nil, 0o644))
	}
	return dir
}

func startCluster(t *testing.T, options cluster.Options) *cluster.Cluster {
	t.Helper()
	options.Config = config.Config{config.TaskHeartbeatInterval.Name: 0.2}
	return workspace.StartForTest(t, options)
}
