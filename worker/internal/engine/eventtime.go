package engine

import (
	"time"

	"github.com/galestream/gale/internal/flow"
	"github.com/galestream/gale/internal/keyed"
)

// This file moves a checkpointed bolt through time: its watermarks, its timers, and the end of its input.

// endOfTime is the watermark of a bolt whose senders have all ended. It is neither sent on nor stored.
var endOfTime = flow.NewWatermark(time.Date(9999, 12, 31, 23, 59, 59, 0, time.UTC), false)

// maxHeldMarks limits a [markQueue]. Beyond it, the last watermark is put off to a later one.
const maxHeldMarks = 1024

// A markQueue holds watermarks back until the batches that came before them have been dealt with.
type markQueue []heldMark

type heldMark struct {
	after     int64
	watermark flow.Watermark
}

func (q *markQueue) add(after int64, w flow.Watermark) {
	if last := len(*q) - 1; last >= 0 && ((*q)[last].after == after || len(*q) == maxHeldMarks) {
		*q = (*q)[:last]
	}
	*q = append(*q, heldMark{after, w})
}

// release removes the watermarks that follow only batches up to a serial, and returns the last of them.
func (q *markQueue) release(through int64) (w flow.Watermark, ok bool) {
	for len(*q) > 0 && (*q)[0].after <= through {
		w, ok = (*q)[0].watermark, true
		*q = (*q)[1:]
	}
	return w, ok
}

// sendWatermarks sends on what no undone tuple and no retry holds back.
func (f *checkpointedFeed) sendWatermarks() {
	if len(f.outgoing) == 0 {
		return
	}
	if w, ok := f.outgoing.release(min(f.progress.Done, f.retries.clearThrough())); ok {
		f.flow.Output.Announce(flow.Event{Kind: flow.KindWatermark, Watermark: w})
	}
}

// eventTimeStep returns the next timer that the watermark has reached, then the watermark itself, and then nil.
func (f *checkpointedFeed) eventTimeStep() (*step, error) {
	if len(f.incoming) > 0 {
		if w, ok := f.incoming.release(f.retries.clearThrough()); ok {
			f.heard = w
		}
	}
	if f.endedSenders == f.component.Senders && len(f.retries.all) == 0 && f.heard == f.told && f.told != endOfTime {
		if f.chain != nil {
			if err := f.chain.BeforeEnd(); err != nil {
				return nil, err
			}
		}
		f.heard = endOfTime
	}
	reached := flow.Watermark{Micros: max(f.heard.Micros, f.eventTime)}
	if reached.Micros > 0 {
		clock := keyed.ByEventTime
		if f.heard == endOfTime {
			clock = keyed.ByEnd
		}
		if st, err := f.timerStep(clock, reached.Time()); st != nil || err != nil {
			return st, err
		}
	}
	if f.heard != f.told {
		return f.watermarkStep(f.heard), nil
	}
	return nil, nil
}

func (f *checkpointedFeed) advanced(own flow.Watermark) {
	if f.mustRetell {
		f.mustRetell = false
		return
	}
	f.told = f.advancing.watermark
	if f.told != endOfTime {
		f.eventTime = max(f.eventTime, f.told.Micros)
		f.outgoing.add(f.progress.Taken, own)
	}
}

// timerStep returns the first timer that is due by a time, or nil.
func (f *checkpointedFeed) timerStep(clock keyed.Clock, upTo time.Time) (*step, error) {
	for f.hasState {
		firing, ok, err := f.state.PopTimer(clock, upTo)
		if !ok || err != nil {
			return nil, err
		}
		timer := flow.Timer{Firing: flow.Firing(firing), IsByClock: clock == keyed.ByClock, IsByEnd: clock == keyed.ByEnd}
		if !f.mayMeetPoison() && !f.debug {
			timer.Source = f.timersAfter(clock, upTo)
		}
		tuples := f.input.OpenTimer(timer, f.layout.Now())
		if !f.setAsideIfPoison(&tuples[0]) {
			f.takeInHand(tuples)
			return f.handOver(1), nil
		}
		f.state.GiveUp(firing, clock)
		f.input.SetAside(tuples)
	}
	return nil, nil
}

// timersInRow is the most timers that a bolt takes in one call, as if they were a batch.
const timersInRow = 256

// timersAfter returns a [flow.Timer.Source]. The state's errors are final, so it leaves them to the feed's next look.
func (f *checkpointedFeed) timersAfter(clock keyed.Clock, upTo time.Time) func(*flow.Firing) bool {
	taken := 1
	return func(firing *flow.Firing) bool {
		if taken == timersInRow || f.interrupted.Load() {
			return false
		}
		taken++
		ok, _ := f.state.PopTimerInto((*keyed.Firing)(firing), clock, upTo)
		return ok
	}
}

// takeEnd counts a sender that has ended, and takes the watermark that follows from that. A task whose senders have all
// ended is not idle: its last timers have yet to ring, and other inputs must not make their results late downstream.
func (f *checkpointedFeed) takeEnd(w flow.Watermark) {
	f.endedSenders++
	if f.endedSenders == f.component.Senders {
		w.Idle = false
	}
	f.incoming.add(f.progress.Taken, w)
}

// sendEnd passes on the end of the input, once the bolt has dealt with the end of time, and a sink has delivered.
func (f *checkpointedFeed) sendEnd() {
	if f.told == endOfTime && !f.hasEnded && f.progress.Done == f.progress.Taken && len(f.retries.all) == 0 && !f.load.HasRows {
		f.hasEnded = true
		f.flow.Output.Announce(flow.Event{Kind: flow.KindEnd})
		f.run.noteEnded()
	}
}
