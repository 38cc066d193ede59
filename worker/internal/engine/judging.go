package engine

import (
	"fmt"
	"time"

	"github.com/galestream/gale/internal/flow"
	"github.com/galestream/gale/internal/keyed"
	"github.com/galestream/gale/internal/secret"
	"github.com/galestream/gale/internal/stats"
)

// This file decides what becomes of a checkpointed bolt's failed tuples: a retry in place, a rollback, or FailuresTo.

const (
	// retryWarning names the task's warning of a tuple that keeps failing.
	retryWarning = "gale.retries"
	// lastWordsTime is how soon after it fails a tuple a child must end, for the tuple to be blamed.
	lastWordsTime = 2 * time.Second
	// childWatchTime outlasts the rollbacks that it takes to find the tuple that kills a child.
	childWatchTime = 5 * time.Minute
	// wariness is for how many barriers a bolt reads copies, after a call that had read a shared value has failed.
	wariness = 60
)

// review brings f.progress up to date, and deals with the failures in it. Last, unless nil, is the tuple whose call of
// Execute has only just returned.
func (f *checkpointedFeed) review(last *flow.Tuple) error {
	f.progress = f.input.Progress()
	for _, failure := range f.progress.Failures {
		if err := f.judge(failure, failure.Tuple == last); err != nil {
			return err
		}
	}
	hasSucceeded := func(r *retry) bool { return r.attempt != nil && f.input.HasSucceeded(r.attempt) }
	for r := f.retries.find(hasSucceeded); r != nil; r = f.retries.find(hasSucceeded) {
		f.dropRetry(r)
	}
	return nil
}

// judge returns an error if the failed attempt may have left a trace, which only a rollback removes.
func (f *checkpointedFeed) judge(failure flow.Failure, isInOwnCall bool) error {
	t, now := failure.Tuple, f.layout.Now()
	if t.IsTick() {
		return f.judgeTick(failure)
	}
	if f.isShell {
		f.lastFailed, f.lastFailedAt = t.Copy(), now
	}
	// Nothing ties an edit to a tuple but the call in which it is made.
	mayHaveEdited := f.hasState && (!isInOwnCall || f.state.Edits() != f.editsBefore)
	if failure.HasEmitted || mayHaveEdited || t.Timer() != nil {
		score := f.scoreOfFailure(f.progress.Acks)
		if failure.Permanent {
			score = poisonScore
		}
		return f.blame(t, score, failure.Message, "failed after the bolt may have edited state or emitted towards it")
	}
	if f.mayHaveChangedWhatItRead() {
		return fmt.Errorf("%s failed after the bolt had read a slice, a map or a pointer from its state, which it may have changed; "+
			"it now reads copies, so that more failures cost no rollback. The cause: %s", t.Save().Describe(), failure.Message)
	}

	r := f.retries.find(func(r *retry) bool { return r.attempt == t })
	if r == nil {
		r = f.addRetry(t.Copy(), failure.Serial)
	}
	r.fail(failure, f.progress.Acks, f.retries.areFewFailing(), now)
	if r.isPoison() && f.component.Declared.FailuresTo != "" && f.emitPoison(r.tuple, r.reason) {
		f.dropRetry(r)
	} else if r.isStubborn() {
		f.warnOfRetries()
		f.logIfNamed(r)
	}
	return nil
}

// judgeTick is judge for a tick, which is never tried again.
func (f *checkpointedFeed) judgeTick(failure flow.Failure) error {
	if f.state.Edits() != f.editsBefore || f.mayHaveChangedWhatItRead() {
		return fmt.Errorf("a tick failed after the bolt may have edited state. The cause: %s", failure.Message)
	}
	return nil
}

// mayHaveChangedWhatItRead is asked when the latest call has failed. A bolt may get a value, change what that refers to,
// and fail before it sets it. Copying every read would be dear, so that is done only for a while after such a failure.
func (f *checkpointedFeed) mayHaveChangedWhatItRead() bool {
	if !f.hasState || f.state.SharedReads() == f.sharedReadsBefore {
		return false
	}
	hadCopies := f.copyingBarriers > 0
	f.copyReadsFor(wariness)
	return !hadCopies
}

func (f *checkpointedFeed) copyReadsFor(barriers int) {
	f.copyingBarriers = barriers
	f.state.CopyReads(barriers > 0)
}

// scoreOfFailure weighs a failure by whether the task has shown, in this run, that it can succeed.
func (f *checkpointedFeed) scoreOfFailure(acks int64) int {
	if acks > f.acksAtStart {
		return scoreOfOwnFault
	}
	return scoreOfLoneFailure
}

// blame counts the coming rollback against a tuple, and returns the rollback's cause.
func (t *task) blame(tuple *flow.Tuple, score int, reason, what string) error {
	suspects, print := &t.engine.suspects, fingerprintOf(t.component, tuple)
	if anyFiring, isClockTimer := anyFiringOf(t.component, tuple); isClockTimer {
		t.carefulBarriersLeft.Store(carefulBarriers)
		if !suspects.knows(print) {
			suspects.blame(anyFiring, scoreOfNewTime, reason)
		}
	}
	isPoison := suspects.blame(print, score, reason)
	t.noteBlamed(tuple, reason, isPoison)
	advice := ""
	if isPoison && t.component.Declared.FailuresTo == "" {
		advice = " It is poison: mend the bolt, or give it FailuresTo."
	}
	return fmt.Errorf("%s %s.%s The cause: %s", tuple.Save().Describe(), what, advice, reason)
}

// overdue is the task's [flow.Wiring.Overdue].
func (t *task) overdue(tuple *flow.Tuple) {
	if t.engine.run.Load().ctx.Err() == nil {
		t.loseRun(t.blame(tuple, scoreOfLoneFailure, "it was not acked within the message timeout", "has timed out"))
	}
}

// blameCrash adds to a crash the tuple that is likely to have caused it, if there is one.
func (f *checkpointedFeed) blameCrash(crash error) error {
	if f.isShell {
		f.watchChildUntil.Store(int64(f.layout.Now() + childWatchTime))
	}
	if f.childEnd.hasFailedSeveral {
		return crash
	}
	culprit, score := f.lastGiven(), scoreOfOwnFault
	if failures := f.input.Progress().Failures; len(failures) > 0 && culprit == nil && !failures[0].Tuple.IsTick() {
		culprit = failures[0].Tuple
	} else if f.lastFailed != nil && f.layout.Now()-f.lastFailedAt < lastWordsTime {
		culprit = f.lastFailed
	} else if f.childEnd.culprit != nil {
		culprit, score = f.childEnd.culprit, f.scoreOfFailure(f.input.Progress().Acks)
	}
	if culprit == nil {
		return crash
	}
	summary := f.blame(culprit, score, summaryOf(crash), "crashed the bolt").Error()
	return &crashError{summary, detailOf(crash)}
}

// emitPoison sends a tuple to the bolt's FailuresTo, and reports whether it could.
func (f *checkpointedFeed) emitPoison(t *flow.Tuple, reason string) bool {
	err := f.collector.Load().EmitPoison(f.component.Declared.FailuresTo, t, reason)
	if err != nil {
		f.report(fmt.Errorf("%s cannot go to FailuresTo: %w", t.Save().Describe(), err))
	}
	return err == nil
}

// setAsideIfPoison sends a tuple that has cost too many rollbacks to FailuresTo, and reports whether it did.
func (f *checkpointedFeed) setAsideIfPoison(t *flow.Tuple) bool {
	if !f.mayMeetPoison() {
		return false
	}
	suspects, print := &f.engine.suspects, fingerprintOf(f.component, t)
	reason, isPoison := suspects.isPoison(print)
	anyFiring, isClockTimer := anyFiringOf(f.component, t)
	if isClockTimer && !isPoison {
		reason, isPoison = suspects.isPoison(anyFiring)
	}
	if !isPoison || !f.emitPoison(t, reason) {
		return false
	}
	suspects.noteSetAside(print, f.passed.Load())
	if isClockTimer {
		suspects.noteSetAside(anyFiring, f.passed.Load())
	}
	f.noteChange()
	return true
}

func (f *checkpointedFeed) mayMeetPoison() bool {
	return f.engine.suspects.poisoned.Load() > 0 && f.component.Declared.FailuresTo != ""
}

// isOrdinary reports whether a tuple of the batch in hand can be executed now.
func (f *checkpointedFeed) isOrdinary(t *flow.Tuple) bool {
	if f.mustWait(t) || f.isLimited(t) {
		return false
	}
	if !f.mayMeetPoison() {
		return true
	}
	_, isPoison := f.engine.suspects.isPoison(fingerprintOf(f.component, t))
	return !isPoison
}

// mustWait reports whether an earlier tuple of t's key awaits a retry.
func (f *checkpointedFeed) mustWait(t *flow.Tuple) bool {
	return len(f.retries.keys) > 0 && f.retries.keys[f.orderKey(t)] > 0
}

// orderKey returns what the tuples share whose order matters to the bolt's state, or "" if t's does not.
func (f *checkpointedFeed) orderKey(t *flow.Tuple) string {
	if !f.hasState {
		return ""
	}
	key, _, _ := t.Key()
	return "/" + string(key)
}

func (f *checkpointedFeed) addRetry(t *flow.Tuple, serial int64) *retry {
	r := &retry{tuple: t, serial: serial, key: f.orderKey(t)}
	f.retries.add(r)
	f.noteChange()
	return r
}

func (f *checkpointedFeed) dropRetry(r *retry) {
	f.retries.remove(r)
	f.noteChange()
	if r.isStubborn() {
		f.warnOfRetries()
	}
}

// namedRetry returns the first tuple that is poison, or else the first that keeps failing, or nil.
func (f *checkpointedFeed) namedRetry() *retry {
	if r := f.retries.find((*retry).isPoison); r != nil {
		return r
	}
	return f.retries.find((*retry).isStubborn)
}

func (f *checkpointedFeed) warnOfRetries() {
	text := ""
	r := f.namedRetry()
	if r != nil {
		text = f.describeRetry(r)
	}
	f.noteRetried(r)
	f.handle.SetWarning(retryWarning, text)
}

// logIfNamed puts the warning in the log, which is all that local mode shows. It does so once for each tuple, and again if
// that turns out to be poison. The task's limit on errors does not apply, since the failures themselves use that up.
func (f *checkpointedFeed) logIfNamed(r *retry) {
	isNews := !r.isLogged || r.isPoison() && !r.isLoggedAsPoison
	if isNews && r == f.namedRetry() {
		r.isLogged, r.isLoggedAsPoison = true, r.isPoison()
		f.log.Warn(secret.Scrub(f.describeRetry(r)))
	}
}

// describeRetry names a tuple that keeps failing, and what the user can do about it.
func (f *checkpointedFeed) describeRetry(r *retry) string {
	tuple := r.tuple.Save().DescribeWithin(120) // so that a warning has room for the rest
	if r.isPoison() {
		return fmt.Sprintf("%s is poison, and %s; mend the bolt, or give it FailuresTo. Its error: %s", tuple, stats.TriedForEver, r.reason)
	}
	fix := "mend the bolt"
	if !f.isShell {
		fix += ", or mark the error topology.Permanent"
	}
	if !f.isShell && f.component.Declared.FailuresTo == "" {
		fix += " and give the bolt FailuresTo"
	}
	return fmt.Sprintf("%s has failed %d times. That looks like an outage, so it %s (tuples that await a retry: %d). "+
		"If it can never succeed, %s. Its error: %s", tuple, r.failures, stats.TriedForEver, len(f.retries.all), fix, r.reason)
}

// storedRetries returns those that came before a barrier.
func (f *checkpointedFeed) storedRetries(barrier *alignment) (stored []keyed.Retry) {
	for _, r := range f.retries.all {
		if r.serial <= barrier.serial {
			_, hash, _ := r.tuple.Key()
			stored = append(stored, keyed.Retry{Hash: hash, Watermark: barrier.eventTime, Data: r.tuple.Save()})
		}
	}
	return stored
}

// restoreRetries also takes the task's event time back to where they had held it. The checkpoint's is the component's highest.
func (f *checkpointedFeed) restoreRetries(stored []keyed.Retry) error {
	for _, r := range stored {
		t, err := f.input.Restore(r.Data)
		if err != nil {
			return err
		}
		f.retries.add(&retry{tuple: t, key: f.orderKey(t)})
		f.eventTime = min(f.eventTime, r.Watermark)
	}
	return nil
}
