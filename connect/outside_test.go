package connect_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/mod/modfile"

	"github.com/galestream/gale/internal/testenv"
)

const gale = "github.com/galestream/gale"

// The go command lets another module import nothing internal, so this shows that the public API is enough.
func TestAConnectorWorksInAnotherModule(t *testing.T) {
	root, err := filepath.Abs("..")
	testenv.Must(t, err)
	dir := t.TempDir()
	testenv.Must(t, os.CopyFS(dir, os.DirFS("testdata/outside")))

	// With Gale's own requirements and sums, nothing has to be downloaded.
	text, err := os.ReadFile(filepath.Join(root, "go.mod"))
	testenv.Must(t, err)
	module, err := modfile.Parse("go.mod", text, nil)
	testenv.Must(t, err)
	testenv.Must(t, module.AddModuleStmt("example.com/outside"))
	testenv.Must(t, module.AddRequire(gale, "v0.0.0"))
	testenv.Must(t, module.AddReplace(gale, "", root, ""))
	text, err = module.Format()
	testenv.Must(t, err)
	testenv.Must(t, os.WriteFile(filepath.Join(dir, "go.mod"), text, 0o600))
	sums, err := os.ReadFile(filepath.Join(root, "go.sum"))
	testenv.Must(t, err)
	testenv.Must(t, os.WriteFile(filepath.Join(dir, "go.sum"), sums, 0o600))

	command := exec.CommandContext(t.Context(), "go", "test", "-v", ".")
	command.Dir, command.Env = dir, append(os.Environ(), "GOWORK=off")
	output, err := command.CombinedOutput()
	if err != nil || !strings.Contains(string(output), "--- PASS") {
		t.Errorf("%v:\n%s", err, output)
	}
}
