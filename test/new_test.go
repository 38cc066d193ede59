//go:build linux

package test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/mod/modfile"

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

func TestANewStreamProjectPassesItsTestsAndSubmits(t *testing.T) {
	o := startCluster(t, 1)
	dir := filepath.Join(o.ownFolder(), "shops")
	o.mentions(o.succeeds(o.storm("new", dir, "--stream", "--gale", "..")), "go test .", "storm jar . revenue shops")
	test := exec.CommandContext(o.deadline(), "go", "test", "-vet=off", "-v", ".")
	test.Dir, test.Env = dir, append(test.Environ(), "CGO_ENABLED=0", "GOWORK=off")
	o.mentions(o.succeeds(test), "PASS: TestEachSaleCountsOnceThroughACrash")

	o.succeeds(o.storm("jar", dir, "revenue", "shops"))
	o.eventually("a total in the log", func() bool { return strings.Contains(o.logs(), "bakery 650") })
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

func TestANewProjectRequiresWhatATopologyCanLinkAndNothingElse(t *testing.T) {
	t.Parallel()
	u, dir := user{t}, t.TempDir()
	create := exec.CommandContext(u.deadline(), u.build("cmd/storm"), "new", dir, "--gale", testenv.Root())
	create.Env = testenv.EnvironWithSettings(t, "")
	u.succeeds(create)
	text, err := os.ReadFile(filepath.Join(dir, "go.mod"))
	u.check(err)
	for _, stranger := range []string{"chromedp", "hdrhistogram", "miniredis", "kfake", "go-cmp", "cobra"} {
		if strings.Contains(string(text), stranger) {
			t.Errorf("go.mod names %s", stranger)
		}
	}

	// The go command refuses to list a package whose module go.mod leaves out.
	imports := []byte("package main\n")
	public := exec.CommandContext(u.deadline(), "go", "list", "./galetest", "./connect/...", "./topology/...")
	public.Dir = testenv.Root()
	for pkg := range strings.FieldsSeq(u.succeeds(public)) {
		if !strings.Contains(pkg, "/internal/") {
			imports = fmt.Appendf(imports, "import _ %q\n", pkg)
		}
	}
	u.check(os.WriteFile(filepath.Join(dir, "imports.go"), imports, 0o600))
	var linked []string
	for _, platform := range [][2]string{{"linux", "amd64"}, {"linux", "arm64"}, {"darwin", "amd64"}, {"darwin", "arm64"}} {
		list := exec.CommandContext(u.deadline(), "go", "list", "-mod=readonly", "-deps", "-f", "{{with .Module}}{{.Path}}{{end}}", ".")
		list.Dir, list.Env = dir, append(list.Environ(), "GOWORK=off", "GOOS="+platform[0], "GOARCH="+platform[1])
		linked = append(linked, strings.Fields(u.succeeds(list))...)
	}
	module, err := modfile.Parse("go.mod", text, nil)
	u.check(err)
	for _, required := range module.Require {
		if !slices.Contains(linked, required.Mod.Path) {
			t.Errorf("no topology links %s", required.Mod.Path)
		}
	}
}
