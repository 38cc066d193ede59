//go:build linux

package test

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/galestream/gale/internal/testenv"
)

func TestTheGoBesideTheJavaCountsWords(t *testing.T) {
	t.Parallel()
	u := user{t}
	program := filepath.Join(t.TempDir(), "wordcount")
	u.check(os.WriteFile(program+".go", testenv.CodeIn(t, "../docs/coming-from-storm.md", "go"), 0o600))
	build := exec.CommandContext(u.deadline(), "go", "build", "-ldflags=-s -w", "-o", program, program+".go")
	build.Env = append(build.Environ(), "CGO_ENABLED=0")
	u.succeeds(build)
	run := exec.Command(program, "wordcount")
	run.Env = testenv.EnvironWithSettings(t, "")
	testenv.StartCommand(t, run).Await("word=rain count=2")
}
