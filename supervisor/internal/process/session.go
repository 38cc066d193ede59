// Package process starts, finds and stops programs that outlive their parent.
//
// Each runs as the leader of a session, which also holds whatever it starts. A pid alone is never trusted, since pids
// are reused: a leader is known by its pid and the time at which it started.
package process

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/galestream/gale/internal/wait"
)

const (
	// pollInterval is for systems that cannot announce the exit of any process.
	pollInterval = 50 * time.Millisecond
	// slowestSweep paces the wait for a process that SIGKILL cannot end yet, such as one stuck on a disk.
	slowestSweep = time.Second
)

// A Session is a leader, which may have died, and its descendants.
type Session struct {
	// PID is the leader's, and the id of the session.
	PID     int
	started uint64
}

// status is what the system says of one process.
type status struct {
	started uint64
	// dead is set once it has let go of everything but its pid.
	dead bool
}

// Start runs cmd, whose standard streams must be files or nil, in a new session.
func Start(cmd *exec.Cmd) (Session, error) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		return Session{}, err
	}
	pid := cmd.Process.Pid
	leader, err := statusOf(pid)
	if err != nil {
		return Session{}, errors.Join(fmt.Errorf("cannot follow the new process: %w", err), cmd.Process.Kill(), cmd.Wait())
	}
	// Cmd.Wait cannot be cancelled, and would be of no use to a later parent.
	return Session{pid, leader.started}, cmd.Process.Release()
}

// A Leader is a running process that leads a session.
type Leader struct {
	Session
	Arguments []string
}

// Leaders lists the machine's session leaders, oldest first.
func Leaders() ([]Leader, error) {
	pids, err := allPIDs()
	var leaders []Leader
	for _, pid := range pids {
		if sessionOf(pid) != pid {
			continue
		}
		if leader, err := statusOf(pid); err == nil && !leader.dead {
			leaders = append(leaders, Leader{Session{pid, leader.started}, argumentsOf(pid)})
		}
	}
	slices.SortFunc(leaders, func(a, b Leader) int { return cmp.Compare(a.started, b.started) })
	return leaders, err
}

// Marked returns the session that pid leads or led, if one of its members has inherited the environment entry mark.
func Marked(pid int, mark string) (Session, bool) {
	leader, _ := statusOf(pid) // zero if it is gone
	session := Session{pid, leader.started}
	members, _ := session.members()
	return session, slices.ContainsFunc(members, func(member int) bool { return slices.Contains(environmentOf(member), mark) })
}

// Signal signals the leader, if it is still running.
func (s Session) Signal(signal syscall.Signal) {
	signalIf(s.PID, signal, s.leaderRuns)
}

// signalIf checks the process after taking a handle on it, which on Linux cannot come to mean another.
func signalIf(pid int, signal syscall.Signal, isMeant func() bool) {
	handle, err := os.FindProcess(pid)
	if err != nil {
		return
	}
	if isMeant() {
		_ = handle.Signal(signal) // whoever needs the process gone waits for that
	}
	_ = handle.Release()
}

// An Exit is how a leader ended. Only its parent gets to know.
type Exit struct {
	Known  bool
	Status syscall.WaitStatus
}

// Failed reports whether the leader is known not to have exited with status 0.
func (e Exit) Failed() bool { return e.Known && e.Status.ExitStatus() != 0 }

// IsThatOfAGoCrash reports whether the leader ended as Go's runtime ends a program: with status 2, or under
// GOTRACEBACK=crash by SIGABRT.
func (e Exit) IsThatOfAGoCrash() bool {
	return e.Known && (e.Status.ExitStatus() == 2 || e.Status.Signaled() && e.Status.Signal() == syscall.SIGABRT)
}

// String completes "the process".
func (e Exit) String() string {
	switch {
	case !e.Known:
		return "exited"
	case e.Status.Signaled():
		return "was killed by " + unix.SignalName(e.Status.Signal())
	}
	return fmt.Sprintf("exited with status %d", e.Status.ExitStatus())
}

// Wait waits for the leader to exit, kills the rest of the session, and returns once all are dead.
// It fails only because ctx has ended.
func (s Session) Wait(ctx context.Context) (Exit, error) {
	awaitExit(ctx, s.PID, s.leaderRuns)
	for s.leaderRuns() {
		if err := wait.For(ctx, pollInterval); err != nil {
			return Exit{}, err
		}
	}
	for pause := time.Millisecond; !s.sweep(); pause = min(2*pause, slowestSweep) {
		if err := wait.For(ctx, pause); err != nil {
			return Exit{}, err
		}
	}
	// Reaping comes last, because until then nobody else can be given the pid.
	var exit Exit
	if leader, err := statusOf(s.PID); err == nil && leader.started == s.started {
		reaped, _ := syscall.Wait4(s.PID, &exit.Status, syscall.WNOHANG, nil)
		exit.Known = reaped == s.PID
	}
	return exit, nil
}

// leaderRuns errs on the side of life: a failure to look, for want of descriptors say, confirms no death.
func (s Session) leaderRuns() bool {
	leader, err := statusOf(s.PID)
	if err != nil {
		return sessionOf(s.PID) == s.PID
	}
	return leader.started == s.started && !leader.dead
}

// sweep kills the members, and reports whether there were none.
func (s Session) sweep() bool {
	members, err := s.members()
	for _, pid := range members {
		signalIf(pid, syscall.SIGKILL, func() bool { return sessionOf(pid) == s.PID })
	}
	return err == nil && len(members) == 0
}

func (s Session) members() ([]int, error) {
	if leader, err := statusOf(s.PID); err == nil && leader.started != s.started {
		return nil, nil // a pid is reused only after its session has emptied
	}
	pids, err := allPIDs()
	return slices.DeleteFunc(pids, func(pid int) bool {
		if sessionOf(pid) != s.PID {
			return true
		}
		member, err := statusOf(pid)
		return err == nil && member.dead
	}), err
}

// sessionOf returns -1 if there is no such process.
func sessionOf(pid int) int {
	session, err := unix.Getsid(pid)
	if err != nil {
		return -1
	}
	return session
}
