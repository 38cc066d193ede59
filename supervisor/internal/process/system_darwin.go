package process

import (
	"context"
	"encoding/binary"
	"strings"

	"golang.org/x/sys/unix"
)

// zombie is SZOMB.
const zombie = 5

func allPIDs() ([]int, error) {
	processes, err := unix.SysctlKinfoProcSlice("kern.proc.all")
	var pids []int
	for i := range processes {
		if pid := int(processes[i].Proc.P_pid); pid > 0 {
			pids = append(pids, pid)
		}
	}
	return pids, err
}

func statusOf(pid int) (status, error) {
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return status{}, err
	}
	return status{uint64(info.Proc.P_starttime.Nano()), info.Proc.P_stat == zombie}, nil
}

func argumentsOf(pid int) []string {
	arguments, _ := startupStrings(pid)
	return arguments
}

func environmentOf(pid int) []string {
	_, environment := startupStrings(pid)
	return environment
}

// startupStrings reads the number of arguments, the executable's path, padding, the arguments and the environment.
func startupStrings(pid int) (arguments, environment []string) {
	data, err := unix.SysctlRaw("kern.procargs2", pid)
	if err != nil || len(data) < 4 {
		return nil, nil
	}
	_, padded, _ := strings.Cut(string(data[4:]), "\x00")
	all := strings.Split(strings.TrimLeft(padded, "\x00"), "\x00")
	count := min(int(binary.NativeEndian.Uint32(data)), len(all))
	return all[:count], all[count:]
}

// awaitExit leaves the waiting to its caller's poll.
func awaitExit(context.Context, int, func() bool) {}

// Memory is 0, since it cannot be read without cgo.
func (Session) Memory() int64 { return 0 }
