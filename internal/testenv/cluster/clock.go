package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"time"

	"github.com/google/renameio/v2"
)

// clockVariable names a symbolic link whose target is a node's clock: + or - and the seconds by which it is wrong, or
// = and the Unix time at which it has stopped. A link can be read in one call, and replaced atomically.
const clockVariable = "GALE_TEST_CLOCK"

// clockReading is how time.Now begins. Go asks the kernel directly, so no preloaded library could deceive it.
const clockReading = "func Now() Time {\n\tsec, nsec, mono := runtimeNow()\n"

// falseClock is added to package time. Timers call Now on the runtime's own stack, where only a raw system call is safe.
const falseClock = `package time

import (
	"syscall"
	"unsafe"
)

var clockPath, _ = syscall.Getenv("` + clockVariable + `")
var clockLink, _ = syscall.BytePtrFromString(clockPath)

func falsify(sec int64, nsec int32) (int64, int32) {
	var target [32]byte
	n, _, errno := syscall.RawSyscall6(syscall.SYS_READLINKAT, 0, uintptr(unsafe.Pointer(clockLink)),
		uintptr(unsafe.Pointer(&target)), uintptr(len(target)), 0, 0)
	if errno != 0 {
		return sec, nsec
	}
	if target[0] == '=' {
		stopped, _ := atoi(target[1:n])
		return int64(stopped), 0
	}
	shift, _ := atoi(target[:n])
	return sec + int64(shift), nsec
}
`

// BuildWithFalseClock is [Workspace.Build] with a time.Now that gives the wall time of the node on which it runs.
// As on a machine whose clock is set, the monotonic clock is unaffected. Unlike there, so are the times of new files.
func (w *Workspace) BuildWithFalseClock(ctx context.Context, pkg string) (string, error) {
	ctx = context.WithoutCancel(ctx)
	overlay := filepath.Join(w.Dir, "overlay.json")
	if err := w.once(overlay, func() error { return writeClockOverlay(ctx, overlay) }); err != nil {
		return "", err
	}
	executable := filepath.Join(w.Dir, "bin", "false-clock", path.Base(pkg))
	return executable, w.once(executable, func() error { return compile(ctx, pkg, executable, "-overlay", overlay) })
}

// errNoFalseClock is why a toolchain that GOTOOLCHAIN has downloaded cannot build a false clock.
var errNoFalseClock = errors.New("this Go is in the module cache, where go build allows no overlay: false clocks need an installed Go")

// checkGoIsInstalled returns [errNoFalseClock] if the standard library is in the module cache.
func checkGoIsInstalled(ctx context.Context) error {
	folders, err := exec.CommandContext(ctx, "go", "env", "GOROOT", "GOMODCACHE").Output()
	if err != nil {
		return fmt.Errorf("looking for Go's folders: %w", err)
	}
	root, cache, _ := strings.Cut(strings.TrimSpace(string(folders)), "\n")
	if strings.HasPrefix(root, filepath.Clean(cache)+string(filepath.Separator)) {
		return errNoFalseClock
	}
	return nil
}

// writeClockOverlay writes a file for go build -overlay, and beside it the sources that it names.
func writeClockOverlay(ctx context.Context, overlay string) error {
	if err := checkGoIsInstalled(ctx); err != nil {
		return err
	}
	found, err := exec.CommandContext(ctx, "go", "list", "-f", "{{.Dir}}", "time").Output()
	if err != nil {
		return fmt.Errorf("looking for package time: %w", err)
	}
	folder := strings.TrimSpace(string(found))
	original, err := os.ReadFile(filepath.Join(folder, "time.go"))
	if err != nil {
		return err
	}
	before, after, isKnown := strings.Cut(string(original), clockReading)
	if !isKnown {
		return errors.New("this Go's time.Now has changed: update clockReading")
	}
	replacements := map[string]string{}
	for name, source := range map[string]string{
		"time.go":    before + clockReading + "\tsec, nsec = falsify(sec, nsec)\n" + after,
		"falsify.go": falseClock,
	} {
		replacement := filepath.Join(filepath.Dir(overlay), name)
		if err := os.WriteFile(replacement, []byte(source), 0o600); err != nil {
			return err
		}
		replacements[filepath.Join(folder, name)] = replacement
	}
	data, err := json.Marshal(map[string]any{"Replace": replacements})
	if err != nil {
		return err
	}
	return os.WriteFile(overlay, data, 0o600)
}

func (n *Node) clockLink() string { return filepath.Join(n.Dir, "clock") }

// ShiftClock puts the wall clock of the daemon and its workers ahead of the true one. It needs [Options.FalseClocks].
func (n *Node) ShiftClock(ahead time.Duration) error {
	return renameio.Symlink(fmt.Sprintf("%+d", ahead/time.Second), n.clockLink())
}

// StopClock is [Node.ShiftClock] for a wall clock that always gives the same time.
func (n *Node) StopClock(at time.Time) error {
	return renameio.Symlink(fmt.Sprintf("=%d", at.Unix()), n.clockLink())
}
