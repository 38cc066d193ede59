// Package lifecycle decides when topologies change status, when they have drained, and when workers are dead.
// It does no I/O and reads no clock.
package lifecycle

import (
	"fmt"
	"time"

	"github.com/galestream/gale/zkstate"
)

// SetActive returns t, activated or deactivated.
func SetActive(t zkstate.Topology, active bool) (zkstate.Topology, error) {
	if t.Status != zkstate.Active && t.Status != zkstate.Inactive {
		return t, fmt.Errorf("%s is %s, so it can be neither activated nor deactivated", t.Name, t.Status)
	}
	t.Status = zkstate.Inactive
	if active {
		t.Status = zkstate.Active
	}
	return t, nil
}

// Kill returns t, killed at now and to be removed after wait. With no wait it is removed once it has drained, and after
// its message timeout at the latest. Of two kills, whichever ends first counts.
func Kill(t zkstate.Topology, wait *time.Duration, now time.Time) zkstate.Topology {
	action := zkstate.Action{WaitSecs: t.MessageTimeoutSecs, WhenDrained: true}
	if wait != nil {
		action = zkstate.Action{WaitSecs: wait.Seconds()}
	}
	action.Due = now.Add(seconds(action.WaitSecs))
	if earlier := t.Pending; t.Status == zkstate.Killed && earlier != nil {
		if Remaining(*earlier, now) <= seconds(action.WaitSecs) {
			action.Due, action.WaitSecs = earlier.Due, earlier.WaitSecs
		}
		action.WhenDrained = action.WhenDrained || earlier.WhenDrained
	}
	t.Status, t.Pending = zkstate.Killed, &action
	return t
}

// Remaining is how long a leader that first sees action at now has to wait for it.
func Remaining(action zkstate.Action, now time.Time) time.Duration {
	return max(0, min(action.Due.Sub(now), seconds(action.WaitSecs)))
}

func seconds(n float64) time.Duration { return time.Duration(n * float64(time.Second)) }
