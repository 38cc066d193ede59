//go:build linux && releases

package test

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/galestream/gale/internal/config"
)

func TestAReleasesWorkerGetsItsFilesBackAndItsCrashIsExplained(t *testing.T) {
	for _, commit := range releases {
		t.Run(commit, func(t *testing.T) {
			oldBundle := user{t}.buildRelease(commit, "examples")
			o := startConfigured(t, config.Config{config.MonitorInterval.Name: 0.2}, 1)
			o.succeeds(o.storm("jar", oldBundle, "exclaim", "earlier", "-c", "topology.workers=1"))
			o.awaitMoreAcks("earlier")
			node, pids := o.Supervisors[0], pidsOf(o.workers())

			for _, folder := range []string{node.LocalDir, filepath.Join(node.Dir, "logs", "workers-artifacts")} {
				o.eventually("the removal of "+folder, func() bool { return os.RemoveAll(folder) == nil })
			}
			id := o.info("earlier").ID
			o.eventually("the files to be back", func() bool { return len(o.list(node.LocalDir, "supervisor", "stormdist", id)) == 5 })
			o.eventually("a new log", func() bool {
				output, err := o.storm("logs", "earlier").CombinedOutput()
				return err == nil && strings.Contains(string(output), "!!!")
			})
			o.equal("the workers' pids", pidsOf(o.workers()), pids)

			o.check(syscall.Kill(pids[0], syscall.SIGQUIT))
			o.awaitError("earlier", "exited with status 2: SIGQUIT: quit")
			o.awaitNewWorkers(1, pids...)
			o.awaitMoreAcks("earlier")
		})
	}
}
