package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// A trap has the kernel stop a process within the very system call, by anyone, that changes a watched file. A checkpoint's
// steps take microseconds on a tmpfs, so a signal from the suite would come too late.
type trap struct {
	pid int
	// events is an inotify descriptor, whose signal for input is SIGSTOP, and goes to the process.
	events int
}

// setTrap watches files or folders for inotify events. The caller closes the trap.
func setTrap(pid int, mask uint32, paths ...string) (trap, error) {
	events, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	if err != nil {
		return trap{}, err
	}
	// O_ASYNC comes first, since setting it may name the caller as the owner.
	for _, setting := range [][2]int{{unix.F_SETFL, unix.O_NONBLOCK | unix.O_ASYNC}, {unix.F_SETOWN, pid}, {unix.F_SETSIG, int(unix.SIGSTOP)}} {
		_, settingErr := unix.FcntlInt(uintptr(events), setting[0], setting[1])
		err = errors.Join(err, settingErr)
	}
	for _, path := range paths {
		if err == nil {
			_, err = unix.InotifyAddWatch(events, path, mask)
		}
	}
	if err != nil {
		return trap{}, errors.Join(fmt.Errorf("watching %v: %w", paths, err), unix.Close(events))
	}
	return trap{pid, events}, nil
}

// close leaves the process as it is.
func (p trap) close() { _ = unix.Close(p.events) }

// hasSprung reports whether every thread of the process has stopped.
func (p trap) hasSprung() bool {
	threads, err := procfs.AllThreads(p.pid)
	return err == nil && !slices.ContainsFunc(threads, func(thread procfs.Proc) bool {
		status, err := thread.Stat()
		return err != nil || status.State != "T"
	})
}

// release lets the process run until the next event. Inotify would merge that with an equal one that is unread.
func (p trap) release() error {
	_, _ = unix.Read(p.events, make([]byte, 1<<16)) // there may be none
	return syscall.Kill(p.pid, syscall.SIGCONT)
}

// isWriting reports whether a process has a file open for writing, whose name matches a pattern.
func isWriting(pid int, pattern string) bool {
	links, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid)) // the pattern is well formed
	return slices.ContainsFunc(links, func(link string) bool {
		target, _ := os.Readlink(link)
		matches, _ := filepath.Match(pattern, filepath.Base(strings.TrimSuffix(target, " (deleted)")))
		info, err := os.Lstat(link) // the link's own mode is that of the descriptor
		return matches && err == nil && info.Mode()&0o200 != 0
	})
}

// freeze stops a process at each of the events on paths, until it is found at the wanted step. It leaves it stopped there.
func (t *trial) freeze(pid int, step string, isThere func() bool, mask uint32, paths ...string) {
	trap, err := setTrap(pid, mask, paths...)
	t.check(err)
	defer trap.close()
	t.await(step, func() error {
		if !trap.hasSprung() {
			return errors.New("nothing has stopped the process")
		}
		if isThere() {
			return nil
		}
		t.check(trap.release())
		return errors.New("the process was stopped at another step")
	})
}
