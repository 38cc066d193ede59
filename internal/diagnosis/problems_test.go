package diagnosis

import (
	"strings"
	"testing"
	"time"

	"github.com/galestream/gale/internal/stats"
)

func TestEachTroubleIsAProblemWhileItLasts(t *testing.T) {
	now := time.Now()
	// twice is an error that last happened so many seconds ago, and once before.
	twice := func(component, text string, last, before int) Surroundings {
		first := stats.ErrorReport{Text: text, Time: now.Add(-time.Duration(before) * time.Second)}.Completed()
		second := stats.ErrorReport{Text: text, Time: now.Add(-time.Duration(last) * time.Second)}.Completed()
		return Surroundings{Errors: map[string][]stats.ErrorReport{component: {first.Join(second)}}}
	}
	rollbacks := []stats.Rollback{{Time: now}, {Time: now.Add(-time.Second)}, {Time: now.Add(-2 * time.Second)}}
	const death, panicked = "the worker exited with status 2", "panic: no\n\nmain.f()\n\t/src/main.go:7"
	for name, c := range map[string]struct {
		change func(*Reading)
		around Surroundings
		want   string
	}{
		"healthy":                    {},
		"a worker dies every 15 s":   {around: twice("__system", death, 10, 25), want: "critical worker_dying"},
		"and every five minutes":     {around: twice("__system", death, 290, 590), want: "critical worker_dying"},
		"and has stopped dying":      {around: twice("__system", death, 100, 115)},
		"a lone death":               {around: twice("__system", death, 10, 9000), want: "warning worker_dying"},
		"a panic":                    {around: twice("first", panicked, 1, 2), want: "warning crashing"},
		"ordinary errors":            {around: twice("first", "no such user", 1, 2)},
		"no supervisor":              {around: Surroundings{Unsupervised: []string{"a:1"}}, want: "critical unsupervised"},
		"short of slots":             {around: Surroundings{Shortfall: "1 of 2"}, want: "warning unscheduled"},
		"silent":                     {change: func(r *Reading) { r.Silent, r.Stats.Blocker = true, &stats.Blocker{} }, want: "critical not_reporting"},
		"silent while it starts":     {func(r *Reading) { r.Silent = true }, Surroundings{IsSettling: true}, "warning not_reporting"},
		"blocked, and short as well": {func(r *Reading) { r.Stats.Blocker = &stats.Blocker{} }, Surroundings{Shortfall: "x"}, "critical blocked, warning unscheduled"},
		"an idle checkpoint":         {change: func(r *Reading) { r.Stats.Checkpoints = &stats.Checkpoints{Last: 1, AgeMillis: 1e9} }},
		"an open checkpoint":         {change: func(r *Reading) { r.Stats.Checkpoints = &stats.Checkpoints{OpenAgeMillis: 1e5} }, want: "critical checkpoint_slow"},
		"rollbacks":                  {change: func(r *Reading) { r.Stats.Checkpoints = &stats.Checkpoints{RecentRollbacks: rollbacks} }, want: "critical rolling_back"},
		"a sink's store is down": {
			func(r *Reading) {
				r.Stats.Metrics, r.Stats.Warnings = map[string]float64{stats.UndeliveredRows: 5}, []string{"5 " + stats.RowsAreUndelivered + ": refused"}
			},
			twice("first", stats.CannotWriteBatch, 1, 2), "critical sink_failing",
		},
		"it is back, and new rows await their checkpoint": {
			func(r *Reading) { r.Stats.Metrics = map[string]float64{stats.UndeliveredRows: 5} },
			twice("first", stats.CannotWriteBatch, 1, 2), "",
		},
		"it is back, and the sink is still full": {
			func(r *Reading) {
				r.Stats.Metrics, r.Stats.Warnings = map[string]float64{stats.UndeliveredRows: 5}, []string{"so many " + stats.RowsAreUndelivered + " that it waits"}
			},
			twice("first", stats.CannotWriteBatch, 1, 2), "warning held_up",
		},
	} {
		reading := task("first", 100, 5, 0)
		if c.change != nil {
			c.change(&reading)
		}
		c.around.Now = now
		var got []string
		for _, p := range Of(chain, []Reading{reading}, c.around).Problems {
			got = append(got, string(p.Severity)+" "+p.Kind)
		}
		if strings.Join(got, ", ") != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestNeitherASleepingSpoutNorAFewTuplesRaiseAnAlarm(t *testing.T) {
	view := Of(chain, []Reading{
		task("source", 0, 100, 0), task("first", 20, 70, 0), task("first", 0, 0, 0), task("second", 9000, 5, 0), task("second", 0, 0, 0),
	}, Surroundings{})
	source, first, second := view.Components[0], view.Components[1], view.Components[2]
	if view.Busy != 0 || source.Busy != 0 || source.InSource != 1 || first.Skew != 0 || second.Skew != 2 || len(view.Problems) > 0 {
		t.Errorf("got %+v", view)
	}
}

func TestTheEarliestSourceThatIsNotIdleHoldsTheWatermark(t *testing.T) {
	var sources []Reading
	for id, w := range []stats.Watermark{{Time: time.Unix(1, 0), Idle: true}, {Time: time.Unix(3, 0)}, {Time: time.Unix(2, 0), Holder: "clicks/7"}} {
		sources = append(sources, Reading{ID: id, Component: "source", Stats: stats.Task{Watermark: &w, Metrics: map[string]float64{stats.BacklogRecords: 5, stats.KafkaLag: 900}}})
	}
	view := Of(chain, sources, Surroundings{})
	if held := view.Watermark; held.Task != 2 || held.Holder != "clicks/7" || *view.Components[0].Backlog.Records != 15 {
		t.Errorf("got %+v", view)
	}
	sources[1].Silent = true
	if view := Of(chain, sources, Surroundings{}); view.Watermark != nil || view.Components[0].Backlog != nil {
		t.Errorf("a part passes for the whole: %+v", view)
	}
}

func TestACrashIsToldFromACaughtPanicWhateverItsWords(t *testing.T) {
	now := time.Now()
	const stack = "\n\nmain.f()\n\t/src/main.go:7"
	counted := func(text string, hasEndedTask bool) stats.ErrorReport {
		var tally stats.Tally
		tally.Add(text, hasEndedTask, now)
		return tally.Take()[0]
	}
	for name, c := range map[string]struct {
		component string
		report    stats.ErrorReport
		want      string
	}{
		"a crash":             {"first", counted("panic: failed on the record"+stack, true), "first has crashed once, last 0s ago: panic: failed on the record"},
		"a caught panic":      {"first", counted("panic: no"+stack, false), "first has had a function panic once, last 0s ago: panic: no"},
		"the first release's": {"first", stats.ErrorReport{Text: "panic: no" + stack, Time: now}, "first has crashed once, last 0s ago: panic: no"},
		"the first release's death": {
			"__system", stats.ErrorReport{Text: "the worker exited. Its last output:\noops", Time: now, Host: "a", Port: 1},
			"A worker died 0s ago at a:1: the worker exited",
		},
	} {
		around := Surroundings{Now: now, Errors: map[string][]stats.ErrorReport{c.component: {c.report}}}
		if got := Of(chain, []Reading{task("first", 100, 5, 0)}, around).Warnings; len(got) != 1 || got[0] != c.want {
			t.Errorf("%s: got %q", name, got)
		}
	}
}
