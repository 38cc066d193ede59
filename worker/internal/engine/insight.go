package engine

import (
	"fmt"
	"time"

	"github.com/galestream/gale/internal/flow"
	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/secret"
	"github.com/galestream/gale/internal/stats"
)

// This file tells an operator of a task's state and event time, and of the tuple that it cannot get past.

// A blocker is such a tuple.
type blocker struct {
	stats.Blocker
	tuple string
}

func newBlocker(t *flow.Tuple, failures int, reason string) *blocker {
	saved := t.Save()
	source, stream := saved.Origin()
	return &blocker{
		Blocker: stats.Blocker{Source: source, Stream: stream, Failures: failures, Error: fmt.Sprintf("%.500s", secret.Scrub(reason))},
		tuple:   fmt.Sprintf("%.2000s", secret.Scrub(saved.Show())),
	}
}

// noteRetried makes r, which may be nil, the task's blocker.
func (t *task) noteRetried(r *retry) {
	if r == nil {
		t.retried.Store(nil)
		return
	}
	b := newBlocker(r.tuple, r.failures, r.reason)
	b.Poison = r.isPoison()
	t.retried.Store(b)
}

// noteBlamed is told of the tuple that is about to cost a rollback. It is forgotten at the next commit.
func (t *task) noteBlamed(tuple *flow.Tuple, reason string, isPoison bool) {
	b := newBlocker(tuple, 1, reason)
	b.Poison, b.RollsBack = isPoison, true
	if last := t.blamed.Load(); last != nil && last.tuple == b.tuple {
		b.Failures += last.Failures
	}
	t.blamed.Store(b)
}

// blocker returns nil unless a tuple has failed again and again.
func (t *task) blocker() *blocker {
	// Poison that has a way out is about to take it.
	hasWayOut := t.component.Declared.FailuresTo != ""
	if b := t.blamed.Load(); b != nil && (b.Poison && !hasWayOut || !b.Poison && b.Failures > 1) {
		return b
	}
	return t.retried.Load()
}

func (t *task) addInsight(figures *stats.Task) {
	if b := t.blocker(); b != nil {
		figures.Blocker = &b.Blocker
	}
	if t.component.Timed {
		figures.Watermark = t.watermarkFigures()
	}
	if !t.component.Spout {
		figures.HottestShare = t.flow.Input.HottestShare()
	}
	figures.Keys = t.keys()
}

func (t *task) watermarkFigures() *stats.Watermark {
	reached, _ := t.flow.Output.Reached()
	endedIn := t.pacing.endedIn.Load()
	hasEnded := endedIn != 0 && endedIn == int64(t.flow.Run())
	w := &stats.Watermark{Idle: reached.Idle || hasEnded, Holder: t.handle.WatermarkHolder()}
	// JSON has no form for a later time.
	if reached.Micros > 0 && reached.Micros < endOfTime.Micros {
		w.Time = reached.Time()
		w.LagMillis = max(0, time.Since(w.Time).Milliseconds())
	}
	return w
}

// keys returns the latest count of a bolt's keys, or nil, and has the task count them again.
func (t *task) keys() *stats.Keys {
	r := t.engine.run.Load()
	if r == nil || t.component.Spout || len(graph.WithoutSinkStates(t.component.Declared.States)) == 0 {
		return nil
	}
	keys, wantsAnother := r.State.Task(t.id).Keys()
	if wantsAnother {
		t.flow.Rouse()
	}
	return keys
}

// Values returns the users' data that the bolts' tasks can show, by id.
func (e *Engine) Values() map[int]stats.Values {
	all := map[int]stats.Values{}
	for _, t := range e.tasks {
		if t.component.Spout {
			continue
		}
		values := stats.Values{HotKeys: t.flow.Input.HotKeys()}
		if b := t.blocker(); b != nil {
			values.Blocker = b.tuple
		} else if row := t.refusedRow.Load(); row != nil {
			values.Blocker = *row
		}
		all[t.id] = values
	}
	return all
}
