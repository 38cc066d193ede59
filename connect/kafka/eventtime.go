package kafka

import (
	"fmt"
	"time"
)

// maxSurveyGap is the longest time between two surveys in which Kafka is taken to have been within reach.
const maxSurveyGap = 4 * roundInterval

// eventTime is what a [feed] knows of event time, apart from each partition's clock.
//
// Its rule is that a record is late only if one that is more than OutOfOrder newer had been written before it. So a
// clock takes a record's time only when that record is known to have been written before all that the clock's
// partition has yet to give: it is earlier in that partition, or it was read before the broker showed that the
// partition held nothing more.
type eventTime struct {
	// read is the newest time in this task's records, and heard the newest that any task has told of.
	read, heard time.Time
	// unlisted is the clock of the partitions that the last survey did not list, since they did not exist yet.
	unlisted time.Time
	// listed says that a survey has found every topic.
	listed bool

	// The rest is for IdleTimeout. quiet is how long the surveys have shown the task's partitions to be drained, and
	// still how much of that has passed since any task read a newer time.
	quiet, still time.Duration
	// drainedAt is when a survey last showed that, unless a record has come since. newestThen was the newest time.
	drainedAt, newestThen time.Time
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

func (c *SpoutConfig) timeOf(r Record) (t time.Time, err error) {
	defer recoverAs(&err)
	return c.EventTime(r), nil
}

// stamp gives a record that has just been fetched its event time, if that can be known before it is emitted.
func (f *feed) stamp(p *partition, a *arrival) {
	f.time.quiet, f.time.still, f.time.drainedAt = 0, 0, time.Time{}
	if f.settings.EventTime == nil {
		return
	}
	t, err := f.settings.timeOf(a.Record)
	if err != nil {
		a.untimed = true
		return
	}
	f.count(p, a, t)
}

// stampTaken is for a stream, which tells a record's event time only once that has been emitted.
func (f *feed) stampTaken(a *arrival, t time.Time) {
	f.mu.Lock()
	defer f.mu.Unlock()
	p := f.partitions[a.slot]
	f.count(p, a, t)
	p.clock = later(p.clock, a.counts)
}

// count gives a record its event time, and decides what that counts as.
func (f *feed) count(p *partition, a *arrival, t time.Time) {
	a.Time = t
	a.early = t.After(a.fetched.Add(f.settings.OutOfOrder))
	switch {
	case !a.early:
		a.counts = t
	case a.isLast:
		// Its producer's clock is wrong, so all that it shows is that the partition has reached the present.
		a.counts = a.fetched.Add(-f.settings.OutOfOrder)
	}
	f.time.read = later(f.time.read, a.counts)
	if f.time.listed && a.Offset < p.log.written {
		f.time.unlisted = later(f.time.unlisted, a.counts)
	}
}

// newestRead returns the newest event time in this task's records.
func (f *feed) newestRead() time.Time {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.time.read
}

// hear takes what another task's [feed.newestRead] has returned.
func (f *feed) hear(newest time.Time) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.time.heard = later(f.time.heard, newest)
}

// advanceTime moves the clocks of the partitions that a survey has shown to hold nothing more. newest must have been
// known before the survey began.
func (f *feed) advanceTime(found survey, newest, now time.Time) {
	t := &f.time
	allListed := true
	for _, topic := range f.settings.Topics {
		allListed = allListed && len(found.topics[topic].leaders) > 0
	}
	if allListed {
		t.listed = true
		t.unlisted = later(t.unlisted, newest)
	}

	allDrained := allListed
	for _, p := range f.partitions {
		_, answered := found.logs[p.id]
		drained := answered && p.drained() || p.gone && len(p.queue) == 0
		if drained && f.settings.IdleTimeout >= 0 {
			p.clock = later(p.clock, newest)
		}
		allDrained = allDrained && drained
	}
	t.countQuiet(allDrained, newest, now)
}

// countQuiet starts afresh after an outage, so that producers have all of IdleTimeout to deliver what they kept.
func (t *eventTime) countQuiet(drained bool, newest, now time.Time) {
	gap := now.Sub(t.drainedAt)
	switch {
	case !drained || gap > maxSurveyGap:
		t.quiet, t.still = 0, 0
	case newest.After(t.newestThen):
		t.quiet, t.still = t.quiet+gap, 0
	default:
		t.quiet, t.still = t.quiet+gap, t.still+gap
	}
	t.drainedAt, t.newestThen = time.Time{}, newest
	if drained {
		t.drainedAt = now
	}
}

// slowest returns the partition with the earliest clock, or nil if the task has none.
func (f *feed) slowest() (slowest *partition) {
	for _, p := range f.partitions {
		matters := !p.gone || len(p.queue) > 0
		if matters && (slowest == nil || p.clock.Before(slowest.clock)) {
			slowest = p
		}
	}
	return slowest
}

// watermark is as in [topology.WatermarkSpout], for the records that have not been taken.
func (f *feed) watermark() (watermark time.Time, idle bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.time.listed {
		return time.Time{}, false
	}
	timeout, slowest := f.settings.IdleTimeout, f.slowest()
	if timeout < 0 && slowest == nil {
		return time.Time{}, true
	}
	clock := f.time.unlisted
	if slowest != nil && (timeout < 0 || slowest.clock.Before(clock)) {
		clock = slowest.clock
	}
	idle = timeout > 0 && f.time.quiet >= timeout
	if clock.IsZero() {
		return time.Time{}, idle
	}
	if idle {
		clock = clock.Add(max(0, f.time.still-timeout))
	}
	return clock.Add(-f.settings.OutOfOrder), idle
}

// holdup completes "the watermark waits for".
func (f *feed) holdup() string {
	f.mu.Lock()
	defer f.mu.Unlock()
	p := f.slowest()
	switch {
	case f.surveyErr != nil:
		return fmt.Sprint("Kafka: ", f.surveyErr)
	case !f.time.listed:
		return "Kafka to answer"
	case p == nil:
	case !p.started():
		return fmt.Sprintf("a position to read %s from", p.id)
	case p.outOfRange || !p.behind() && !p.inPresentLog():
		return fmt.Sprintf("the leader of %s, to tell whether its log has been cut", p.id)
	case p.behind():
		return fmt.Sprintf("%s, which is still to be read from offset %d", p.id, p.untaken().at.offset)
	case !p.drained():
		return fmt.Sprintf("a producer's open transaction at offset %d of %s", p.next.offset, p.id)
	case f.settings.IdleTimeout < 0:
		return fmt.Sprintf("a newer record in %s, since IdleTimeout is negative", p.id)
	}
	return "a newer record, as this task has read all that there is. To let the clock move it, set IdleTimeout"
}
