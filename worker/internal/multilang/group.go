package multilang

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// guardScript kills its process group when its input ends, as that does however this process dies.
const guardScript = `trap '' HUP INT TERM; read -r _; kill -s KILL 0`

// A group is a child with all that it starts: a process group, led by a guard. The guard is reaped last, so the
// group's id can never come to mean another.
type group struct {
	guard, child  *exec.Cmd
	stdin, stderr *os.File
	stdout        *timedPipe
	exited        chan struct{}
}

func startGroup(command Command) (*group, error) {
	g := &group{guard: exec.Command("/bin/sh", "-c", guardScript, "gale-guard"), exited: make(chan struct{})}
	g.guard.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	// The command keeps the pipe open until it is waited for.
	if _, err := g.guard.StdinPipe(); err != nil {
		return nil, err
	}
	if err := g.guard.Start(); err != nil {
		return nil, err
	}

	line := command.line()
	g.child = exec.Command(line[0], line[1:]...)
	g.child.Dir, g.child.Env = command.Dir, command.Env
	g.child.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: g.guard.Process.Pid}
	childIn, stdin, inErr := os.Pipe()
	stdout, childOut, outErr := os.Pipe()
	stderr, childErr, errErr := os.Pipe()
	defer closeAll(childIn, childOut, childErr)
	g.stdin, g.stdout, g.stderr = stdin, &timedPipe{file: stdout}, stderr
	g.child.Stdin, g.child.Stdout, g.child.Stderr = childIn, childOut, childErr
	err := errors.Join(inErr, outErr, errErr)
	if err == nil {
		err = g.child.Start()
	}
	if err != nil {
		g.release()
		return nil, err
	}
	go g.reap()
	return g, nil
}

func (g *group) reap() {
	defer close(g.exited)
	_ = g.child.Wait() // see describeExit
	g.signal(syscall.SIGKILL)
	// A descendant that has left the group may hold the pipes open.
	g.stdout.cutOff(LastWords)
	_ = g.stderr.SetReadDeadline(time.Now().Add(LastWords))
}

func (g *group) signal(signal syscall.Signal) {
	_ = syscall.Kill(-g.guard.Process.Pid, signal) // it fails only if all are dead
}

// await reports whether the child exits within patience.
func (g *group) await(patience time.Duration) bool {
	select {
	case <-g.exited:
	case <-time.After(patience):
	}
	select {
	case <-g.exited:
		return true
	default:
		return false
	}
}

func (g *group) describeExit() string {
	if status, ok := g.child.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return "was killed by " + unix.SignalName(status.Signal())
	}
	return fmt.Sprintf("exited with status %d", g.child.ProcessState.ExitCode())
}

func (g *group) stop(patience time.Duration) {
	if patience > 0 {
		g.signal(syscall.SIGTERM)
		closeAll(g.stdin)
		g.await(patience)
	}
	g.signal(syscall.SIGKILL)
	_ = g.child.Process.Kill() // in case it has left the group
	closeAll(g.stdin)
	<-g.exited
}

func (g *group) release() {
	g.signal(syscall.SIGKILL)
	_ = g.guard.Wait() // it was killed
	closeAll(g.stdin, g.stdout.file, g.stderr)
}

func closeAll(pipes ...*os.File) {
	for _, pipe := range pipes {
		_ = pipe.Close() // a pipe has nothing to flush
	}
}

// A timedPipe reads within a deadline, which it sets only when it really has to read.
type timedPipe struct {
	file *os.File
	// allowed, unless 0, is the time that starts with the next read.
	allowed time.Duration

	mu sync.Mutex
	// end is the last deadline, once there is one.
	end time.Time
}

func (p *timedPipe) allow(d time.Duration) { p.allowed = d }

func (p *timedPipe) cutOff(patience time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if end := time.Now().Add(patience); p.end.IsZero() || end.Before(p.end) {
		p.end = end
		_ = p.file.SetReadDeadline(end) // the pipe may be closed
	}
}

// ErrClosed says that a child's output has ended.
var ErrClosed = errors.New("closed its stdout")

func (p *timedPipe) Read(into []byte) (int, error) {
	p.mu.Lock()
	if p.allowed > 0 && p.end.IsZero() {
		_ = p.file.SetReadDeadline(time.Now().Add(p.allowed)) // the read fails alike
	}
	p.allowed = 0
	p.mu.Unlock()
	n, err := p.file.Read(into)
	if err != nil {
		p.mu.Lock()
		defer p.mu.Unlock()
		if errors.Is(err, io.EOF) || !p.end.IsZero() {
			err = ErrClosed
		}
	}
	return n, err
}
