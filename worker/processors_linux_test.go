package worker

import (
	"os/exec"
	"testing"

	"github.com/prometheus/procfs"

	"github.com/galestream/gale/internal/testenv"
)

func TestAProcessCountsTheTimeOfItsDescendants(t *testing.T) {
	if p := readProcessors(); p == nil || p.Cores < 1 {
		t.Fatalf("got %+v", p)
	}
	// The shell itself only waits. Its child computes until the shell has gone.
	shell := exec.CommandContext(t.Context(), "sh", "-c", "(while kill -0 $$; do :; done) & wait")
	testenv.Must(t, shell.Start())
	t.Cleanup(func() { _ = shell.Wait() })
	system, err := procfs.NewDefaultFS()
	testenv.Must(t, err)
	testenv.Eventually(t, "the child's time to count", func() bool { return usedMillis(system, shell.Process.Pid) >= 50 })
}
