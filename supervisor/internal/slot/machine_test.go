package slot

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"
)

var (
	timing = Timing{Probe: 20 * time.Second, Start: time.Minute, Silence: 40 * time.Second, Grace: 3 * time.Second}
	epoch  = time.Unix(1<<31, 0)

	none, first, regenerated, other = Job{}, Job{"a", 1, 0}, Job{"a", 2, 7}, Job{"b", 1, 0}

	crash       = exited{how: "exited with status 3", output: "oops", failed: true}
	crashReport = report{"a", "the worker exited with status 3. Its last output:\noops", "the worker exited with status 3"}
	cleanExit   = exited{how: "exited with status 0"}
)

const never = -1

// A turn is an event at a time in milliseconds, and what must follow.
type turn struct {
	at      int
	event   event
	actions []action
	wakeAt  int
}

func do(actions ...action) []action { return actions }

// afterStart begins a script with the first job started at time 0.
func afterStart(turns ...turn) []turn {
	return append([]turn{
		{0, assigned{first}, do(fetch{}), never},
		{0, fetched{}, do(start{first}), 20_000},
	}, turns...)
}

var scripts = map[string]struct {
	adopted *Job
	turns   []turn
}{
	"an empty slot sleeps":                      {turns: []turn{{0, woke{}, nil, never}, {1, assigned{none}, nil, never}}},
	"the same assignment again changes nothing": {turns: afterStart(turn{5, assigned{first}, nil, 20_000})},
	"stopping is SIGTERM, the grace, SIGKILL, and the slot is free only after the death": {turns: afterStart(
		turn{1000, assigned{other}, do(fetch{}, terminate{}), 4000},
		turn{1100, fetched{}, nil, 4000},
		turn{4000, woke{}, do(kill{}), never},
		turn{90_000, woke{}, nil, never},
		turn{91_000, crash, do(start{other}), 111_000},
	)},
	"a job that returns while its worker stops starts afresh": {turns: afterStart(
		turn{10, assigned{none}, do(terminate{}), 3010},
		turn{20, assigned{first}, do(fetch{}), 3010},
		turn{30, fetched{}, nil, 3010},
		turn{40, cleanExit, do(start{first}), 20_040},
	)},
	"a crash restarts at once, a loop backs off and rechecks the files, and a stable run is forgiven": {turns: afterStart(
		turn{10, crash, do(crashReport, start{first}), 20_010},
		turn{20, crash, do(crashReport, fetch{recheck: true}), never},
		turn{25, fetched{}, nil, 120},
		turn{120, woke{}, do(start{first}), 20_120},
		turn{130, crash, do(crashReport, fetch{recheck: true}), never},
		turn{135, fetched{}, nil, 330},
		turn{330, woke{}, do(start{first}), 20_330},
		turn{10_330, crash, do(crashReport, start{first}), 30_330},
	)},
	"changed files are fetched again under a running worker, and before the next one starts": {turns: afterStart(
		turn{1, probed{beat: 1, changed: true}, do(fetch{}), 20_000},
		turn{2, probed{beat: 2, changed: true}, nil, 20_000},
		turn{3, fetched{}, nil, 20_000},
		turn{4, exited{how: "exited", failed: true, changed: true}, do(report{topologyID: "a", text: "the worker exited"}, fetch{recheck: true}), never},
		turn{5, fetched{}, do(start{first}), 20_005},
	)},
	"a worker without its folder is replaced only once its files are known to be whole": {&first, []turn{
		{0, probed{beat: 1, stranded: true, changed: true}, do(probe{}), 20_000},
		{1, assigned{first}, do(fetch{}), 20_000},
		{2, probed{beat: 2, stranded: true}, nil, 20_000},
		{3, fetched{}, nil, 20_000},
		{4, probed{beat: 3, stranded: true}, do(terminate{}), 3004},
	}},
	"a worker that saw the new assignment first is no error": {turns: afterStart(
		turn{10, cleanExit, nil, 260},
		turn{15, assigned{regenerated}, do(fetch{}), never},
		turn{16, fetched{}, do(start{regenerated}), 20_016},
	)},
	"a worker that leaves while still assigned is reported and restarted": {turns: afterStart(
		turn{10, cleanExit, nil, 260},
		turn{260, woke{}, do(report{topologyID: "a", text: "the worker exited with status 0"}, start{first}), 20_260},
	)},
	"a silent worker is replaced, but not for a pause of the whole machine": {turns: afterStart(
		turn{20_000, woke{}, do(probe{}), 40_000},
		turn{20_000, probed{beat: 7}, nil, 40_000},
		turn{900_000, woke{}, do(probe{}), 920_000},
		turn{900_000, probed{beat: 7}, nil, 920_000},
		turn{920_000, woke{}, do(probe{}), 940_000},
		turn{920_000, probed{beat: 7}, do(terminate{}), 923_000},
		turn{921_000, cleanExit, do(report{topologyID: "a", text: "the worker gave no heartbeat for 40s, and was stopped"}, start{first}), 941_000},
	)},
	"a clock that steps back still counts as a heartbeat": {turns: afterStart(
		turn{1, probed{beat: 9}, nil, 20_000}, turn{2, probed{beat: 8}, nil, 20_000}, turn{3, probed{beat: 7}, nil, 20_000},
	)},
	"the first heartbeat may take longer": {turns: afterStart(
		turn{1, probed{}, nil, 20_000}, turn{2, probed{}, nil, 20_000}, turn{3, probed{}, do(terminate{}), 3003},
	)},
	"a failing fetch backs off, is reported once, and is dropped with its job": {turns: []turn{
		{0, assigned{first}, do(fetch{}), never},
		{1, fetched{"down"}, do(report{topologyID: "a", text: "cannot get the topology's files: down"}, fetch{}), never},
		{2, fetched{"down"}, nil, 102},
		{102, woke{}, do(fetch{}), never},
		{103, assigned{none}, do(cancelFetch{}), never},
	}},
	"an adopted worker is restarted without ZooKeeper, and its files are checked once that answers": {&first, []turn{
		{0, woke{}, do(probe{}), 20_000},
		{10, crash, do(crashReport, start{first}), 20_010},
		{20, crash, do(crashReport), 120},
		{120, woke{}, do(start{first}), 20_120},
		{200, assigned{first}, do(fetch{recheck: true}), 20_120},
		{210, fetched{}, nil, 20_120},
	}},
	"an adopted worker that is unwanted stops": {&first, []turn{
		{0, assigned{none}, do(terminate{}), 3000},
		{5, cleanExit, nil, never},
	}},
	"what a dead worker left is cleared before the next starts": {&none, []turn{
		{0, woke{}, do(terminate{}), 3000},
		{1, assigned{first}, do(fetch{}), 3000},
		{2, fetched{}, nil, 3000},
		{3, cleanExit, do(start{first}), 20_003},
	}},
}

func TestScripts(t *testing.T) {
	for name, script := range scripts {
		t.Run(name, func(t *testing.T) {
			state := State{timing: timing}
			if script.adopted != nil {
				state = adopting(timing, *script.adopted, epoch)
			}
			for _, turn := range script.turns {
				var actions []action
				state, actions = state.step(epoch.Add(time.Duration(turn.at)*time.Millisecond), turn.event)
				wakeAt := never
				if at := state.wakeAt(); !at.IsZero() {
					wakeAt = int(at.Sub(epoch).Milliseconds())
				}
				if !reflect.DeepEqual(actions, turn.actions) || wakeAt != turn.wakeAt {
					t.Fatalf("%#v at %d:\n got %#v, wake at %d\nwant %#v, wake at %d", turn.event, turn.at, actions, wakeAt, turn.actions, turn.wakeAt)
				}
			}
		})
	}
}

func TestPausesStopGrowing(t *testing.T) {
	for _, failures := range []int{11, 64, 1 << 30} {
		if got := pause(failures, longestStartPause); got != longestStartPause {
			t.Errorf("after %d failures the pause is %s", failures, got)
		}
	}
}

// A world is what surrounds a slot. It fails the test at any action that would be unsafe.
type world struct {
	*testing.T
	state State
	now   time.Time

	wanted, running         Job
	fetching, hasFiles      bool
	frozen, killed, unheard bool
	terminated              time.Time
	beat                    int64
	history                 []string
}

func (w *world) require(holds bool, rule string) {
	if !holds {
		w.Fatalf("%s, after:\n%s", rule, w.history)
	}
}

func (w *world) send(e event) {
	var actions []action
	w.state, actions = w.state.step(w.now, e)
	w.history = append(w.history, fmt.Sprintf("%s %#v -> %#v\n", w.now.Sub(epoch), e, actions))
	for _, a := range actions {
		w.perform(a)
	}
	at := w.state.wakeAt()
	w.require(at.IsZero() || at.After(w.now), "a slot never spins")
	if slices.Contains(actions, action(probe{})) {
		if !w.frozen {
			w.beat++
		}
		w.send(probed{beat: w.beat})
	}
}

func (w *world) perform(a action) {
	switch a := a.(type) {
	case fetch:
		w.require(!w.fetching && w.wanted != none && !w.unheard, "one fetch at a time, of a job whose sums are known")
		w.fetching, w.hasFiles = true, false
	case cancelFetch:
		w.require(w.fetching, "only a fetch under way is cancelled")
		w.fetching = false
	case start:
		w.require(w.running == none, "no worker starts before the last is dead")
		w.require(a.job == w.wanted && w.hasFiles, "only the wanted job starts, with its files")
		w.running, w.beat, w.frozen, w.killed, w.terminated = a.job, 0, false, false, time.Time{}
	case probe:
		w.require(w.running != none, "only a worker is probed")
	case terminate:
		w.require(w.running != none && w.terminated.IsZero(), "a worker gets one SIGTERM")
		w.require(w.running != w.wanted || w.frozen, "a wanted, healthy worker is left alone")
		w.terminated = w.now
	case kill:
		w.require(w.running != none && !w.terminated.IsZero() && w.now.Sub(w.terminated) >= timing.Grace, "SIGKILL follows the grace")
		w.killed = true
	case report:
		w.require(a.topologyID == w.wanted.TopologyID, "only a wanted topology gets errors")
	}
}

func (w *world) endFetch(problem string) {
	w.fetching, w.hasFiles = false, problem == ""
	w.send(fetched{problem})
}

func (w *world) endWorker(e exited) {
	w.running, w.killed = none, false
	w.send(e)
}

func (w *world) misbehave(random *rand.Rand) {
	w.now = w.now.Add(time.Duration(random.Int64N(int64(time.Millisecond) << random.IntN(16))))
	switch dice := random.IntN(10); {
	case dice == 0:
		job := []Job{none, first, regenerated, other}[random.IntN(4)]
		w.wanted, w.hasFiles, w.unheard = job, w.hasFiles && job == w.wanted, false
		w.send(assigned{job})
	case dice < 4 && w.fetching:
		w.endFetch([]string{"", "", "down"}[random.IntN(3)])
	case dice == 4 && w.running != none:
		w.endWorker([]exited{crash, cleanExit}[random.IntN(2)])
	case dice == 5:
		w.frozen = true
	default:
		w.send(woke{})
	}
}

// behave does only what it must: a worker dies only of SIGKILL, and the slot is woken only when it asks.
func (w *world) behave() {
	switch at := w.state.wakeAt(); {
	case w.fetching:
		w.endFetch("")
	case w.killed:
		w.endWorker(crash)
	case !at.IsZero():
		w.now = at
		w.send(woke{})
	}
}

func TestAnyHistoryIsSafeAndEndsWithTheWantedWorker(t *testing.T) {
	for seed := range uint64(300) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			w := &world{T: t, state: State{timing: timing}, now: epoch}
			if seed%2 == 0 {
				w.state, w.wanted, w.running, w.hasFiles, w.unheard = adopting(timing, first, epoch), first, first, true, true
			}
			for range random.IntN(200) {
				w.misbehave(random)
			}
			for range 20 {
				w.behave()
			}
			w.require(w.running == w.wanted, "once faults cease the wanted job runs")
			w.require(w.wanted == none || !w.frozen && w.terminated.IsZero(), "its worker is healthy")
			w.require(w.wanted != none || w.state.wakeAt().IsZero(), "an empty slot sleeps")
		})
	}
}
