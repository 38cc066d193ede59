// Package multilang runs one child process, and speaks Storm's multilang protocol with it. It knows nothing of
// tasks or trees; package engine does.
package multilang

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// startTimeout is the least that a child may be silent for until its first sync. It may have a model to load.
	startTimeout = 2 * time.Minute
	// LastWords is how long a child that is ending has to finish what it is saying.
	LastWords = 500 * time.Millisecond
	// maxUnreadBytes of input may wait for a child that goes on emitting.
	maxUnreadBytes = 256 << 20
)

// A Command says how to run a child.
type Command struct {
	Args, Env []string
	// Dir is absolute.
	Dir string
	// Timeout is the longest that the child may take over its next message.
	Timeout time.Duration
	Log     *slog.Logger
	// Report publishes an error that does not end the child.
	Report func(error)
}

// program looks along the child's own PATH, which package exec would not.
func (c Command) program() string {
	var path string
	for _, variable := range c.Env {
		if value, isPath := strings.CutPrefix(variable, "PATH="); isPath && !strings.Contains(c.Args[0], "/") {
			path = value
		}
	}
	for _, dir := range filepath.SplitList(path) {
		if !filepath.IsAbs(dir) {
			dir = filepath.Join(c.Dir, dir)
		}
		if found, err := exec.LookPath(filepath.Join(dir, c.Args[0])); err == nil {
			return found
		}
	}
	return c.Args[0]
}

// A Child is a running process. One goroutine at a time may receive from it; all else is safe for concurrent use.
type Child struct {
	Command
	group  *group
	pidDir string
	frames frameReader
	stderr tail
	// synced says that the child has got through its start.
	synced        bool
	reportedStray bool

	mu sync.Mutex
	// unsent is written by its own goroutine, so that reading never waits for writing.
	unsent []byte
	queued chan struct{}

	goroutines sync.WaitGroup
	stopOnce   sync.Once
	// askedToStop says that Gale has signalled the child, so that its complaints about that are no errors.
	askedToStop atomic.Bool
}

// Start runs a child and shakes hands with it.
func Start(ctx context.Context, command Command, setup Setup) (*Child, error) {
	pidDir, err := os.MkdirTemp("", "gale-pids-")
	if err != nil {
		return nil, err
	}
	g, err := startGroup(command)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("running %q in %s: %w", command.Args, command.Dir, err), os.Remove(pidDir))
	}
	c := &Child{Command: command, group: g, pidDir: pidDir, queued: make(chan struct{}, 1)}
	c.Log = c.Log.With("pid", g.child.Process.Pid)
	c.frames = frameReader{lines: bufio.NewReaderSize(g.stdout, 64<<10), stray: c.stray}
	c.goroutines.Go(c.write)
	c.goroutines.Go(func() { c.stderr.follow(g.stderr, c.Log) })
	defer context.AfterFunc(ctx, func() { c.Hurry(0) })()
	if err := c.shakeHands(setup); err != nil {
		return nil, c.Fail(fmt.Errorf("%w before it answered the handshake", err))
	}
	return c, nil
}

func (c *Child) shakeHands(setup Setup) error {
	greeting, err := setup.encode(c.pidDir)
	if err != nil {
		return err
	}
	c.Send(greeting)
	// Some libraries let the component log before they answer.
	for m := new(Message); ; {
		if err := c.Receive(m); err != nil || m.Command == pid {
			return err
		} else if m.Command != Metrics {
			return fmt.Errorf("sent %s", m.Command)
		}
	}
}

// Send queues a copy of whole messages, and never blocks.
func (c *Child) Send(messages []byte) {
	c.mu.Lock()
	c.unsent = append(c.unsent, messages...)
	c.mu.Unlock()
	select {
	case c.queued <- struct{}{}:
	default:
	}
}

// Answer tells the child which tasks its emit went to.
func (c *Child) Answer(tasks []int) error {
	c.mu.Lock()
	unread := len(c.unsent)
	c.mu.Unlock()
	if unread > maxUnreadBytes {
		return fmt.Errorf("left %d MiB of its input unread (an emit gets an answer unless need_task_ids is false)", maxUnreadBytes>>20)
	}
	answer := append(make([]byte, 0, 64), '[')
	for _, task := range tasks {
		answer = append(strconv.AppendInt(answer, int64(task), 10), ',')
	}
	c.Send(append(closeList(answer, ']'), terminator...))
	return nil
}

// write leaves a broken pipe for the receiver to explain, as an exit or as silence.
func (c *Child) write() {
	for spare := []byte(nil); ; {
		select {
		case <-c.queued:
		case <-c.group.exited:
			return
		}
		c.mu.Lock()
		spare, c.unsent = c.unsent, spare[:0]
		c.mu.Unlock()
		if _, err := c.group.stdin.Write(spare); err != nil {
			return
		}
		if cap(spare) > MaxSpareBytes {
			spare = nil
		}
	}
}

// Receive waits for the next message that is not a log or an error, both of which it passes on itself.
// The child's silence counts only meanwhile. An error completes "the child", and is for [Child.Fail].
func (c *Child) Receive(m *Message) error {
	for {
		timeout := c.Timeout
		if !c.synced {
			timeout = max(timeout, startTimeout)
		}
		c.group.stdout.allow(timeout)
		text, err := c.frames.next()
		if errors.Is(err, os.ErrDeadlineExceeded) {
			return SilenceError(timeout)
		} else if err != nil {
			return err
		}
		if err := m.decode(text); err != nil {
			return err
		}
		switch m.Command {
		case logCommand:
			c.Log.Log(context.Background(), m.level, m.text)
		case errorCommand:
			c.passOnError(m.text)
		default:
			c.synced = c.synced || m.Command == Sync
			return nil
		}
	}
}

// passOnError reports a child's error message. One that follows Gale's own SIGTERM is only logged: some libraries send
// one for the signal itself, or for their closed input.
func (c *Child) passOnError(text string) {
	if c.askedToStop.Load() {
		c.Log.Info("the child's answer to being stopped", "text", text)
		return
	}
	c.Report(errors.New("Shell Process Exception: " + text))
}

// A SilenceError is how long a child said nothing for.
type SilenceError time.Duration

func (e SilenceError) Error() string {
	return fmt.Sprintf("was silent for %v (see topology.subprocess.timeout.secs)", time.Duration(e))
}

// stray reports only the first text, which leaves the task's few reports for its real errors.
func (c *Child) stray(text string) {
	for line := range strings.Lines(text) {
		c.Log.Warn("stray text on stdout", "text", shorten(strings.TrimRight(line, "\r\n"), maxLineBytes))
	}
	if !c.reportedStray && !c.askedToStop.Load() {
		c.reportedStray = true
		c.Report(fmt.Errorf("the child %q printed %.300q on stdout, which carries the multilang protocol; "+
			"the text was skipped, and any more is only logged. Print to stderr instead", c.Args, text))
	}
}

// Exited is closed once the child has ended, and all that it started has been killed.
func (c *Child) Exited() <-chan struct{} { return c.group.exited }

// Hurry ends every wait for a message, now and later, once patience has passed.
func (c *Child) Hurry(patience time.Duration) { c.group.stdout.cutOff(patience) }

// Fail stops a child that is of no more use, and explains why, with the end of its stderr. The cause comes from
// [Child.Receive] or is of that form.
func (c *Child) Fail(cause error) error {
	if errors.Is(cause, ErrClosed) {
		c.group.await(LastWords)
	}
	what := cause.Error()
	if c.group.await(0) {
		what = strings.Replace(what, ErrClosed.Error(), c.group.describeExit(), 1)
	}
	c.Stop(0)
	if stderr := c.stderr.String(); stderr != "" {
		what += "\n\nIts stderr ended with:\n" + stderr
	}
	return fmt.Errorf("the child %q %s", c.Args, what)
}

// Stop asks the child to end, and after patience kills it, with all that it started.
func (c *Child) Stop(patience time.Duration) {
	c.stopOnce.Do(func() {
		c.askedToStop.Store(patience > 0) // without patience it is killed, and its last words explain why
		c.group.stop(patience)
		c.goroutines.Wait()
		c.group.release()
		if err := os.RemoveAll(c.pidDir); err != nil {
			c.Log.Warn("cannot remove the child's pid folder", "error", err)
		}
	})
}
