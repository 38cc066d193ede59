package process

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

func allPIDs() ([]int, error) {
	entries, err := os.ReadDir("/proc")
	var pids []int
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			pids = append(pids, pid)
		}
	}
	return pids, err
}

func statusOf(pid int) (status, error) {
	line, err := readProc(pid, "stat")
	if err != nil {
		return status{}, err
	}
	// Fields are counted from after the command's name, which may hold anything.
	const stateField, threadsField, startField = 0, 17, 19
	fields := strings.Fields(string(line[bytes.LastIndexByte(line, ')')+1:]))
	if len(fields) <= startField {
		return status{}, fmt.Errorf("the status of process %d is cut short: %q", pid, line)
	}
	started, err := strconv.ParseUint(fields[startField], 10, 64)
	// The main thread can be a zombie while the others still hold the process's sockets.
	dead := fields[stateField] == "X" || fields[stateField] == "Z" && fields[threadsField] == "1"
	return status{started, dead}, err
}

func argumentsOf(pid int) []string   { return readStrings(pid, "cmdline") }
func environmentOf(pid int) []string { return readStrings(pid, "environ") }

func readStrings(pid int, name string) []string {
	data, _ := readProc(pid, name) // it has gone, or is another user's
	return strings.Split(strings.TrimSuffix(string(data), "\x00"), "\x00")
}

func readProc(pid int, name string) ([]byte, error) {
	return os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, name))
}

// awaitExit sleeps in Go's poller while runs holds. It returns early if the kernel has no pidfd, or when ctx ends.
func awaitExit(ctx context.Context, pid int, runs func() bool) {
	fd, err := unix.PidfdOpen(pid, unix.PIDFD_NONBLOCK)
	if err != nil {
		return
	}
	pidfd := os.NewFile(uintptr(fd), "pidfd")
	defer pidfd.Close()
	defer context.AfterFunc(ctx, func() { _ = pidfd.Close() })()
	if poller, err := pidfd.SyscallConn(); err == nil {
		_ = poller.Read(func(uintptr) bool { return !runs() })
	}
}

// Memory returns the leader's resident bytes, apart from those of mapped files, or 0 if it has gone.
func (s Session) Memory() int64 {
	line, _ := readProc(s.PID, "statm")
	var size, resident, shared int64
	_, _ = fmt.Sscan(string(line), &size, &resident, &shared)
	return (resident - shared) * int64(os.Getpagesize())
}
