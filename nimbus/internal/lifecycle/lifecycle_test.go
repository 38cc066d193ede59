package lifecycle

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/galestream/gale/internal/launch"
	"github.com/galestream/gale/internal/stats"
	"github.com/galestream/gale/nimbus/internal/scheduler"
	"github.com/galestream/gale/zkstate"
)

const second = time.Second

var start = time.Date(2040, 1, 1, 0, 0, 0, 0, time.UTC)

func TestOnlyARunningTopologyCanBeActivatedOrDeactivated(t *testing.T) {
	for from, allowed := range map[zkstate.Status]bool{
		zkstate.Active: true, zkstate.Inactive: true, zkstate.Killed: false, zkstate.Rebalancing: false,
	} {
		for active, want := range map[bool]zkstate.Status{true: zkstate.Active, false: zkstate.Inactive} {
			if got, err := SetActive(zkstate.Topology{Status: from}, active); (err == nil) != allowed || allowed && got.Status != want {
				t.Errorf("%s to %s gave %s, %v", from, want, got.Status, err)
			}
		}
	}
}

func TestTheKillThatEndsFirstCounts(t *testing.T) {
	for name, test := range map[string]struct {
		waits       []*time.Duration // a second apart
		due         time.Duration
		whenDrained bool
	}{
		"no wait":            {[]*time.Duration{nil}, 30 * second, true},
		"a wait":             {[]*time.Duration{new(90 * second)}, 90 * second, false},
		"a shorter one":      {[]*time.Duration{new(90 * second), new(0 * second)}, second, false},
		"a longer one":       {[]*time.Duration{new(5 * second), new(90 * second)}, 5 * second, false},
		"none after a wait":  {[]*time.Duration{new(5 * second), nil}, 5 * second, true},
		"a wait after none":  {[]*time.Duration{nil, new(90 * second)}, 30 * second, true},
		"the same one again": {[]*time.Duration{nil, nil}, 30 * second, true},
	} {
		topology := zkstate.Topology{Status: zkstate.Active, Shape: zkstate.Shape{MessageTimeoutSecs: 30}}
		for i, wait := range test.waits {
			topology = Kill(topology, wait, start.Add(time.Duration(i)*second))
		}
		if got := topology.Pending; topology.Status != zkstate.Killed || got.Due.Sub(start) != test.due || got.WhenDrained != test.whenDrained {
			t.Errorf("%s: %s, with %+v", name, topology.Status, got)
		}
	}
}

func TestANewLeaderWaitsForWhatIsLeftWhateverItsClockSays(t *testing.T) {
	action := *Kill(zkstate.Topology{}, new(10*second), start).Pending
	for later, want := range map[time.Duration]time.Duration{4 * second: 6 * second, time.Hour: 0, -time.Hour: 10 * second} {
		if got := Remaining(action, start.Add(later)); got != want {
			t.Errorf("%v later, %v remains; want %v", later, got, want)
		}
	}
}

func beat(writeID, progress int64, idle bool) zkstate.Beat {
	return zkstate.Beat{WriteID: writeID, Heartbeat: zkstate.Heartbeat{Stats: stats.Task{Idle: idle, Progress: progress}}}
}

func TestDrainNeedsTwoIdleReportsOfEveryWorkerWithNoProgressBetween(t *testing.T) {
	type round = []zkstate.Beat
	var drain Drain
	for _, step := range []struct {
		what    string
		beats   round
		drained bool
	}{
		{"one worker silent", round{beat(1, 5, true), {}}, false},
		{"and still silent", round{beat(2, 5, true), {}}, false},
		{"all idle once", round{beat(3, 5, true), beat(3, 7, true)}, false},
		{"one busy", round{beat(4, 5, true), beat(4, 7, false)}, false},
		{"all idle after that", round{beat(5, 5, true), beat(5, 7, true)}, false},
		{"idle, but one has worked", round{beat(6, 5, true), beat(6, 8, true)}, false},
		{"only one reports again", round{beat(7, 5, true), beat(6, 8, true)}, false},
		{"the other does too", round{beat(7, 5, true), beat(8, 8, true)}, true},
	} {
		if got := drain.Observe(step.beats); got != step.drained {
			t.Fatalf("%s: drained is %v", step.what, got)
		}
	}
}

func TestThereIsNothingToDrainIfNoWorkerCameUp(t *testing.T) {
	if !CannotDrain(nil, 0) || !CannotDrain([]zkstate.Beat{{}}, silenceGrace) {
		t.Error("waits for a topology that never ran")
	}
	if CannotDrain([]zkstate.Beat{{}}, 0) || CannotDrain([]zkstate.Beat{{}, beat(1, 0, false)}, time.Hour) {
		t.Error("does not wait for a topology that may be running")
	}
}

func TestADrainDoesNotWaitForATaskThatCannotStart(t *testing.T) {
	pulses := []zkstate.Beat{beat(1, 0, false), beat(1, 0, true)}
	pulses[1].Stats.StartError = "no such table"
	if CannotDrain(pulses, 0) || !CannotDrain(pulses, silenceGrace) {
		t.Error("want the other tasks to get the grace, and no more")
	}
}

var timeouts = Timeouts{Launch: 120 * second, Task: 30 * second, Orphan: 20 * second}

func TestAWorkerDiesWhenItsTimeoutHasPassedInSilence(t *testing.T) {
	const firstSeen = 1000 // seconds; long after this nimbus started
	for name, test := range map[string]struct {
		lastBeat, supervisorLeaves, dies int
	}{
		"it never starts":                   {-1, 999, 120},
		"it falls silent":                   {50, 999, 80},
		"it was silent before the election": {0, 999, 30},
		"its machine is lost":               {50, 70, 70},
		"it outlives its supervisor":        {200, 10, 220},
		"its machine is lost at launch":     {-1, 10, 20},
	} {
		monitor, dies := Monitor{Timeouts: timeouts}, 0
		for ; dies < 500; dies++ {
			sighting := Sighting{WriteID: int64(min(dies, test.lastBeat) + 1), HasSupervisor: dies < test.supervisorLeaves}
			if monitor.Dead(time.Duration(firstSeen+dies)*second, []Sighting{sighting})[sighting.Worker] {
				break
			}
		}
		if dies != test.dies {
			t.Errorf("%s: dead after %d s, want %d", name, dies, test.dies)
		}
	}
}

func TestANewGenerationGetsItsOwnTime(t *testing.T) {
	monitor := Monitor{Timeouts: timeouts}
	monitor.Dead(0, []Sighting{{Worker: scheduler.WorkerKey{WorkerID: launch.WorkerID{Generation: 1}}, HasSupervisor: true}})
	if dead := monitor.Dead(time.Hour, []Sighting{{Worker: scheduler.WorkerKey{WorkerID: launch.WorkerID{Generation: 2}}, HasSupervisor: true}}); len(dead) > 0 {
		t.Errorf("%v is dead", dead)
	}
}

func TestNoFreezeOfAnyLengthKillsAWorkerThatBeats(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	now, monitor := start, Monitor{Timeouts: timeouts}
	clock := NewClock(timeouts, now)
	var writeID int64
	var sinceBeat, running time.Duration
	for range 5000 {
		if random.IntN(20) == 0 { // ZooKeeper, and with it every heartbeat, stands still
			now = now.Add(time.Duration(random.IntN(600)) * second)
		}
		now, sinceBeat, running = now.Add(clock.Step), sinceBeat+clock.Step, running+clock.Step
		clock.Prove(now)
		if sinceBeat >= 3*second {
			writeID, sinceBeat = writeID+1, 0
		}
		if dead := monitor.Dead(clock.Read(now), []Sighting{{WriteID: writeID}}); len(dead) > 0 {
			t.Fatalf("dead at %v", now)
		}
	}
	if counted := clock.Read(now); counted < running {
		t.Errorf("the clock counted %v of %v", counted, running)
	}
}

func TestANewLeaderShowsNoOldHeartbeatAsLiveButReplacesNobodyForIt(t *testing.T) {
	monitor := Monitor{Timeouts: Timeouts{Launch: time.Minute, Task: time.Minute, Orphan: time.Minute}}
	sighting := Sighting{WriteID: 1, StatedAge: time.Hour, HasSupervisor: true}
	dead := monitor.Dead(0, []Sighting{sighting})
	if overdue := monitor.Overdue(0, 5*time.Second); len(dead) > 0 || len(overdue) != 1 {
		t.Errorf("at first %v are dead and %v overdue", dead, overdue)
	}
	sighting.WriteID++ // it lives, and its clock is an hour behind
	monitor.Dead(time.Second, []Sighting{sighting})
	if overdue := monitor.Overdue(time.Second, 5*time.Second); len(overdue) > 0 {
		t.Errorf("after a heartbeat %v are overdue", overdue)
	}
}
