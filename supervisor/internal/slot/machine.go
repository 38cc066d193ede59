// Package slot keeps one port's worker as its assignment wants it. A [State] decides, and does no I/O; a [Slot] acts.
package slot

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/galestream/gale/internal/stats"
	"github.com/galestream/gale/zkstate"
)

const (
	// A first failure is retried at once, and later ones after pauses that double from firstPause.
	firstPause        = 100 * time.Millisecond
	longestStartPause = 30 * time.Second
	longestFetchPause = 2 * time.Second
	// stableAfter is how long a worker must run for earlier failures to be forgotten.
	stableAfter = 10 * time.Second
	// assignmentLag lets a changed assignment arrive here after a worker, which saw it first, has left of its own accord.
	assignmentLag = 250 * time.Millisecond
)

const cannotFetch = "cannot get the topology's files: "

// Timing is the configured part of a slot's behaviour.
type Timing struct {
	// Probe is the time between looks at the alive file.
	Probe time.Duration
	// Start is how long a worker has for its first heartbeat, and Silence for each later one.
	Start, Silence time.Duration
	// Grace is the time from SIGTERM to SIGKILL.
	Grace time.Duration
}

// A Job is what a worker is started for: another job needs another process. The zero Job is none.
type Job struct {
	TopologyID string
	Generation int64
	Revision   int
}

// DistID names the folder that the job runs from.
func (j Job) DistID() string { return zkstate.DistID(j.TopologyID, j.Revision) }

// Events are what a [State] is told.
type (
	event any

	assigned struct{ job Job }
	// fetched ends the latest fetch. The problem is empty if the files are ready.
	fetched struct{ problem string }
	// probed gives the alive file's time, or 0 if the worker has yet to touch it.
	probed struct {
		beat int64
		// excess completes "the worker", if it has outgrown its memory.
		excess string
		// changed says that the job's files may no longer be as they were fetched.
		changed bool
		// stranded says that the worker needs its working folder, and has lost it.
		stranded bool
	}
	// exited says that the worker and all that it started are dead, or that it could not be started.
	exited struct {
		// how completes "the worker".
		how string
		// crash is the cause and the stack, if Go's runtime ended the worker. Otherwise output has its last lines.
		crash, output string
		failed        bool
		// changed is as in probed.
		changed bool
	}
	// woke says only that time has passed.
	woke struct{}
)

// Actions are what a [State] asks for.
type (
	action any

	// fetch gets the wanted job's files. With recheck, it distrusts those that were found whole before.
	fetch       struct{ recheck bool }
	cancelFetch struct{}
	start       struct{ job Job }
	probe       struct{}
	terminate   struct{}
	kill        struct{}
	// A report's headline is "" unless the first line of its text leads on to the rest.
	report struct{ topologyID, text, headline string }
)

type phase int

const (
	empty    phase = iota
	running        // until the next probe
	stopping       // sent SIGTERM, until the grace ends
	killing        // sent SIGKILL, until the death is confirmed
)

type readiness int

const (
	needed readiness = iota
	fetching
	ready
)

// A State is what a slot knows. The files of the next job are fetched while the last job's worker stops.
type State struct {
	timing Timing
	goal   goal
	worker worker
}

// A goal is the wanted job, and how far it has got.
type goal struct {
	job Job
	// presumed is set while only an adopted worker, and not yet ZooKeeper, says that the job is wanted.
	presumed bool

	files         readiness
	fetchAt       time.Time
	fetchFailures int
	fetchProblem  string

	startAt  time.Time
	failures int
	problem  string
	// cleanExit describes a worker that left of its own accord. It is reported at startAt, if the job is still assigned then.
	cleanExit report
}

type worker struct {
	phase    phase
	job      Job
	started  time.Time
	deadline time.Time
	beat     int64
	// silence adds up probes rather than reading the clock, so that a pause of the whole machine kills no worker.
	silence time.Duration
	// isFaulty says that it must be replaced. fault gives the reason, as words that follow "the worker", or is "" for silence.
	isFaulty bool
	fault    string
	// isOutdated says that it must be replaced for a blob's new version.
	isOutdated bool
}

// adopting is the state of a slot in which a worker, or with the zero job what is left of one, was found.
func adopting(timing Timing, job Job, now time.Time) State {
	return State{
		timing: timing,
		goal:   goal{job: job, presumed: true, files: ready},
		worker: worker{phase: running, job: job, started: now, deadline: now},
	}
}

// step returns the state after e, and what to do, in order.
func (s State) step(now time.Time, e event) (State, []action) {
	var actions []action
	switch e := e.(type) {
	case assigned:
		actions = s.onAssigned(e)
	case fetched:
		actions = s.onFetched(now, e)
	case probed:
		s.onProbed(e)
	case outdated:
		s.onOutdated()
	case exited:
		actions = s.onExited(now, e)
	}
	actions = append(actions, s.driveFiles(now)...)
	actions = append(actions, s.driveWorker(now)...)
	return s, actions
}

// wakeAt returns when to step again if nothing happens, or the zero time for never.
func (s State) wakeAt() time.Time {
	var at time.Time
	switch {
	case s.worker.phase == running || s.worker.phase == stopping:
		at = s.worker.deadline
	case s.mayStart():
		at = s.goal.startAt
	}
	if s.mayFetch() && (at.IsZero() || s.goal.fetchAt.Before(at)) {
		at = s.goal.fetchAt
	}
	return at
}

// failure is what nimbus should know of the wanted job. It is zero until that has failed twice in a row.
func (s State) failure() zkstate.Failure {
	g := s.goal
	f := zkstate.Failure{TopologyID: g.job.TopologyID, Generation: g.job.Generation, Count: g.failures, Problem: g.problem}
	// A worker that runs does not need its files mended in a hurry.
	if g.fetchFailures > g.failures && s.worker.job != g.job {
		f.Count, f.Problem = g.fetchFailures, cannotFetch+g.fetchProblem
	}
	if f.Count < 2 {
		return zkstate.Failure{}
	}
	return f
}

// holdup says why the wanted job's worker cannot answer yet, or returns "" once it has given a heartbeat.
func (s State) holdup() string {
	g, w := s.goal, s.worker
	switch isStarted := w.phase == running && w.job == g.job; {
	case isStarted && w.beat != 0:
		return ""
	case isStarted:
		return "the worker has only just started"
	case g.files != ready && g.fetchProblem != "":
		return "the supervisor is still fetching the topology's files (" + g.fetchProblem + ")"
	case g.files != ready:
		return "the supervisor is still fetching the topology's files"
	case w.phase != empty:
		return "the slot's last worker is still stopping"
	}
	summary, _, _ := strings.Cut(g.problem, "\n")
	return "the supervisor is about to try again, after " + summary
}

func (s State) wantsJob() bool { return s.goal.job != Job{} }
func (s State) mayFetch() bool { return s.wantsJob() && s.goal.files == needed }
func (s State) mayStart() bool {
	return s.wantsJob() && s.goal.files == ready && s.worker.phase == empty
}

func (s *State) onAssigned(e assigned) (actions []action) {
	switch {
	case e.job != s.goal.job:
		if s.goal.files == fetching {
			actions = append(actions, cancelFetch{})
		}
		s.goal = goal{job: e.job}
	case s.goal.presumed:
		s.goal.presumed, s.goal.files = false, needed
	}
	return actions
}

func (s *State) onFetched(now time.Time, e fetched) (actions []action) {
	g := &s.goal
	if e.problem == "" {
		g.files, g.fetchFailures, g.fetchProblem = ready, 0, ""
		return nil
	}
	if e.problem != g.fetchProblem {
		actions = append(actions, report{topologyID: g.job.TopologyID, text: cannotFetch + e.problem})
	}
	g.fetchFailures++
	g.files, g.fetchProblem, g.fetchAt = needed, e.problem, now.Add(pause(g.fetchFailures, longestFetchPause))
	return actions
}

// distrustFiles has the wanted job's files checked and mended. Only ZooKeeper knows the sums that this takes.
func (s *State) distrustFiles() {
	if s.goal.files == ready && !s.goal.presumed {
		s.goal.files = needed
	}
}

func (s *State) onProbed(e probed) {
	w := &s.worker
	if e.changed {
		s.distrustFiles()
	}
	if e.excess != "" {
		w.isFaulty, w.fault = true, e.excess
		return
	}
	// A worker that may be of some use is not stopped before its successor can start.
	if e.stranded && s.goal.files == ready && !s.goal.presumed {
		w.isFaulty, w.fault = true, "lost its working folder"
		return
	}
	if e.beat != w.beat {
		w.beat, w.silence = e.beat, 0
		return
	}
	limit := s.timing.Silence
	if w.beat == 0 {
		limit = s.timing.Start
	}
	w.silence += s.timing.Probe
	w.isFaulty = w.silence >= limit
}

func (s *State) onExited(now time.Time, e exited) []action {
	w, g := s.worker, &s.goal
	s.worker = worker{}
	if !s.wantsJob() || w.job != g.job || w.phase != running && !w.isFaulty {
		return nil // we asked for it
	}
	if now.Sub(w.started) >= stableAfter {
		g.failures = 0
	}
	g.failures++
	if e.changed || g.failures > 1 { // damage that changes neither size nor time may be the cause of a run of failures
		s.distrustFiles()
	}
	wait := pause(g.failures, longestStartPause)
	if w.isFaulty {
		e.how, e.failed = cmp.Or(w.fault, fmt.Sprint("gave no heartbeat for ", w.silence))+", and was stopped", true
	}
	death := report{topologyID: g.job.TopologyID, text: stats.WorkerDeath + e.how}
	if e.crash != "" {
		death.text += ": " + e.crash
	} else if e.output != "" {
		death.headline = death.text
		death.text += ". Its last output:\n" + e.output
	}
	g.problem = death.text
	if !e.failed {
		g.startAt, g.cleanExit = now.Add(max(wait, assignmentLag)), death
		return nil
	}
	g.startAt = now.Add(wait)
	return []action{death}
}

func (s *State) driveFiles(now time.Time) []action {
	if !s.mayFetch() || now.Before(s.goal.fetchAt) {
		return nil
	}
	s.goal.files = fetching
	return []action{fetch{recheck: s.goal.failures > 0}}
}

func (s *State) driveWorker(now time.Time) (actions []action) {
	w, g := &s.worker, &s.goal
	switch due := !now.Before(w.deadline); {
	case w.phase == running && (w.isFaulty || w.isOutdated || !s.wantsJob() || w.job != g.job):
		w.phase, w.deadline = stopping, now.Add(s.timing.Grace)
		return []action{terminate{}}
	case w.phase == running && due:
		w.deadline = now.Add(s.timing.Probe)
		return []action{probe{}}
	case w.phase == stopping && due:
		w.phase = killing
		return []action{kill{}}
	case s.mayStart() && !now.Before(g.startAt):
		if g.cleanExit != (report{}) {
			actions, g.cleanExit = append(actions, g.cleanExit), report{}
		}
		*w = worker{phase: running, job: g.job, started: now, deadline: now.Add(s.timing.Probe)}
		return append(actions, start{g.job})
	}
	return nil
}

// pause is the wait after so many failures in a row.
func pause(failures int, longest time.Duration) time.Duration {
	const enoughDoublings = 20
	if failures < 2 {
		return 0
	}
	return min(firstPause<<min(failures-2, enoughDoublings), longest)
}

// outdated is the event which says that the running worker must restart for a blob's new version.
type outdated struct{}

// onOutdated has the worker stopped, which counts as no failure. The next fetch ends once the version is in place.
func (s *State) onOutdated() {
	s.worker.isOutdated = true
	s.distrustFiles()
}
