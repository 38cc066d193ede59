package worker

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/wait"
)

const (
	// logParts is the number of files, the current one included, that share a worker's cap.
	logParts     = 5
	maxPartBytes = 100 << 20
	// The size is looked at more often the faster the log grows.
	quickestLogCheck, slowestLogCheck = 5 * time.Millisecond, 500 * time.Millisecond
)

// A logFile is what standard output and error are redirected to. The worker rotates it, since it may have no supervisor.
type logFile struct {
	path      string
	partBytes int64
	parts     int
}

func newLogFile(path string, node config.Config) logFile {
	limit := int64(min(config.WorkerLogsMB.Get(node), config.AllLogsMB.Get(node)) * (1 << 20))
	part := max(1, min(limit/logParts, maxPartBytes))
	return logFile{path, part, int(min(max(limit/part, logParts), 1000))}
}

// keep rotates the log until ctx ends. A failure, such as a full disk, costs only lines.
func (l logFile) keep(ctx context.Context) {
	var lastSize int64
	pause := slowestLogCheck
	for {
		var file unix.Stat_t
		if unix.Fstat(unix.Stderr, &file) != nil {
			return
		}
		pause = min(2*pause, slowestLogCheck)
		if file.Size-lastSize > l.partBytes/16 {
			pause = quickestLogCheck
		}
		lastSize = file.Size
		if isDeleted := file.Nlink == 0; isDeleted || file.Size >= l.partBytes {
			lastSize = 0
			if l.rotate() != nil {
				_ = unix.Ftruncate(unix.Stderr, 0)
			}
		}
		if wait.For(ctx, pause) != nil {
			return
		}
	}
}

func (l logFile) part(age int) string {
	if age == 0 {
		return l.path
	}
	return fmt.Sprintf("%s.%d", l.path, age)
}

func (l logFile) rotate() error {
	for age := l.parts - 1; age > 0; age-- {
		_ = os.Rename(l.part(age-1), l.part(age)) // there may be none that old
	}
	fresh, err := os.OpenFile(l.path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o640)
	if err != nil {
		return err
	}
	defer fresh.Close()
	if err := errors.Join(unix.Dup2(int(fresh.Fd()), unix.Stdout), unix.Dup2(int(fresh.Fd()), unix.Stderr)); err != nil {
		return err
	}
	l.trim(l.part(1))
	return nil
}

// trim keeps only the end of a part that a flood has taken far past its size.
func (l logFile) trim(path string) {
	whole, err := os.Open(path)
	if err != nil {
		return
	}
	defer whole.Close()
	size, _ := whole.Seek(0, io.SeekEnd)
	if size <= l.partBytes*5/4 || os.Remove(path) != nil {
		return
	}
	if end, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o640); err == nil {
		_, _ = io.Copy(end, io.NewSectionReader(whole, size-l.partBytes, l.partBytes))
		_ = end.Close()
	}
}
