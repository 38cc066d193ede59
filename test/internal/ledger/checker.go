package ledger

import (
	"fmt"
	"slices"
	"time"
)

// A Checker accounts for each message, from a ledger's records in order. The zero Checker is ready.
type Checker struct {
	// messages is by number.
	messages []message
	// open has the attempts without an outcome, and which of their parts have arrived.
	open map[int64]*[Parts]bool
	// floor is the lowest number that is not acked, and stored the highest position so far.
	floor, stored int
	edition       int
	ackTimes      []int64
	failures      []Record
	totals        Totals
	breach        error
}

type message struct {
	arrivals           [Parts]int
	emitted            bool
	replayed, firstAck int64
}

// Totals count messages. The last three count broken promises.
type Totals struct {
	// Acked counts each message once, and Replayed each further emit.
	Acked, Replayed int
	// Duplicates are the times that a whole message has reached the sink again.
	Duplicates int
	// Lost messages were passed by the durable position without having reached the sink.
	Lost int
	// FalseAcks came before all the parts of their attempt had reached the sink.
	FalseAcks int
	// StrayOutcomes are acks and failures of an attempt that had one already, or was never made.
	StrayOutcomes int
}

// Add returns the sums of t and other.
func (t Totals) Add(other Totals) Totals {
	return Totals{
		t.Acked + other.Acked, t.Replayed + other.Replayed, t.Duplicates + other.Duplicates,
		t.Lost + other.Lost, t.FalseAcks + other.FalseAcks, t.StrayOutcomes + other.StrayOutcomes,
	}
}

// Observe takes the next records, and returns the first breach in any so far.
func (c *Checker) Observe(records ...Record) error {
	for _, r := range records {
		switch r.Event {
		case Opened:
			c.edition = int(r.Number)
		case Emitted:
			c.emit(r)
		case Arrived:
			c.arrive(r)
		case Acked:
			c.ack(r)
		case Failed, TimedOut:
			c.close(r)
			c.failures = append(c.failures, r)
		case Stored:
			c.store(int(r.Number))
		case Committed:
			c.commit(r)
		case Restored:
			if int(r.Number) < c.stored {
				c.accuse("the spout went back to message %d, though a checkpoint at %d was committed", r.Number, c.stored)
			}
			c.commit(r)
		default:
			c.accuse("the ledger is damaged: %+v", r)
		}
	}
	return c.breach
}

func (c *Checker) accuse(format string, args ...any) {
	if c.breach == nil {
		c.breach = fmt.Errorf(format, args...)
	}
}

func (c *Checker) message(number int) *message {
	for len(c.messages) <= number {
		c.messages = append(c.messages, message{})
	}
	return &c.messages[number]
}

func (m *message) deliveries() int { return slices.Min(m.arrivals[:]) }

func (c *Checker) emit(r Record) {
	m := c.message(int(r.Number))
	if m.emitted {
		m.replayed = r.UnixNano
		c.totals.Replayed++
	}
	m.emitted = true
	if c.open == nil {
		c.open = map[int64]*[Parts]bool{}
	}
	c.open[r.Attempt] = new([Parts]bool)
}

func (c *Checker) arrive(r Record) {
	m := c.message(int(r.Number))
	before := m.deliveries()
	m.arrivals[r.Part]++
	if before > 0 {
		c.totals.Duplicates += m.deliveries() - before
	}
	if arrived := c.open[r.Attempt]; arrived != nil {
		arrived[r.Part] = true
	}
}

// close ends an attempt, and returns which of its parts had arrived, or nil if it was not open.
func (c *Checker) close(r Record) *[Parts]bool {
	arrived := c.open[r.Attempt]
	if arrived == nil {
		c.totals.StrayOutcomes++
		c.accuse("message %d got an outcome that no emit was waiting for", r.Number)
	}
	delete(c.open, r.Attempt)
	return arrived
}

func (c *Checker) ack(r Record) {
	if arrived := c.close(r); arrived != nil && slices.Contains(arrived[:], false) {
		c.totals.FalseAcks++
		c.accuse("message %d was acked without reaching the sink", r.Number)
	}
	c.ackTimes = append(c.ackTimes, r.UnixNano)
	if m := c.message(int(r.Number)); m.firstAck == 0 {
		m.firstAck = r.UnixNano
		c.totals.Acked++
	}
	for c.floor < len(c.messages) && c.messages[c.floor].firstAck != 0 {
		c.floor++
	}
}

func (c *Checker) store(position int) {
	for ; c.stored < position; c.stored++ {
		if c.message(c.stored).deliveries() == 0 {
			c.totals.Lost++
			c.accuse("message %d was lost: the spout has passed it, and it never reached the sink", c.stored)
		}
	}
}

// commit acks what a checkpoint covers. The attempt of such a spout's message is its number.
func (c *Checker) commit(r Record) {
	c.store(int(r.Number))
	for ; c.floor < int(r.Number); c.floor++ {
		delete(c.open, int64(c.floor))
		c.message(c.floor).firstAck = r.UnixNano
		c.ackTimes = append(c.ackTimes, r.UnixNano)
		c.totals.Acked++
	}
}

// Position is the highest that has been stored or committed.
func (c *Checker) Position() int { return c.stored }

// Emitted is the number of messages that have been emitted.
func (c *Checker) Emitted() int { return len(c.messages) }

// Totals returns the counts so far.
func (c *Checker) Totals() Totals { return c.totals }

// Edition is that of the spout which opened last.
func (c *Checker) Edition() int { return c.edition }

// CheckAcked fails unless every message below number has been acked.
func (c *Checker) CheckAcked(number int) error {
	if c.floor < number {
		return fmt.Errorf("message %d has not been acked", c.floor)
	}
	return nil
}

// CheckArrived fails unless every message below number has reached the sink.
func (c *Checker) CheckArrived(number int) error {
	for n := c.floor; n < number; n++ {
		if n >= len(c.messages) || c.messages[n].deliveries() == 0 {
			return fmt.Errorf("message %d has not reached the sink", n)
		}
	}
	return nil
}

// Sample is how many new messages it takes to be sure that some cross every worker.
const Sample = 20

// A Mark is a moment in a ledger.
type Mark struct {
	at                          time.Time
	floor, next, acks, failures int
	totals                      Totals
}

// Next is the first message that had not been emitted.
func (m Mark) Next() int { return m.next }

// Mark returns the present moment, for a checker that has observed all there is.
func (c *Checker) Mark(now time.Time) Mark {
	return Mark{now, c.floor, len(c.messages), len(c.ackTimes), len(c.failures), c.totals}
}

// Widen returns mark as if all that has been emitted since had been in flight then. It is for a blow that takes a while
// to land.
func (c *Checker) Widen(mark Mark) Mark {
	mark.next = len(c.messages)
	return mark
}

// A Span is what happened since a [Mark].
type Span struct {
	// Recovery lasts until the ack of all that was in flight, of the next [Sample] messages, and of all that was
	// replayed. It counts only what has been acked: see [Checker.CheckAcked].
	Recovery time.Duration
	// Pause is the longest time without an ack.
	Pause                time.Duration
	Replayed, Duplicates int
	// Failures are the records of Failed and TimedOut.
	Failures []Record
}

// Since describes the time from mark to the last record.
func (c *Checker) Since(mark Mark) Span {
	span := Span{
		Replayed: c.totals.Replayed - mark.totals.Replayed, Duplicates: c.totals.Duplicates - mark.totals.Duplicates,
		Failures: slices.Clone(c.failures[mark.failures:]),
	}
	start := mark.at.UnixNano()
	for number := mark.floor; number < len(c.messages); number++ {
		if m := c.messages[number]; number < mark.next+Sample || m.replayed >= start {
			span.Recovery = max(span.Recovery, time.Duration(m.firstAck-start))
		}
	}
	last := start
	for _, at := range c.ackTimes[mark.acks:] {
		span.Pause, last = max(span.Pause, time.Duration(at-last)), max(last, at)
	}
	return span
}
