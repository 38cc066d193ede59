//go:build linux

package test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/galestream/gale/internal/testenv"
)

func TestTheProgramInTheGuideToTopologiesBillsForClicks(t *testing.T) {
	o := startCluster(t, 2)
	var charges atomic.Int64
	billing := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		cents, _ := strconv.Atoi(r.FormValue("cents"))
		if r.FormValue("token") != "sesame" || r.FormValue("ad") != "kites" || cents == 0 || cents%3 != 0 {
			t.Errorf("billed for %v", r.Form)
		}
		if charges.Add(1) == 1 {
			w.WriteHeader(http.StatusTeapot)
		}
	}))
	defer billing.Close()
	o.Supervisors[0].Env = []string{"BILLING_TOKEN=sesame"}
	o.check(o.Supervisors[0].Restart(t.Context(), syscall.SIGTERM))

	settings, err := os.ReadFile(filepath.Join(o.Dir, "storm.yaml"))
	o.check(err)
	submit := exec.CommandContext(o.deadline(), o.buildPage("topologies.md"), billing.URL)
	submit.Env = testenv.EnvironWithSettings(t, string(settings))
	o.check(o.AwaitDaemons(t.Context()))
	o.succeeds(submit)

	o.awaitError("ads", "418")
	o.eventually("the refused clicks to fail, and more to be billed", func() bool {
		_, failed := o.trees("ads")
		return failed > 0 && charges.Load() > 1
	})
	o.mentions(o.logs(), "a bot clicked")
	o.succeeds(o.storm("kill", "ads"))
	o.awaitNoTrace()
}

// buildPage returns the static executable that the Go on a page of the manual makes.
func (u user) buildPage(page string) string {
	u.Helper()
	program := filepath.Join(u.TempDir(), "program")
	u.check(os.WriteFile(program+".go", testenv.CodeIn(u, filepath.Join("..", "docs", page), "go"), 0o600))
	build := exec.CommandContext(u.deadline(), "go", "build", "-ldflags=-s -w", "-o", program, program+".go")
	build.Env = append(build.Environ(), "CGO_ENABLED=0")
	u.succeeds(build)
	return program
}
