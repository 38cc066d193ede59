// Package firstprocess does the duties of a container's process 1, which inherits every process whose parent has died.
//
// A daemon cannot do them itself: to wait for any child would take the exit statuses that it expects of its own.
// So process 1 runs the daemon as its child, and does nothing else.
package firstprocess

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"sync"
	"syscall"
)

// signalStatus is what a shell adds to the number of a fatal signal.
const signalStatus = 128

// IsThis reports whether this process is the first of its container.
func IsThis() bool { return os.Getpid() == 1 }

// Run runs this program again as a child, with the same arguments, and sends it SIGTERM when ctx ends. Once the child
// has exited, for whatever reason, Run calls tidy. It reaps orphans all along, and returns the child's status.
func Run(ctx context.Context, tidy func() error) (status int, _ error) {
	self, err := os.Executable()
	if err != nil {
		return 0, err
	}
	deaths := make(chan os.Signal, 1)
	signal.Notify(deaths, syscall.SIGCHLD)
	defer signal.Stop(deaths)
	child, err := os.StartProcess(self, os.Args, &os.ProcAttr{Files: []*os.File{os.Stdin, os.Stdout, os.Stderr}})
	if err != nil {
		return 0, fmt.Errorf("starting the daemon below process 1: %w", err)
	}
	forward := context.AfterFunc(ctx, func() { _ = child.Signal(syscall.SIGTERM) }) // it fails only for a child that has gone
	defer forward()

	childStatus, done := make(chan int, 1), make(chan struct{})
	var reaping sync.WaitGroup
	defer reaping.Wait()
	defer close(done)
	reaping.Go(func() { reap(child.Pid, childStatus, deaths, done) })

	status = <-childStatus
	return status, tidy()
}

// reap waits for each process that exits, so that none stays a zombie, until done is closed. When the process with the
// id child exits, it sends its status.
func reap(child int, childStatus chan<- int, deaths <-chan os.Signal, done <-chan struct{}) {
	for {
		var ended syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &ended, syscall.WNOHANG, nil)
		if pid == child {
			childStatus <- statusOf(ended)
			child = -2 // the id is free for another process, and Wait4 never returns this one
		}
		if pid > 0 || errors.Is(err, syscall.EINTR) {
			continue // one signal may stand for several deaths
		}
		select {
		case <-deaths:
		case <-done:
			return
		}
	}
}

func statusOf(ended syscall.WaitStatus) int {
	if ended.Signaled() {
		return signalStatus + int(ended.Signal())
	}
	return ended.ExitStatus()
}
