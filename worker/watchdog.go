package worker

import (
	"context"
	"fmt"
	"runtime/pprof"
	"strings"
	"time"

	"github.com/galestream/gale/internal/config"
)

// A suspect is what the watchdog remembers of a task.
type suspect struct {
	// cleared is when it last had a reason not to be stuck.
	cleared time.Duration
	blocked time.Duration
}

// watchCalls reports, once each, the calls that outlast the message timeout, until ctx ends.
func (e *engine) watchCalls(ctx context.Context) {
	limit, isSet := config.StuckAfter.Lookup(e.conf)
	if !isSet {
		limit = config.MessageTimeout.Get(e.conf)
	}
	suspects := make([]suspect, len(e.tasks))
	for sleep(ctx, min(max(limit/8, 10*time.Millisecond), 2*time.Second)) {
		var dump strings.Builder // one for all, since it stops the world
		for i, t := range e.tasks {
			lasted := t.longestCall(&suspects[i])
			if lasted < limit {
				t.stuck.Store(0)
			} else if t.stuck.Swap(int64(lasted)) == 0 {
				if dump.Len() == 0 {
					_ = pprof.Lookup("goroutine").WriteTo(&dump, 1) // it is in memory
				}
				t.report(fmt.Errorf("task %d has been stuck in one call for %v:\n\n%s", t.id, lasted.Round(100*time.Millisecond), stacksOf(t.id, dump.String())))
			}
		}
	}
}

// longestCall returns how long the task has been in one call. Waiting for credit is another task's fault.
func (t *task) longestCall(s *suspect) time.Duration {
	now := t.layout.Now()
	_, inCode := t.inCode.Read(now)
	blocked, _ := t.outbox.Blocked.Read(now)
	oldest := now
	for i := range t.callStarts {
		if start := time.Duration(t.callStarts[i].Load()); start != 0 {
			oldest = min(oldest, start)
		}
	}
	if oldest == now { // no concurrent call is under way
		if oldest = 0; t.clear(moved) || !inCode {
			s.cleared = now
		}
	}
	if blocked != s.blocked || s.cleared == 0 {
		s.cleared, s.blocked = now, blocked
	}
	return now - max(oldest, s.cleared)
}

// stacksOf picks a task's goroutines out of a goroutine profile's text.
func stacksOf(task int, dump string) string {
	var stacks strings.Builder
	for group := range strings.SplitSeq(dump, "\n\n") {
		_, frames, found := strings.Cut(group, fmt.Sprintf(", %q:\"%d\"}\n", taskLabel, task))
		if !found {
			continue
		}
		for line := range strings.Lines(frames) {
			if columns := strings.Fields(line); len(columns) >= 4 { // #, the address, the function and its place
				function, _, _ := strings.Cut(columns[2], "+0x")
				fmt.Fprintf(&stacks, "%s\n\t%s\n", function, strings.Join(columns[3:], " "))
			}
		}
		stacks.WriteString("\n")
	}
	return strings.TrimSpace(stacks.String())
}
