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
	status := zkstate.Inactive
	if active {
		status = zkstate.Active
	}
	switch {
	case t.Status == zkstate.Active || t.Status == zkstate.Inactive:
		t.Status = status
	case t.Change != nil && (t.Change.Automatic || t.Change.Autoscaled): // which the user could not have foreseen
		change := *t.Change
		change.Resume, t.Change = status, &change
	default:
		return t, fmt.Errorf("%s is %s, so it can be neither activated nor deactivated", t.Name, t.Status)
	}
	return t, nil
}

// Kill returns t, killed at now and to be removed after wait. With no wait it is removed once it has drained, and after
// its message timeout at the latest. Of two kills, whichever ends first counts. A change under way goes no further.
func Kill(t zkstate.Topology, wait *time.Duration, now time.Time) zkstate.Topology {
	pause := pauseFor(t, wait)
	action := startWait(pause, now)
	if t.Status == zkstate.Killed && t.Pending != nil {
		action = sooner(*t.Pending, pause, now)
	}
	t.Status, t.Pending, t.Change = zkstate.Killed, action, nil
	return t
}
