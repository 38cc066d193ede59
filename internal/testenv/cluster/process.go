package cluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/galestream/gale/internal/launch"
	"github.com/galestream/gale/internal/testenv"
)

// A Process is a live process that was started with a path in some folder. Workers are found this way because they
// outlive their supervisors, and because a test should not take a daemon's word for what runs.
type Process struct {
	PID  int
	Args []string
}

// Processes lists those that have an argument inside dir, which must be the caller's own temporary folder.
func Processes(dir string) ([]Process, error) {
	entries, err := os.ReadDir("/proc")
	if err != nil {
		return nil, err
	}
	var found []Process
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		// That of a process which has ended is missing or empty.
		commandLine, _ := os.ReadFile("/proc/" + entry.Name() + "/cmdline")
		args := strings.Split(strings.TrimSuffix(string(commandLine), "\x00"), "\x00")
		if slices.ContainsFunc(args, func(arg string) bool { return strings.HasPrefix(arg, dir+"/") }) {
			found = append(found, Process{PID: pid, Args: args})
		}
	}
	return found, nil
}

// KillAll kills the [Processes] of dir, and waits until they are gone.
func KillAll(dir string) error {
	ctx, cancel := context.WithTimeout(context.Background(), testenv.Patience)
	defer cancel()
	var left []Process
	var listErr error
	err := testenv.Poll(ctx, func() bool {
		left, listErr = Processes(dir)
		for _, process := range left {
			_ = process.Signal(syscall.SIGKILL) // it may have ended by itself
		}
		return len(left) == 0
	})
	if err != nil {
		err = fmt.Errorf("processes survived SIGKILL: %v", left)
	}
	return errors.Join(err, listErr)
}

// Signal sends a signal to the process.
func (p Process) Signal(signal syscall.Signal) error { return syscall.Kill(p.PID, signal) }

// A Worker is a worker process, and what its supervisor told it.
type Worker struct {
	Process
	launch.Worker
}

// Workers lists the workers among the [Processes] of dir.
func Workers(dir string) ([]Worker, error) {
	processes, err := Processes(dir)
	var workers []Worker
	for _, process := range processes {
		if len(process.Args) == 3 && process.Args[1] == launch.WorkerFlag {
			// A worker whose file is gone still counts, though nothing more is known of it.
			told, _ := launch.ReadWorker(process.Args[2])
			workers = append(workers, Worker{process, told})
		}
	}
	return workers, err
}
