//go:build linux

package test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/galestream/gale/internal/testenv"
)

func TestANewProjectPassesItsTestsAndSubmits(t *testing.T) {
	o := startCluster(t, 1)
	dir := filepath.Join(o.ownFolder(), "My Words (2)")
	o.mentions(o.succeeds(o.storm("new", dir, "--gale", "..")), "go test .", "storm jar . wordcount words")
	o.check(os.WriteFile(filepath.Join(dir, "guide_test.go"), testenv.CodeIn(t, "../docs/testing.md", "go"), 0o600))
	test := exec.CommandContext(o.deadline(), "go", "test", "-vet=off", "-v", ".")
	test.Dir, test.Env = dir, append(test.Environ(), "CGO_ENABLED=0", "GOWORK=off")
	o.mentions(o.succeeds(test), "PASS: TestWordsAreCounted", "PASS: TestSplit")

	o.succeeds(o.storm("jar", dir, "wordcount", "words"))
	o.eventually("a count in the log", func() bool { return strings.Contains(o.logs(), "word=rain") })
}

func TestANewProjectOverwritesNothingAndNeedsARealClone(t *testing.T) {
	t.Parallel()
	u, dir := user{t}, t.TempDir()
	storm := func(args ...string) *exec.Cmd {
		command := exec.CommandContext(u.deadline(), u.build("cmd/storm"), append([]string{"new"}, args...)...)
		command.Dir, command.Env = dir, testenv.EnvironWithSettings(t, "")
		return command
	}
	u.mentions(u.succeeds(storm("plain")), "go mod edit", "go mod tidy")
	u.check(os.Remove(filepath.Join(dir, "plain", "go.mod")))
	u.mentions(u.fails(storm("plain")), "main.go already exists")
	u.equal("files", u.list(dir, "plain"), []string{"main.go", "main_test.go"})

	u.mentions(u.fails(storm("other", "--gale", "plain")), "a clone of Gale", "go.mod")
	u.check(os.WriteFile(filepath.Join(dir, "plain", "go.mod"), []byte("module stranger\n"), 0o600))
	u.mentions(u.fails(storm("other", "--gale", "plain")), `"stranger"`)
	u.equal("folders", u.list(dir), []string{"plain"})
}
