package lifecycle

import (
	"fmt"
	"time"

	"github.com/galestream/gale/zkstate"
)

// pauseFor is how long t's spouts rest before its workers are stopped: for wait, or if that is nil, until it has drained.
func pauseFor(t zkstate.Topology, wait *time.Duration) zkstate.Wait {
	if wait != nil {
		return zkstate.Wait{WaitSecs: wait.Seconds()}
	}
	return zkstate.Wait{WaitSecs: t.MessageTimeoutSecs, WhenDrained: true}
}

// startWait returns the action that ends a wait which begins at now.
func startWait(wait zkstate.Wait, now time.Time) *zkstate.Action {
	return &zkstate.Action{Due: now.Add(seconds(wait.WaitSecs)), Wait: wait}
}

func after(wait time.Duration, now time.Time) *zkstate.Action {
	return startWait(zkstate.Wait{WaitSecs: wait.Seconds()}, now)
}

// sooner returns an action that is due as soon as the one that is running, or a wait that begins at now, would be.
func sooner(running zkstate.Action, wait zkstate.Wait, now time.Time) *zkstate.Action {
	action := startWait(wait, now)
	if Remaining(running, now) <= seconds(wait.WaitSecs) {
		action = &running
	}
	action.WhenDrained = running.WhenDrained || wait.WhenDrained
	return action
}

// Remaining is how long a leader that first sees action at now has to wait for it.
func Remaining(action zkstate.Action, now time.Time) time.Duration {
	return max(0, min(action.Due.Sub(now), seconds(action.WaitSecs)))
}

func seconds(n float64) time.Duration { return time.Duration(n * float64(time.Second)) }

// CanShorten reports whether a user's change of t has a pause that is running or still to come.
func CanShorten(t zkstate.Topology) bool {
	return t.Change != nil && !t.Change.Automatic && t.Change.Stage != zkstate.Trying
}

// Shorten returns t, whose change pauses the spouts for at most wait more. It never lengthens a pause.
func Shorten(t zkstate.Topology, wait time.Duration, now time.Time) zkstate.Topology {
	if !CanShorten(t) {
		return t
	}
	if t.Change.Stage == zkstate.Draining {
		t.Pending = sooner(*t.Pending, pauseFor(t, &wait), now)
		return t
	}
	pause := plannedPause(t)
	pause.WaitSecs = min(pause.WaitSecs, wait.Seconds())
	change := *t.Change
	change.Pause = &pause
	t.Change = &change
	return t
}

// plannedPause is the pause that t's change is to make. The first release recorded none, and always drained.
func plannedPause(t zkstate.Topology) zkstate.Wait {
	if t.Change.Pause != nil {
		return *t.Change.Pause
	}
	return pauseFor(t, nil)
}

// HasFixedWait reports whether t, which has a pending action, is in a pause whose length was given with -w.
func HasFixedWait(t zkstate.Topology) bool {
	isPause := t.Change == nil || t.Change.Stage == zkstate.Draining
	return isPause && !t.Pending.WhenDrained
}

// Reason tells an operator why t, which has a pending action, waits. quiet is the period after which its drain ends.
func Reason(t zkstate.Topology, quiet time.Duration) string {
	var awaited string
	switch {
	case t.Change != nil && t.Change.Stage == zkstate.Distributing:
		awaited = "it runs on while the supervisors fetch its files"
	case t.OnTrial():
		awaited = "the spouts pause until every new task has started"
	case t.Pending.WhenDrained:
		awaited = fmt.Sprintf("the spouts pause until no tuple is in flight, or none has moved for %v", quiet)
	default:
		awaited = fmt.Sprintf("the spouts pause for the %v that -w asked for", seconds(t.Pending.WaitSecs))
	}
	return undergoing(t) + ": " + awaited
}

// undergoing completes "the topology is", for one that is killed or changing.
func undergoing(t zkstate.Topology) string {
	switch {
	case t.Change == nil:
		return "being killed"
	case t.IsBeingEvicted():
		return "being evicted for " + t.Change.EvictedBy
	case t.Change.Automatic:
		return "being moved by nimbus, to new slots, to one build of Gale or off a machine"
	case t.Change.Autoscaled:
		return "being resized by the autoscaler"
	case t.Change.Replace:
		return "being replaced"
	}
	return "being rebalanced"
}
