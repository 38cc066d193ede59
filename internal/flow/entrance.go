package flow

import (
	"math"
	"time"
)

const (
	// A task on a cycle is [Crowded] with more than a lapsPerHorizon-th of a horizon's work queued from inside it.
	lapsPerHorizon = 100
	// A slow task may still have shortQueue tuples, if that is no more than a quarter of a horizon's work.
	shortQueue = 8
	// An entrance judges by about its last countedTuples tuples, and starts as if assumedReturns of them had come round.
	countedTuples  = 1024
	assumedReturns = 128
	// patientHorizons is how long a crowded cycle may keep a batch out, so that tuples which circle for long, or a
	// luckier entrance, starve nobody.
	patientHorizons = 4
)

// crowdedAbove returns the most tuples from inside its cycle that a task can have without being [Crowded].
func (a *allowance) crowdedAbove() int {
	perHorizon := int(min(a.rate*a.period.Seconds(), math.MaxInt32))
	return max(perHorizon/lapsPerHorizon, min(shortQueue, perHorizon/4), 2*a.concurrency)
}

// An entrance decides when a task on a cycle takes tuples from outside it, and how much credit their senders get. It is
// under Input.mu.
//
// Where few tuples come round again, as on a path for retries, the cycle is like any chain of bolts, and only [Full]
// holds them back. Where most do, each tuple costs a whole trip, of unknown length. Then the entrance keeps the queues
// inside short, by heeding [Crowded] too.
type entrance struct {
	task *Task
	gate *Gate
	// entries and returns count the tuples that were executed of late, from outside and from inside the cycle.
	entries, returns int
	// lastEntry is when a tuple from outside was last finished.
	lastEntry time.Duration
	// keptOutSince is when a crowded cycle began to keep the next batch out, or 0. alarm wakes the task when that ends.
	keptOutSince time.Duration
	alarm        *time.Timer
}

func newEntrance(t *Task, gate *Gate) *entrance {
	gate.entrances = append(gate.entrances, t)
	return &entrance{task: t, gate: gate, returns: assumedReturns, alarm: stoppedTimer(t.signal)}
}

func (e *entrance) mostComeRound() bool { return e.returns >= e.entries }

// admits reports whether the next event from outside, of which there is one, may be taken now.
func (e *entrance) admits() bool {
	if e.gate.isOn[Full].Load() {
		return false
	}
	if e.gate.isOn[Crowded].Load() && e.mostComeRound() {
		now, patience := e.task.layout.Now(), patientHorizons*e.task.layout.Horizon
		if e.keptOutSince == 0 {
			e.keptOutSince = now
			e.alarm.Reset(patience)
		}
		return now-e.keptOutSince >= patience
	}
	return true
}

// admitted says that a batch from outside has been taken.
func (e *entrance) admitted() { e.keptOutSince = 0 }

func (e *entrance) count(entries, returns int) {
	e.entries += entries
	e.returns += returns
	if e.entries+e.returns > countedTuples {
		e.entries /= 2
		e.returns /= 2
	}
}

// observeEntry teaches the allowance for outside senders from tuples that arrived at one time, and whose calls took busy.
//
// What they cost the cycle shows in how long they stood at the head of the line, while the gate held them back or the
// task was busy with tuples on later laps.
func (e *entrance) observeEntry(a *allowance, tuples int, arrived, busy, now time.Duration) {
	atHead := now - max(arrived, e.lastEntry)
	e.lastEntry = now
	e.count(tuples, 0)
	if !e.mostComeRound() {
		a.concurrency = e.task.component.Concurrency
		a.queueTime, a.rateTime = a.period, a.period/2
		a.observe(tuples, max(busy, atHead), now)
		return
	}

	// Calls that are free say nothing of room in the cycle, so credit follows only the rate at which tuples get in.
	a.concurrency = 1
	// It covers several times the length of a call, or slow concurrent ones could never raise that rate.
	a.queueTime = max(a.period, 3*busy/time.Duration(tuples))
	// Tuples get in in bursts, as others leave. The rate must span the wait that follows a burst.
	a.rateTime = patientHorizons * a.period
	a.observe(tuples, atHead, now)
}
