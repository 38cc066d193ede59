package engine

import (
	"context"
	"fmt"
	"runtime/pprof"
	"strings"
	"sync"
	"time"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/stats"
	"github.com/galestream/gale/internal/wait"
)

// A callWatch is what the watchdog remembers of a task between two looks.
type callWatch struct {
	// lastProgress is the last look at which the task was not in a call, had returned from one, or had waited for credit.
	lastProgress time.Duration
	// blocked is the total time that it had waited for credit by the last look.
	blocked time.Duration
}

// WatchCalls reports, once each, the calls that outlast gale.task.stuck.secs, until ctx ends.
func (e *Engine) WatchCalls(ctx context.Context) {
	limit, isSet := config.StuckAfter.Lookup(e.setup.Config)
	if !isSet {
		limit = config.MessageTimeout.Get(e.setup.Config)
	}
	watches := make([]callWatch, len(e.tasks))
	for wait.For(ctx, min(max(limit/8, 10*time.Millisecond), 2*time.Second)) == nil {
		dump := sync.OnceValue(dumpGoroutines) // one for all the tasks, since it stops the world
		for i, t := range e.tasks {
			lasted := t.longestCall(&watches[i])
			if lasted < limit {
				t.stuck.Store(0)
				continue
			}
			wasStuck := t.stuck.Swap(int64(lasted)) != 0
			if !wasStuck {
				t.report(fmt.Errorf("task %d has been %s for %v:\n\n%s", t.id, stats.StuckInOneCall, lasted.Round(100*time.Millisecond), stacksOf(t.id, dump())))
			}
		}
	}
}

// longestCall returns how long the task has been in one call. Waiting for credit is another task's fault, and does not count.
func (t *task) longestCall(w *callWatch) time.Duration {
	now := t.layout.Now()
	blocked, _ := t.flow.Output.Blocked.Read(now)
	if blocked != w.blocked || w.lastProgress == 0 {
		w.lastProgress, w.blocked = now, blocked
	}
	if started := t.oldestConcurrentCall(); started != 0 {
		return now - max(started, w.lastProgress)
	}
	_, isBusy := t.busy.Read(now)
	if t.takeSign(hasReturned) || !isBusy {
		w.lastProgress = now
	}
	return now - w.lastProgress
}

// oldestConcurrentCall returns when that call began, or 0 if there is none.
func (t *task) oldestConcurrentCall() (oldest time.Duration) {
	for i := range t.callStarts {
		started := time.Duration(t.callStarts[i].Load())
		if started != 0 && (oldest == 0 || started < oldest) {
			oldest = started
		}
	}
	return oldest
}

func dumpGoroutines() string {
	var dump strings.Builder
	_ = pprof.Lookup("goroutine").WriteTo(&dump, 1) // it is in memory
	return dump.String()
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
