package checkpoint

import (
	"encoding/json"
	"slices"
	"time"
)

const (
	// holdFactor keeps a bolt that holds tuples at work for most of the time, though it takes none while a barrier waits.
	holdFactor = 4
	// A run that neither commits nor lasts for steadyRun has failed quickly. After the first such run in a row the next
	// starts at once, and after each further one the pause doubles.
	steadyRun                   = 10 * time.Second
	shortestPause, longestPause = 50 * time.Millisecond, 5 * time.Second
)

// A Coordinator starts runs, and takes their checkpoints one at a time. Its times are offsets from any fixed moment.
type Coordinator struct {
	interval time.Duration
	workers  []Worker
	linked   map[Worker]bool
	onTrial  bool

	stage stage
	run   run
	// failures counts the claims and runs in a row that have failed quickly. No claim is made before resumeAt.
	failures int
	resumeAt time.Duration

	committed        ID
	took             time.Duration
	requests, served int64
	rollbacks        int64
	cause            string
	// causeIsLink says that a broken link ended the last run, which a task's failure may yet explain.
	causeIsLink bool
}

// A run is what the coordinator forgets at a rollback.
type run struct {
	number       int64
	ready, ended map[Worker]bool
	startedAt    time.Duration
	// dueAt is the end of the interval.
	dueAt time.Duration
	// changed and wanted are about the time since the last checkpoint was opened.
	changed, wanted bool
	open            *attempt
	isFinished      bool
}

// An attempt is an open checkpoint.
type attempt struct {
	id       ID
	openedAt time.Duration
	parts    map[Worker]json.RawMessage
	hold     time.Duration
	// serves is the number of requests that came before it, and isLast says that every task had ended by then.
	serves      int64
	isLast      bool
	isRecording bool
}

// NewCoordinator makes one that lets interval pass between a commit and the next checkpoint.
func NewCoordinator(interval time.Duration) *Coordinator {
	return &Coordinator{interval: interval, linked: map[Worker]bool{}}
}

// Step takes an event, and returns what to do about it.
func (c *Coordinator) Step(now time.Duration, e Event) []Action {
	actions := c.take(now, e)
	for next := c.advance(now); len(next) > 0; next = c.advance(now) {
		actions = append(actions, next...)
	}
	return actions
}

// Deadline says when the coordinator must get [Woken], unless another event comes first.
func (c *Coordinator) Deadline() (at time.Duration, ok bool) {
	switch {
	case c.mayClaim():
		return c.resumeAt, true
	case c.mayOpen() && c.run.changed:
		return c.run.dueAt, true
	}
	return 0, false
}

func (c *Coordinator) take(now time.Duration, e Event) []Action {
	switch e := e.(type) {
	case Assigned:
		return c.assign(now, e.Workers)
	case LinkUp:
		if slices.Contains(c.workers, e.Worker) {
			c.linked[e.Worker] = true
		}
	case LinkDown:
		if c.linked[e.Worker] {
			delete(c.linked, e.Worker)
			return c.endRun(now, "lost the link to "+string(e.Worker))
		}
	case Received:
		if c.linked[e.From] && e.Message.Run == c.run.number {
			return c.receive(now, e.From, e.Message)
		}
	case Trial:
		c.onTrial = e.IsOn
	case Claimed:
		return c.prepare(e)
	case ClaimFailed:
		c.stage = stopped
		c.backOff(now)
	case Recorded:
		if c.isOpen(e.Checkpoint) {
			return c.commit(now, e.Payload)
		}
	case RecordFailed:
		if c.isOpen(e.Checkpoint) {
			return c.endRun(now, e.Cause)
		}
	case Requested:
		c.requests++
	case Aborted:
		c.failures = 0
		return c.endRun(now, e.Cause)
	}
	return nil
}

// advance takes the next step of the protocol, if its time has come.
func (c *Coordinator) advance(now time.Duration) []Action {
	switch {
	case c.mayClaim() && now >= c.resumeAt:
		c.stage = claiming
		return []Action{Claim{}}
	case c.stage == restoring && len(c.run.ready) == len(c.workers):
		c.stage = running
		c.run.startedAt, c.run.dueAt = now, now+c.interval
		return c.tellAll(Message{Kind: Start})
	case c.mayOpen() && c.isDue(now):
		return c.openCheckpoint(now)
	case c.mayRecord():
		return c.record()
	}
	return nil
}

func (c *Coordinator) allLinked() bool { return len(c.workers) > 0 && len(c.linked) == len(c.workers) }

func (c *Coordinator) mayClaim() bool { return c.stage == stopped && c.allLinked() }

func (c *Coordinator) mayOpen() bool { return c.stage == running && c.run.open == nil && !c.onTrial }

func (c *Coordinator) isDue(now time.Duration) bool {
	return c.run.wanted || c.requests > c.served || c.run.changed && now >= c.run.dueAt
}

func (c *Coordinator) mayRecord() bool {
	open := c.run.open
	return open != nil && !open.isRecording && len(open.parts) == len(c.workers) && !c.onTrial
}

func (c *Coordinator) isOpen(id ID) bool { return c.run.open != nil && c.run.open.id == id }

func (c *Coordinator) assign(now time.Duration, workers []Worker) []Action {
	workers = slices.Sorted(slices.Values(workers))
	if slices.Equal(workers, c.workers) {
		return nil
	}
	actions := c.endRun(now, "the topology's workers changed")
	for _, w := range c.workers {
		if !slices.Contains(workers, w) {
			delete(c.linked, w)
		}
	}
	// Whatever made the runs fail may have gone with the old workers.
	c.workers, c.failures, c.resumeAt = workers, 0, now
	return actions
}

func (c *Coordinator) prepare(claimed Claimed) []Action {
	if claimed.Committed != c.committed {
		c.committed, c.took = claimed.Committed, 0
	}
	if !c.allLinked() {
		c.stage = stopped
		return nil
	}
	c.stage = restoring
	c.run = run{number: claimed.Run, ready: map[Worker]bool{}, ended: map[Worker]bool{}}
	return c.tellAll(Message{Kind: Prepare, Checkpoint: claimed.Committed, Payload: claimed.Payload})
}

func (c *Coordinator) receive(now time.Duration, from Worker, m Message) []Action {
	if c.stage < restoring {
		if m.Kind == Lost && c.causeIsLink {
			c.cause, c.causeIsLink = m.Cause, false
		}
		return nil
	}
	switch m.Kind {
	case Ready:
		c.run.ready[from] = true
	case Changed:
		c.run.changed = true
	case Wanted:
		c.run.wanted = true
	case Ended:
		c.run.ended[from], c.run.wanted = true, true
	case Part:
		if c.isOpen(m.Checkpoint) {
			c.run.open.parts[from] = m.Payload
			c.run.open.hold = max(c.run.open.hold, m.Hold)
		}
	case Lost, Cut:
		actions := c.endRun(now, m.Cause)
		c.causeIsLink = m.Kind == Cut
		return actions
	}
	return nil
}

func (c *Coordinator) openCheckpoint(now time.Duration) []Action {
	id := ID{Run: c.run.number, Number: c.committed.Number + 1}
	c.run.changed, c.run.wanted = false, false
	c.run.open = &attempt{
		id: id, openedAt: now, parts: map[Worker]json.RawMessage{},
		serves: c.requests, isLast: len(c.run.ended) == len(c.workers),
	}
	return c.tellAll(Message{Kind: Barrier, Checkpoint: id})
}

func (c *Coordinator) record() []Action {
	open := c.run.open
	open.isRecording = true
	parts := make([]json.RawMessage, len(c.workers))
	for i, w := range c.workers {
		parts[i] = open.parts[w]
	}
	return []Action{Record{Checkpoint: open.id, Parts: parts}}
}

func (c *Coordinator) commit(now time.Duration, payload json.RawMessage) []Action {
	done := c.run.open
	c.committed, c.took, c.served, c.failures = done.id, now-done.openedAt, done.serves, 0
	c.run.open, c.run.isFinished = nil, done.isLast
	c.run.dueAt = now + max(c.interval, holdFactor*done.hold)
	return c.tellAll(Message{Kind: Commit, Checkpoint: done.id, Payload: payload})
}

// endRun does nothing between runs.
func (c *Coordinator) endRun(now time.Duration, cause string) []Action {
	if c.stage < restoring {
		return nil
	}
	if c.stage == running && now-c.run.startedAt >= steadyRun {
		c.failures = 0
	}
	c.backOff(now)
	c.stage, c.run = stopped, run{number: c.run.number}
	c.rollbacks++
	c.cause, c.causeIsLink = cause, false
	return append(c.tellAll(Message{Kind: Stop}), Abandon{Cause: cause})
}

func (c *Coordinator) backOff(now time.Duration) {
	c.resumeAt = now
	if c.failures > 0 {
		const mostDoublings = 16 // far past longestPause, and far short of an overflow
		c.resumeAt += min(shortestPause<<min(c.failures-1, mostDoublings), longestPause)
	}
	c.failures++
}

func (c *Coordinator) tellAll(m Message) []Action {
	m.Run = c.run.number
	actions := make([]Action, 0, len(c.workers)+1)
	for _, w := range c.workers {
		if c.linked[w] {
			actions = append(actions, Send{To: w, Message: m})
		}
	}
	return actions
}
