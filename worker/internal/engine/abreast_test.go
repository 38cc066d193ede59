package engine

import (
	"testing"
	"time"

	"github.com/galestream/gale/internal/flow"
)

// A race is two senders whose batches each cover a step of event time. The first sends twice as fast, unless it is paused.
type race struct {
	leads      leads
	now        time.Duration
	watermarks [2]int64
	isPaused   [2]bool
	pauses     int
}

func (r *race) run(millis int, step time.Duration, senders ...int) (greatestLead int) {
	for range millis {
		r.now += time.Millisecond
		for _, sender := range senders {
			if r.isPaused[sender] {
				continue
			}
			r.watermarks[sender] += step.Microseconds()
			if r.leads.take(sender, 512, flow.Watermark{Micros: r.watermarks[sender]}) {
				r.isPaused[sender] = true
				r.pauses++
			}
		}
		r.leads.floor = min(r.watermarks[0], r.watermarks[1])
		r.leads.release(r.now, func(sender int) { r.isPaused[sender] = false })
		greatestLead = max(greatestLead, int((r.watermarks[0]-r.leads.floor)/step.Microseconds())*512)
	}
	return greatestLead
}

func TestSendersWithABacklogAreKeptAbreastUntilTheSlowerStalls(t *testing.T) {
	var r race
	r.run(1000, time.Second, 0, 0, 1)
	before := r.watermarks[1]
	if lead := r.run(1000, time.Second, 0, 0, 1); lead > 3*leadTuples {
		t.Errorf("the faster is up to %d tuples ahead", lead)
	}
	if moved := r.watermarks[1] - before; moved != 1000*time.Second.Microseconds() {
		t.Errorf("the slower has been held up: it has moved by %d µs", moved)
	}

	r.run(int(2*racePeriod.Milliseconds()), time.Second, 0)
	r.pauses = 0
	r.run(1000, time.Second, 0)
	if r.isPaused[0] || r.pauses > 0 {
		t.Errorf("the faster still waits for one that does not move, and was paused %d times", r.pauses)
	}
}

func TestSendersThatKeepUpWithTheClockAreNeverPaused(t *testing.T) {
	r := race{watermarks: [2]int64{time.Hour.Microseconds(), 1}}
	r.run(5000, time.Millisecond, 0, 1)
	if r.pauses > 0 {
		t.Errorf("%d pauses", r.pauses)
	}
}

func TestASenderThatKeepsUpWithTheClockIsNotPausedForAnothersBacklog(t *testing.T) {
	var l leads
	live, old := (365 * 24 * time.Hour).Microseconds(), int64(1)
	for now := time.Millisecond; now < time.Second; now += time.Millisecond {
		live += time.Millisecond.Microseconds()
		old += time.Second.Microseconds()
		l.floor = old
		l.release(now, func(int) {})
		if l.take(0, 512, flow.Watermark{Micros: live}) {
			t.Fatalf("it was paused after %v", now)
		}
	}
}
