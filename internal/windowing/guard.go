package windowing

import (
	"context"
	"fmt"
	"maps"
	"runtime/debug"
	"time"

	"github.com/galestream/gale/internal/keyed"
	"github.com/galestream/gale/internal/program"
)

// What a failed firing counts against its window, as a rollback does against a tuple. At giveUpScore it is given up.
const (
	// A failure in a run in which no window has fired may be an outage's.
	scoreOfLoneFailure = 1
	scoreOfOwnFault    = 4
	giveUpScore        = 10
)

// A task remembers a window for suspectTime after its last failure, and no more than maxSuspects windows.
const (
	suspectTime = 10 * time.Minute
	maxSuspects = 1024
)

// A Guard stands between one instance's windows and the user's function that fires them. A firing that fails ends the run,
// so it is tried again from the last checkpoint. One that keeps failing is given up, if the bolt has FailuresTo.
//
// Failing the tuple that caused the firing would not do: set aside as poison, it would be missing from its other windows too.
type Guard struct {
	shape    Shape
	task     *program.Task
	suspects suspects
	hasFired bool
}

// suspects are the windows whose firings have failed. They outlive runs.
type suspects map[suspect]score

// A suspect has an end only by event time. By the clock or by count, that could differ in a replay.
type suspect struct {
	key string
	end int64
}

type score struct {
	points   int
	failedAt time.Time
}

// NewGuard makes a guard for the task whose Prepare was given ctx.
func NewGuard(ctx context.Context, shape Shape) *Guard {
	task := program.TaskFrom(ctx)
	return &Guard{shape: shape, task: task, suspects: program.Lasting(task, func() suspects { return suspects{} })}
}

// Fire calls fire, and deals with its error or its panic. Ctx is that of the bolt's method. It returns nil unless the window
// is given up; the caller then sends that cause to [Guard.FailuresTo]. Either way the caller goes on as if it had fired.
func (g *Guard) Fire(ctx context.Context, key keyed.Key, w Window, fire func() error) (givenUp error) {
	err := catchPanic(fire)
	if err == nil {
		g.hasFired = true
		return nil
	}
	advice := ""
	if ctx.Err() == nil && g.blame(key, w, err) {
		if g.FailuresTo() != "" {
			return err
		}
		advice = " It keeps failing: mend the bolt, or give it FailuresTo."
	}
	g.task.Surroundings().LoseRun(fmt.Errorf("%s failed to fire.%s The cause: %w", g.describe(w), advice, err))
	return nil
}

// FailuresTo returns the bolt's stream for what it gives up, or "".
func (g *Guard) FailuresTo() string {
	s := g.task.Surroundings()
	return s.Layout.ComponentOf(s.ID).Declared.FailuresTo
}

// blame counts a failure against a window, and reports whether it is time to give that up.
func (g *Guard) blame(key keyed.Key, w Window, err error) bool {
	if program.IsPermanent(err) {
		return true
	}
	maps.DeleteFunc(g.suspects, func(_ suspect, s score) bool { return time.Since(s.failedAt) > suspectTime })
	if len(g.suspects) == maxSuspects {
		clear(g.suspects)
	}
	who := suspect{key: string(key.Bytes())}
	if g.shape.ByEventTime {
		who.end = w.End
	}
	points := scoreOfLoneFailure
	if g.hasFired {
		points = scoreOfOwnFault
	}
	points += g.suspects[who].points
	g.suspects[who] = score{points, time.Now()}
	return points >= giveUpScore
}

func (g *Guard) describe(w Window) string {
	if g.shape.Kind == Counted {
		return "a window by count"
	}
	start, end := g.shape.Times(w)
	return fmt.Sprintf("the window from %s to %s", start.Format(time.RFC3339Nano), end.Format(time.RFC3339Nano))
}

func catchPanic(call func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n\n%s", cause, debug.Stack())
		}
	}()
	return call()
}
