package kafka

import (
	"slices"
	"time"
)

// recordOverhead is what a record in memory is reckoned to take beside its bytes.
const recordOverhead = 400

// An arrival is a record that a [feed] has fetched.
type arrival struct {
	Record
	// slot is the partition's place among those of the task, from 0. It never changes.
	slot int
	mark bookmark
	// bytes are counted in the task's memory from the fetch on. Whoever takes the record from the feed gives them back.
	bytes int64

	// With event time, fetched is when it came, and isLast says that its partition then had no later record.
	fetched time.Time
	isLast  bool
	// counts is the time that the record moves its partition's clock to, or zero.
	counts time.Time
	// early says that its event time was more than OutOfOrder in the future, and untimed that EventTime panicked.
	early, untimed bool
}

// A partition is one that a [feed] reads, or will once it is started.
type partition struct {
	id   partitionID
	slot int
	// log is what the last survey to reach its leader found.
	log logView
	// gone says that the topic was made anew without it.
	gone bool

	// stretch is nil until the partition is started. From then on, next is where fetching goes on.
	stretch *stretch
	next    position
	// end is the offset up to which it is known to have readable records.
	end int64
	// Fetching waits for a survey if next is outOfRange or the client has forgotten the topic. If it is paused, it
	// waits for the queue to shrink.
	outOfRange, forgotten, paused bool

	// beforeSurvey is the offset of next when the latest survey began, or when the stretch did if that was later.
	beforeSurvey int64
	// lastSeen is its place after the last survey that left it with an empty queue, and answered the last [standstill]
	// that its leader has explained.
	lastSeen bookmark
	answered inquiry

	// queue has the records that are fetched and not yet taken.
	queue       []arrival
	queuedBytes int64

	// clock is the event time that it has reached: no record still to be taken is more than OutOfOrder older.
	clock time.Time
	// clockBeforePop is what the clock was when the latest record was taken.
	clockBeforePop time.Time
	// firstEnd is the offset after the last record that had been written when the partition was started.
	firstEnd int64
}

func (p *partition) started() bool { return p.stretch != nil }

// behind reports whether p is known to have records that can be taken now, or after a fetch.
func (p *partition) behind() bool {
	return len(p.queue) > 0 || p.started() && !p.gone && p.next.offset < p.end
}

// drained reports whether all that p held at the last survey has been taken, open transactions included.
func (p *partition) drained() bool {
	return p.started() && !p.outOfRange && len(p.queue) == 0 && p.next.offset >= p.log.written && p.inPresentLog()
}

// inPresentLog reports whether next is known to be a place in the log that the last survey found. If that has been cut,
// it can have unread records below next.
func (p *partition) inPresentLog() bool {
	sameLeader := p.next.epoch < 0 || p.next.epoch >= p.log.epoch
	confirmed := p.answered.from == bookmark{p.next, p.stretch} && p.answered.epoch == p.log.epoch
	return p.beforeSurvey <= p.log.written && (sameLeader || confirmed)
}

// untaken returns the place of the first record that has not been taken.
func (p *partition) untaken() bookmark {
	if len(p.queue) > 0 {
		return p.queue[0].mark
	}
	return bookmark{p.next, p.stretch}
}

// begin starts a stretch at from. The records already fetched are still given out, even if Kafka has lost them.
func (p *partition) begin(from position) {
	fresh := &stretch{from: from}
	if p.started() {
		p.stretch.next.Store(fresh)
	} else {
		p.firstEnd = p.log.written
	}
	p.stretch, p.next, p.beforeSurvey = fresh, from, from.offset
	p.end, p.outOfRange, p.forgotten = p.log.end, false, false
}

func (p *partition) push(a arrival) {
	p.queue = append(p.queue, a)
	p.queuedBytes += a.bytes
	p.windClock()
}

func (p *partition) pop() arrival {
	a := p.queue[0]
	p.queue[0] = arrival{}
	p.queue = p.queue[1:]
	p.queuedBytes -= a.bytes
	p.clockBeforePop = p.clock
	p.windClock()
	return a
}

// unpop takes the clock back too, since the record could be late for the time that those behind it have.
func (p *partition) unpop(a arrival) {
	p.queue = slices.Insert(p.queue, 0, a)
	p.queuedBytes += a.bytes
	p.clock = p.clockBeforePop
}

// windClock counts the record that is to be taken next, so that a partition that has jumped ahead waits for the others.
func (p *partition) windClock() {
	if len(p.queue) > 0 {
		p.clock = later(p.clock, p.queue[0].counts)
	}
}
