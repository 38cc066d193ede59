package slot

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/galestream/gale/internal/launch"
	"github.com/galestream/gale/supervisor/internal/dirs"
)

const (
	aliveFile    = "alive"
	pidFile      = "pid"
	tempDir      = "tmp"
	launchSuffix = ".json"
	// markVariable is inherited by what a worker starts, and proves its descent once the worker is dead.
	markVariable = "GALE_WORKER_DIR"
)

// Dirs is the folder that holds a working folder for each occupied port. Its path is absolute and has no links,
// because workers are recognised by it.
type Dirs string

func (d Dirs) of(port int) dir { return dir(filepath.Join(string(d), strconv.Itoa(port))) }

// A dir is a worker's working folder. It lives as long as the process, and nothing in it needs to survive damage.
type dir string

func (d dir) path(name string) string { return filepath.Join(string(d), name) }
func (d dir) mark() string            { return markVariable + "=" + string(d) }

// launchFile is named after the job, so that a worker's command line alone says what it runs.
func (d dir) launchFile(job Job) string {
	return d.path(fmt.Sprintf("%d.%d-%s%s", job.Generation, job.Revision, job.TopologyID, launchSuffix))
}

// parseLaunchFile reverses [dir.launchFile].
func (d Dirs) parseLaunchFile(path string) (port int, job Job, ok bool) {
	numbers, id, _ := strings.Cut(strings.TrimSuffix(filepath.Base(path), launchSuffix), "-")
	port, _ = strconv.Atoi(filepath.Base(filepath.Dir(path)))
	job.TopologyID = id
	_, _ = fmt.Sscanf(numbers, "%d.%d", &job.Generation, &job.Revision)
	return port, job, id != "" && d.of(port).launchFile(job) == path
}

// create makes the folder afresh.
func (d dir) create(job Job, contract []byte, resources string) error {
	if err := d.makeDir(filepath.Dir(string(d))); err != nil {
		return err
	}
	if err := os.RemoveAll(string(d)); err != nil {
		return err
	}
	if err := d.furnish(resources); err != nil {
		return err
	}
	return errors.Join(os.WriteFile(d.launchFile(job), contract, 0o600), d.createAliveFile())
}

// furnish makes whichever of the folder, its temporary folder and its link to the resources is missing.
func (d dir) furnish(resources string) error {
	if err := d.makeDir(d.path(tempDir)); err != nil {
		return err
	}
	return d.link(launch.ResourcesDir, resources)
}

func (d dir) makeDir(path string) error {
	supervisorFolder := filepath.Dir(filepath.Dir(string(d)))
	return dirs.Make(supervisorFolder, path)
}

func (d dir) remove(log *slog.Logger) {
	if err := os.RemoveAll(string(d)); err != nil {
		log.Warn("cannot remove a worker's folder", "error", err)
	}
}

// createAliveFile dates the file at 0, which stands for no heartbeat yet.
func (d dir) createAliveFile() error {
	path := d.path(aliveFile)
	return errors.Join(os.MkdirAll(string(d), 0o755), os.WriteFile(path, nil, 0o644), os.Chtimes(path, time.Time{}, time.Unix(0, 0)))
}

func (d dir) lastBeat() int64 {
	info, err := os.Stat(d.path(aliveFile))
	if err == nil {
		return info.ModTime().UnixNano()
	}
	if errors.Is(err, fs.ErrNotExist) {
		_ = d.createAliveFile() // failing that, the worker is replaced, and its successor's start says why
	}
	return 0
}

func (d dir) writePID(pid int) error {
	return os.WriteFile(d.path(pidFile), fmt.Appendln(nil, pid), 0o644)
}

// keepRecords writes again whichever has gone of the pid and the launch file, which a later supervisor reads.
// The contract is nil if it is not known.
func (d dir) keepRecords(pid int, job Job, contract []byte) error {
	var failures []error
	if isGone(d.path(pidFile)) {
		failures = append(failures, d.writePID(pid))
	}
	if contract != nil && isGone(d.launchFile(job)) {
		failures = append(failures, os.WriteFile(d.launchFile(job), contract, 0o600))
	}
	return errors.Join(failures...)
}

func isGone(path string) bool {
	_, err := os.Lstat(path)
	return errors.Is(err, fs.ErrNotExist)
}

// readPID returns 0 if there is no usable record.
func (d dir) readPID(log *slog.Logger) int {
	text, err := os.ReadFile(d.path(pidFile))
	if errors.Is(err, fs.ErrNotExist) {
		return 0
	}
	digits, whole := strings.CutSuffix(string(text), "\n")
	pid, err := strconv.Atoi(digits)
	if err != nil || !whole || pid <= 1 {
		log.Warn("ignoring a damaged file", "file", d.path(pidFile))
		return 0
	}
	return pid
}

// link makes name lead to target, unless it does.
func (d dir) link(name, target string) error {
	link := d.path(name)
	if current, _ := os.Readlink(link); current == target {
		return nil
	}
	return errors.Join(os.RemoveAll(link), os.Symlink(target, link))
}
