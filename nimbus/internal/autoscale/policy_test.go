package autoscale

import (
	"strings"
	"testing"
	"time"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/scaling"
	"github.com/galestream/gale/internal/stats"
)

func TestWhichComponentsKeepTheirTasks(t *testing.T) {
	reads := func(grouping graph.Grouping) []graph.Input { return []graph.Input{{Source: "s", Grouping: grouping}} }
	ticks := config.Config{config.TickInterval.Name: 5}
	for name, test := range map[string]struct {
		graph.Component
		reason string
	}{
		"shuffled":           {graph.Component{Inputs: reads(graph.Shuffle)}, ""},
		"ordinary spout":     {graph.Component{Spout: true}, "keeps no position"},
		"direct":             {graph.Component{Inputs: reads(graph.Direct)}, "direct grouping"},
		"custom":             {graph.Component{Inputs: reads(graph.Custom)}, "custom"},
		"global":             {graph.Component{Inputs: reads(graph.Global)}, "to one task"},
		"broadcast":          {graph.Component{Inputs: reads(graph.All)}, "to all"},
		"own windows":        {graph.Component{Inputs: reads(graph.Shuffle), Config: config.Config{config.TaskKeys.Name: config.FixedTaskKeys}}, "belong to its tasks"},
		"windows in memory":  {graph.Component{Inputs: reads(graph.Shuffle), Config: config.Config{config.HoldsTuples.Name: 9}}, "in memory"},
		"one ticking task":   {graph.Component{Inputs: reads(graph.Shuffle), Config: ticks}, "may add up"},
		"ticking, by key":    {graph.Component{Inputs: reads(graph.Fields), Config: ticks}, ""},
		"ticking, permitted": {graph.Component{Inputs: reads(graph.Shuffle), Config: config.Merge(ticks, config.Config{config.Autoscale.Name: true})}, ""},
	} {
		test.Parallelism = 1
		conf := config.Config{config.Autoscale.Name: true, config.AutoscaleMinTasks.Name: 3}
		c := Components(&graph.Topology{Components: []graph.Component{test.Component}}, conf)[0]
		isFree := test.reason == ""
		if !strings.Contains(c.Fixed, test.reason) || isFree != (c.Fixed == "") || isFree != (c.bounded(1) == 3) {
			t.Errorf("%s gave %+v; want the reason %q", name, c, test.reason)
		}
	}
}

// steady is a situation in which the loads have not changed for a window.
func steady(components []Component, loads map[string]Load) Situation {
	now := time.Unix(1e9, 0)
	for i := range components {
		components[i].Min, components[i].Max = 1, usualMaxTasks
	}
	return Situation{
		Now: now, GrowAfter: growAfter, ShrinkAfter: shrinkAfter, Components: components, SpareTasks: 1000,
		Workers: Workers{Count: 1, Max: 1, TasksEach: 64},
		History: History{}.With(Sample{Start: now.Add(-growAfter), End: now, Loads: loads}, shrinkAfter),
	}
}

func TestSignsThatTheWaitIsNotForTasks(t *testing.T) {
	from := map[string]float64{"s": 50}
	for name, test := range map[string]struct {
		load  Load
		cause scaling.Cause
	}{
		"rows pile up":     {Load{Rate: 50, From: from, Work: 0.1, Busiest: 0.1, Undelivered: 9000}, scaling.SlowStore},
		"tuples fail":      {Load{Rate: 50, From: from, Work: 1, Busiest: 1, Failed: 30}, scaling.SlowStore},
		"a call hangs":     {Load{Work: 1, Busiest: 1, Stuck: true}, scaling.SlowStore},
		"a known hot key":  {Load{Rate: 50, From: from, Work: 1, Busiest: 1, HottestKey: 0.9}, scaling.HotKey},
		"too few in trees": {Load{Rate: 50, From: from, Work: 0.4, Busiest: 0.4}, ""},
	} {
		components := []Component{{ID: "b", Sink: true, Keyed: true, Tasks: 1, Sources: []string{"s"}}, {ID: "s", Spout: true, Tasks: 1}}
		verdict := Decide(steady(components, map[string]Load{"s": {Rate: 50, Held: 0.99}, "b": test.load}))
		var cause scaling.Cause
		for _, hold := range verdict.Holds {
			cause += hold.Cause
		}
		if verdict.Step != nil || cause != test.cause {
			t.Errorf("%s gave the step %+v and the holds %+v", name, verdict.Step, verdict.Holds)
		}
	}
}

func TestTheLoadIsFollowedThroughAJoinAndRoundACycle(t *testing.T) {
	verdict := Decide(steady([]Component{
		{ID: "again", Tasks: 1, Sources: []string{"join"}},
		{ID: "calm", Spout: true, Tasks: 1},
		{ID: "eager", Spout: true, Tasks: 1},
		{ID: "join", Tasks: 1, Sources: []string{"again", "calm", "eager"}},
	}, map[string]Load{
		"calm":  {Rate: 100},
		"eager": {Rate: 100, Held: 0.8},
		"join":  {Rate: 400, From: map[string]float64{"calm": 100, "eager": 100, "again": 200}, Work: 1, Busiest: 1},
		"again": {Rate: 200, From: map[string]float64{"join": 200}, Work: 0.5, Busiest: 0.5},
	}))
	// 600 tuples would enter where 200 do.
	if verdict.Step == nil || verdict.Step.Summary() != "join 1 -> 5 tasks, again 1 -> 3 tasks" {
		t.Errorf("got %+v", verdict.Step)
	}
}

func TestTuplesThatMoveFromQueueToQueueAreNoLoad(t *testing.T) {
	// Credit comes in lumps, so in one window a queue can fill while the next empties. The spout offers 50 tuples a second.
	verdict := Decide(steady([]Component{
		{ID: "relay", Tasks: 1, Sources: []string{"s"}},
		{ID: "s", Spout: true, Tasks: 1},
		{ID: "slow", Tasks: 1, Sources: []string{"relay"}},
	}, map[string]Load{
		"s":     {Rate: 20, Held: 0.6},
		"relay": {Rate: 2, From: map[string]float64{"s": 2}, QueueGrowth: 18},
		"slow":  {Rate: 20, From: map[string]float64{"relay": 20}, QueueGrowth: -18, Work: 1, Busiest: 1},
	}))
	if verdict.Step == nil || verdict.Step.Summary() != "slow 1 -> 4 tasks" {
		t.Errorf("got %+v", verdict.Step)
	}
}

func TestASpoutThatMightDuplicateGetsNoTasks(t *testing.T) {
	spout := []Component{{ID: "s", Spout: true, Keyed: true, Tasks: 1, MayDuplicate: true}}
	verdict := Decide(steady(spout, map[string]Load{"s": {Rate: 50, Work: 1, Busiest: 1, Backlog: &Backlog{Size: 5000, Growth: 100}}}))
	if verdict.Step != nil || len(verdict.Holds) != 1 || verdict.Holds[0].Cause != scaling.FixedTasks {
		t.Errorf("got %+v", verdict)
	}
}

func TestAStepThatWasRolledBackIsRecordedAndNotRepeated(t *testing.T) {
	s := steady([]Component{{ID: "b", Tasks: 1, Sources: []string{"s"}}, {ID: "s", Spout: true, Tasks: 1}},
		map[string]Load{"s": {Rate: 50, Held: 0.75}, "b": {Rate: 50, From: map[string]float64{"s": 50}, Work: 1, Busiest: 1}})
	s.Record, s.RolledBack = Taken(Decide(s), s.Now), "too many connections"
	s.Record = Decide(s).Record
	if d := s.Record.Decisions[0]; d.Outcome != scaling.Failed || !strings.Contains(d.Result, "too many connections") {
		t.Errorf("the decision is %+v", d)
	}
	if verdict := Decide(s); verdict.Step != nil || len(verdict.Holds) != 1 {
		t.Errorf("then came %+v", verdict)
	}
}

func TestTasksThatTheSpoutCannotFeedAreTakenBack(t *testing.T) {
	at := func(tasks int, rate, held float64) Situation {
		work := rate / 50
		return steady([]Component{{ID: "b", Tasks: tasks, Sources: []string{"s"}}, {ID: "s", Spout: true, Tasks: 1}}, map[string]Load{
			"s": {Rate: rate, Held: held}, "b": {Rate: rate, From: map[string]float64{"s": rate}, Work: work, Busiest: work / float64(tasks)},
		})
	}
	for name, test := range map[string]struct {
		rate, held float64
		want       scaling.Outcome
	}{
		"one tuple pending":  {50, 0.99, scaling.TakenBack},
		"a stall":            {0, 1, scaling.TakenBack},
		"two tuples pending": {100, 0.99, scaling.Kept},
		"the load has gone":  {10, 0, scaling.Kept},
	} {
		before, after := at(1, 50, 0.99), at(7, test.rate, test.held)
		after.Record = Taken(Decide(before), before.Now)
		verdict := Decide(after)
		if got := verdict.Record.Decisions[0].Outcome; got != test.want || (verdict.Step != nil) != (got == scaling.TakenBack) {
			t.Errorf("%s gave %q and the step %+v", name, got, verdict.Step)
		}
	}
}

func TestALongHistoryIsBoundedAndKeepsItsPeak(t *testing.T) {
	var h History
	start := time.Unix(1e9, 0)
	for i := range 2000 {
		work := 0.1
		if i == 7 {
			work = 5
		}
		h = h.With(Sample{Start: start, End: start.Add(beat), Loads: map[string]Load{"b": {Work: work}}}, 24*time.Hour)
		start = start.Add(beat)
	}
	var peak float64
	for _, w := range h.windows(growAfter) {
		peak = max(peak, mean(w).work())
	}
	if len(h.Samples) > maxSamples || peak < 5 || h.latest(2000*beat) == nil {
		t.Errorf("%d samples, whose peak is %v", len(h.Samples), peak)
	}
}

func TestTheMeterStartsAgainAfterADisturbance(t *testing.T) {
	topology := &graph.Topology{Components: []graph.Component{{ID: "s", Spout: true}}}
	running := func(millis, run int64) stats.Task {
		return stats.Task{Started: true, Millis: millis, Checkpoints: &stats.Checkpoints{Run: run}}
	}
	for name, test := range map[string]struct {
		next       stats.Task
		generation int64
		samples    int
	}{
		"a new heartbeat":    {running(9000, 1), 1, 2},
		"the same heartbeat": {running(6000, 1), 1, 1},
		"a restarted worker": {running(100, 1), 1, 0},
		"a rollback":         {running(9000, 2), 1, 0},
		"a new assignment":   {running(9000, 1), 2, 0},
		"no heartbeat":       {stats.Task{}, 1, 0},
	} {
		var m Meter
		now := time.Unix(1e9, 0)
		m.Observe(topology, 1, map[int]Reading{1: {Stats: running(3000, 1)}}, now, time.Hour)
		m.Observe(topology, 1, map[int]Reading{1: {Stats: running(6000, 1)}}, now.Add(beat), time.Hour)
		m.Observe(topology, test.generation, map[int]Reading{1: {Stats: test.next}}, now.Add(2*beat), time.Hour)
		if len(m.History.Samples) != test.samples {
			t.Errorf("%s left %d samples; want %d", name, len(m.History.Samples), test.samples)
		}
	}
}
