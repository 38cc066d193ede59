package lifecycle

import (
	"time"

	"github.com/galestream/gale/nimbus/internal/scheduler"
)

// Timeouts say how long a worker's heartbeat may stay unchanged.
type Timeouts struct {
	// Launch applies until the first heartbeat, and Task after it.
	Launch, Task time.Duration
	// Orphan cuts either short while the worker's supervisor is gone too.
	Orphan time.Duration
}

// A Sighting is what is known of an assigned worker at one moment.
type Sighting struct {
	Worker scheduler.WorkerKey
	// WriteID is that of its heartbeat, or 0 if it has none.
	WriteID int64
	// StatedAge is how old the heartbeat is by its own time, which is another machine's.
	StatedAge     time.Duration
	HasSupervisor bool
}

// A Monitor judges workers by whether their heartbeats change, never by the time that they state.
// A worker's silence counts from when this monitor first saw it, so a new leader gives each its full time.
type Monitor struct {
	Timeouts Timeouts
	heard    map[scheduler.WorkerKey]heard
}

type heard struct {
	writeID int64
	at      time.Duration
	// inheritedAge is the stated age of a heartbeat that was there at the first sighting, and otherwise 0.
	inheritedAge time.Duration
}

// Dead takes a sighting of every assigned worker, at a time from a [Clock], and returns those to be replaced.
func (m *Monitor) Dead(now time.Duration, sightings []Sighting) map[scheduler.WorkerKey]bool {
	dead := map[scheduler.WorkerKey]bool{}
	latest := make(map[scheduler.WorkerKey]heard, len(sightings))
	for _, s := range sightings {
		last, known := m.heard[s.Worker]
		switch {
		case !known:
			last = heard{writeID: s.WriteID, at: now, inheritedAge: max(0, s.StatedAge)}
		case s.WriteID != 0 && s.WriteID != last.writeID:
			last = heard{writeID: s.WriteID, at: now}
		}
		latest[s.Worker] = last
		limit := m.Timeouts.Task
		if last.writeID == 0 {
			limit = m.Timeouts.Launch
		}
		if !s.HasSupervisor {
			limit = min(limit, m.Timeouts.Orphan)
		}
		if now-last.at >= limit {
			dead[s.Worker] = true
		}
	}
	m.heard = latest
	return dead
}

// Overdue returns the workers of the latest sightings that have been silent for longer than patience. Until it has seen
// a heartbeat change it believes the stated age, since a wrong clock then only hides figures until the next.
func (m *Monitor) Overdue(now, patience time.Duration) map[scheduler.WorkerKey]bool {
	overdue := map[scheduler.WorkerKey]bool{}
	for worker, last := range m.heard {
		if last.writeID != 0 && now-last.at+last.inheritedAge > patience {
			overdue[worker] = true
		}
	}
	return overdue
}

// A Clock counts the time in which nimbus could have heard heartbeats. It stops soon after the last proof that
// ZooKeeper answers, so that a frozen ZooKeeper, or a frozen nimbus, is not taken for silent workers.
type Clock struct {
	// Step is how often to bring proof.
	Step    time.Duration
	proved  time.Time
	counted time.Duration
}

// NewClock returns a clock that reads 0 at now, with a step well below every timeout.
func NewClock(timeouts Timeouts, now time.Time) Clock {
	const stepsPerTimeout, longestStep, shortestStep = 8, 500 * time.Millisecond, 10 * time.Millisecond
	step := min(timeouts.Launch, timeouts.Task, timeouts.Orphan) / stepsPerTimeout
	return Clock{Step: max(shortestStep, min(step, longestStep)), proved: now}
}

// Read returns the time counted until now.
func (c *Clock) Read(now time.Time) time.Duration {
	return c.counted + min(now.Sub(c.proved), 2*c.Step)
}

// Prove notes that ZooKeeper answered at now.
func (c *Clock) Prove(now time.Time) {
	c.counted, c.proved = c.Read(now), now
}

// NextProof is when to bring proof again.
func (c *Clock) NextProof() time.Time { return c.proved.Add(c.Step) }
