package bundle_test

import (
	"debug/elf"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/galestream/gale/internal/bundle"
	"github.com/galestream/gale/internal/launch"
)

var program = bundle.Source{Dir: "testdata/program"}

func TestACrossBuiltBundleHoldsTheRightExecutables(t *testing.T) {
	dir := t.TempDir()
	path, extracted := filepath.Join(dir, "a b.zip"), filepath.Join(dir, "main")
	must(t, bundle.Build(t.Context(), path, program, bundle.HostPlatform, "linux/arm64"))
	b, err := bundle.Open(path)
	must(t, err)
	defer b.Close()
	if b.LaunchVersion != launch.Version {
		t.Errorf("the program is stamped with launch version %d; want %d", b.LaunchVersion, launch.Version)
	}

	must(t, b.ExtractExecutable("linux/arm64", extracted))
	file, err := elf.Open(extracted)
	must(t, err)
	defer file.Close()
	if file.Machine != elf.EM_AARCH64 || file.Section(".interp") != nil {
		t.Errorf("got an executable for %v, loader %v; want a static one for arm64", file.Machine, file.Section(".interp"))
	}

	must(t, b.ExtractExecutable(bundle.HostPlatform, extracted))
	if output, err := exec.Command(extracted).CombinedOutput(); err != nil || string(output) != bundle.HostPlatform {
		t.Errorf("running this machine's executable: %q, %v", output, err)
	}
	must(t, b.ExtractResources(filepath.Join(dir, "resources")))
	if script, err := os.ReadFile(filepath.Join(dir, "resources/lib/hello.py")); !strings.Contains(string(script), "hello") {
		t.Errorf("got the resource %q, %v", script, err)
	}
}

func TestInspectTellsADynamicExecutable(t *testing.T) {
	static, err := program.Build(t.Context(), bundle.HostPlatform, t.TempDir())
	if err != nil || static.Dynamic || static.Platform != bundle.HostPlatform {
		t.Errorf("got %+v, %v", static, err)
	}
	var contents bundle.Contents
	must(t, contents.Add(static))
	wantError(t, contents.Add(static), "are both for "+bundle.HostPlatform)

	// Naming a loader gives the ELF header of a program that links libc, without a C compiler.
	linked := program
	linked.LinkFlags = "-I /lib/ld.so -buildmode=pie"
	if dynamic, err := linked.Build(t.Context(), "linux/"+runtime.GOARCH, t.TempDir()); err != nil || !dynamic.Dynamic {
		t.Errorf("got %+v, %v", dynamic, err)
	}
}

func TestWhatIsNoGaleProgramIsRefused(t *testing.T) {
	build := func(dir, platform string) error {
		return bundle.Build(t.Context(), filepath.Join(t.TempDir(), "out"), bundle.Source{Dir: dir}, platform)
	}
	wantError(t, build("testdata/stranger", bundle.HostPlatform), "calls neither gale.Main nor gale.Init")
	wantError(t, build("testdata/broken", bundle.HostPlatform), "undefined: missing")
	wantError(t, build("testdata/program", "arm64"), "write GOOS/GOARCH")
	_, err := bundle.Inspect("testdata/program/main.go")
	wantError(t, err, "not a Gale program")

	t.Setenv("PATH", "")
	wantError(t, build("testdata/program", bundle.HostPlatform), "install Go")
}
