package engine

import (
	"time"

	"github.com/galestream/gale/internal/flow"
)

// This file keeps a bolt's senders abreast in event time, while they work through a backlog. Nothing that a sender is ahead by
// can fire, so it only fills the state and the checkpoints. Pausing that sender gives its processor to the others.
//
// Senders that keep up with the clock are never paused, however far apart they are. pacing.go bounds their lead.

const (
	// leadTuples is how many tuples a task takes from a sender, before the others must have got as far as it was.
	leadTuples = 8 << 10
	// Event time is racing if it has moved raceFactor times as far as the clock, over racePeriod.
	raceFactor = 10
	racePeriod = 50 * time.Millisecond
)

// leads decides which of a task's senders are paused. Watermarks are [flow.Watermark.Micros].
type leads struct {
	senders map[int]*lead
	paused  []int
	// floor is the task's watermark. It was floorThen when the period began, at periodStart.
	floor, floorThen int64
	periodStart      time.Duration
	isRacing         bool
	// now is that of the latest release, which comes between any two batches.
	now time.Duration
}

// A lead counts the tuples of a sender since it had a watermark.
type lead struct {
	watermark int64
	since     time.Duration
	tuples    int
}

// take counts a sender's batch, and reports whether the sender is now to be paused.
func (l *leads) take(sender, tuples int, own flow.Watermark) (mustPause bool) {
	if l.senders == nil {
		l.senders = map[int]*lead{}
	}
	s := l.senders[sender]
	if s == nil {
		s = new(lead)
		l.senders[sender] = s
	}
	if s.watermark <= l.floor {
		*s = lead{watermark: own.Micros, since: l.now}
	}
	s.tuples += tuples
	if !l.isRacing || s.watermark <= l.floor || s.tuples < leadTuples {
		return false
	}
	if !races(own.Micros-s.watermark, l.now-s.since) {
		return false // live input, which others may be waiting for, must not stand still until a backlog has been read
	}
	l.paused = append(l.paused, sender)
	return true
}

// races reports whether event time that has moved that far in that long is racing.
func races(micros int64, elapsed time.Duration) bool {
	return micros > 0 && micros >= raceFactor*elapsed.Microseconds()
}

// release calls resume for the paused senders that the others have reached, or for all unless time is racing.
func (l *leads) release(now time.Duration, resume func(sender int)) {
	l.now = now
	if elapsed := now - l.periodStart; elapsed >= racePeriod {
		l.isRacing = l.floorThen > 0 && races(l.floor-l.floorThen, elapsed)
		l.floorThen, l.periodStart = l.floor, now
	}
	l.releaseIf(resume, func(s *lead) bool { return !l.isRacing || s.watermark <= l.floor })
}

func (l *leads) releaseIf(resume func(sender int), isFree func(*lead) bool) {
	kept := l.paused[:0]
	for _, sender := range l.paused {
		if isFree(l.senders[sender]) {
			resume(sender)
		} else {
			kept = append(kept, sender)
		}
	}
	l.paused = kept
}

// noteLead is told of each batch from the input. No sender is paused for its lead while the task awaits a barrier from it.
func (f *checkpointedFeed) noteLead(batch flow.Event) {
	if !f.component.Timed || f.alignment.checkpoint != 0 {
		return
	}
	if f.leads.take(batch.From, batch.Tuples, f.input.WatermarkOf(batch.From)) {
		f.input.Pause(batch.From)
	}
}

func (f *checkpointedFeed) tendLeads() {
	if f.component.Timed {
		f.leads.release(f.layout.Now(), f.input.Resume)
	}
}

func (f *checkpointedFeed) releaseLeaders() {
	f.leads.releaseIf(f.input.Resume, func(*lead) bool { return true })
}
