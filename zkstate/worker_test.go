package zkstate

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"
	"unicode/utf8"

	"golang.org/x/sync/errgroup"

	"github.com/galestream/gale/internal/stats"
)

func beatsOf(t TopologyState, figures stats.Task) map[int]Heartbeat {
	w, beats := t.Assignment.Workers[0], map[int]Heartbeat{}
	for task := range w.Executors[0].All() {
		beats[task] = Heartbeat{WorkerID: w.ID(), Stats: figures}
	}
	return beats
}

// transactions counts those that last wrote the topology's heartbeats, all of which must be there.
func transactions(t *testing.T, c *Client, state TopologyState) int {
	t.Helper()
	beats, err := c.Heartbeats(t.Context(), state)
	must(t, err)
	if len(beats) != state.Assignment.Tasks() {
		t.Fatalf("read %d heartbeats of %d", len(beats), state.Assignment.Tasks())
	}
	writeIDs := map[int64]bool{}
	for _, beat := range beats {
		writeIDs[beat.WriteID] = true
	}
	return len(writeIDs)
}

func TestHeartbeatsTakeOneTransactionUnlessTheyAreTooLarge(t *testing.T) {
	conf := startZooKeeper(t)
	leader, c, state := lead(t, conf), connect(t, conf), oneWorker(oddID, 150, 1)
	must(t, leader.Create(t.Context(), state, nil))
	must(t, c.WriteHeartbeats(t.Context(), oddID, beatsOf(oneWorker(oddID, 3, 1), stats.Task{}))) // so that some exist, and some not
	for _, step := range []struct{ bytes, want int }{{10, 1}, {10_000, 2}, {10, 1}} {
		figures := stats.Task{Metrics: map[string]float64{strings.Repeat("m", step.bytes): 1}}
		must(t, c.WriteHeartbeats(t.Context(), oddID, beatsOf(state, figures)))
		if got := transactions(t, c, state); got != step.want {
			t.Errorf("heartbeats of %d bytes took %d transactions, want %d", step.bytes, got, step.want)
		}
	}
}

func TestAHeartbeatIsWrittenEvenIfItsStatisticsCannotBe(t *testing.T) {
	conf := startZooKeeper(t)
	leader, c, state := lead(t, conf), connect(t, conf), oneWorker("t", 1, 1)
	must(t, leader.Create(t.Context(), state, nil))
	err := c.WriteHeartbeats(t.Context(), "t", beatsOf(state, stats.Task{Metrics: map[string]float64{"ratio": math.NaN()}}))
	if err == nil || !strings.Contains(err.Error(), "task 1") {
		t.Errorf("got %v", err)
	}
	transactions(t, c, state)
}

func TestOnlyThePresentGenerationIsHeard(t *testing.T) {
	conf := startZooKeeper(t)
	leader, c := lead(t, conf), connect(t, conf)
	old, current := oneWorker("t", 2, 1), oneWorker("t", 2, 2)
	pulse := func(state TopologyState) int64 {
		must(t, leader.Sync(t.Context()))
		pulses, err := leader.Pulses(t.Context(), state)
		must(t, err)
		return pulses[0].WriteID
	}
	must(t, leader.Create(t.Context(), old, nil))
	for range 2 {
		before := pulse(old)
		must(t, c.WriteHeartbeats(t.Context(), "t", beatsOf(old, stats.Task{})))
		if pulse(old) == before {
			t.Error("a repeated heartbeat did not show")
		}
	}

	// The worker's watch is silenced, so that only ZooKeeper's check can refuse it.
	l, at := linkOf(t, c), watch{path: c.paths.of(assignmentsDir, "t")}
	stale := l.cache.load(l, at, nil)
	must(t, leader.SetAssignment(t.Context(), "t", current.Assignment))
	must(t, c.Sync(t.Context()))
	l.cache.mu.Lock()
	l.cache.entries[at] = stale
	l.cache.mu.Unlock()
	if err := c.WriteHeartbeats(t.Context(), "t", beatsOf(old, stats.Task{})); !errors.Is(err, ErrSuperseded) {
		t.Errorf("the old generation's write gave %v", err)
	}
	if pulse(current) != 0 {
		t.Error("the old generation's heartbeat counts for the new")
	}
	must(t, c.WriteHeartbeats(t.Context(), "t", beatsOf(current, stats.Task{})))
	if pulse(current) == 0 {
		t.Error("the new generation's heartbeat does not count")
	}
}

func TestARemovedTopologyLeavesNoZnodeThoughItsWorkerWritesOn(t *testing.T) {
	conf := startZooKeeper(t)
	leader, c, state := lead(t, conf), connect(t, conf), oneWorker(oddID, 20, 1)
	must(t, errors.Join(leader.Create(t.Context(), state, nil), leader.Create(t.Context(), oneWorker("other", 1, 1), nil)))
	var worker errgroup.Group
	for _, write := range []func(int) error{
		func(int) error { return c.WriteHeartbeats(t.Context(), oddID, beatsOf(state, stats.Task{})) },
		func(i int) error {
			return c.ReportError(t.Context(), oddID, fmt.Sprint("bolt", i%50), stats.ErrorReport{})
		},
	} {
		must(t, write(0))
		worker.Go(func() (err error) {
			for i := 1; err == nil; i++ {
				err = write(i)
			}
			return ignore(err, ErrGone)
		})
	}
	must(t, leader.Remove(t.Context(), oddID))
	must(t, leader.Sweep(t.Context()))
	must(t, worker.Wait())
	for _, folder := range []string{stormsDir, assignmentsDir, workerbeatsDir, errorsDir} {
		if left, err := leader.link.children(t.Context(), c.paths.of(folder)); len(left) != 1 || left[0] != "other" || err != nil {
			t.Errorf("%s holds %q, %v", folder, left, err)
		}
	}
}

func TestTheNewestErrorsAreKeptAndLongOnesAbridged(t *testing.T) {
	conf := startZooKeeper(t)
	leader, c := lead(t, conf), connect(t, conf)
	must(t, leader.Create(t.Context(), oneWorker("t", 1, 1), nil))
	for i := range 13 {
		must(t, c.ReportError(t.Context(), "t", "a/b", stats.ErrorReport{Text: fmt.Sprint(i)}))
	}
	must(t, c.ReportError(t.Context(), "t", "..", stats.ErrorReport{Text: "start" + strings.Repeat("é", 1<<20) + "end"}))

	reports, err := c.Errors(t.Context(), "t", 100)
	must(t, err)
	if got := reports["a/b"]; len(got) != ErrorsKept || got[0].Text != "12" || got[ErrorsKept-1].Text != "3" {
		t.Errorf("kept %+v", got)
	}
	text := reports[".."][0].Text
	if len(text) > maxErrorBytes || strings.ContainsRune(text, utf8.RuneError) || !strings.HasPrefix(text, "start") || !strings.HasSuffix(text, "end") {
		t.Errorf("the long error has %d bytes: %.20q", len(text), text)
	}
}

func TestAPulseSpeaksForAllOfAWorkersTasks(t *testing.T) {
	conf := startZooKeeper(t)
	leader, c, state := lead(t, conf), connect(t, conf), oneWorker("t", 3, 1)
	must(t, leader.Create(t.Context(), state, nil))
	for _, last := range []stats.Task{{Started: true}, {Idle: true}} {
		beats := beatsOf(state, stats.Task{Started: true, Idle: true, Progress: 2})
		beat := beats[3]
		beat.Stats = last
		beats[3] = beat
		must(t, errors.Join(c.WriteHeartbeats(t.Context(), "t", beats), leader.Sync(t.Context())))
		pulses, err := leader.Pulses(t.Context(), state)
		must(t, err)
		if got := pulses[0].Stats; got.Started != last.Started || got.Idle != last.Idle || got.Progress != 4 {
			t.Errorf("with a last task of %+v the pulse is %+v", last, got)
		}
	}
}
