package engine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/shell"
)

// keep makes a bolt that records the first value of each tuple.
func keep(got *testenv.List[any]) func() topology.BasicBolt {
	return basic(func(_ context.Context, in *topology.Tuple, _ *topology.BasicCollector) { got.Add(in.Value(0)) })
}

// sourceOf emits the values, each tracked by its place.
func sourceOf[T any](values ...T) *source {
	return &source{count: len(values), emit: func(out *topology.SpoutCollector, n int) { out.EmitTracked(n, values[n]) }}
}

// A pipeline is a Go spout, the shell bolt "child", and a Go bolt.
type pipeline struct {
	*rig
	got, logged testenv.List[any]
}

func newPipeline(t *testing.T, s *source, command shell.Command, conf topology.Config) *pipeline {
	t.Helper()
	p := new(pipeline)
	p.rig = newRig(t, func(b *topology.Builder) {
		b.MessageTimeout(time.Hour)
		for key, value := range conf {
			b.Set(key, value)
		}
		b.Spout("source", s.spout)
		b.Bolt("child", shell.Bolt(command)).ShuffleGrouping("source")
		b.BasicBolt("sink", keep(&p.got)).ShuffleGrouping("child")
	})
	p.log = slog.New(slog.NewTextHandler(p, &slog.HandlerOptions{Level: slog.LevelDebug}))
	return p
}

func runPipeline(t *testing.T, s *source, command shell.Command, conf topology.Config) *pipeline {
	t.Helper()
	p := newPipeline(t, s, command, conf)
	p.startAll()
	return p
}

func (p *pipeline) Write(entry []byte) (int, error) {
	p.logged.Add(string(entry))
	return len(entry), nil
}

func (p *pipeline) logText() string { return fmt.Sprint(p.logged.All()...) }

// awaitChildError waits for the error of "child", which must be its only one and hold each of parts.
func awaitChildError(r *rig, parts ...string) {
	r.tb.Helper()
	r.await("the child has an error", func() bool { return len(r.errorsOf("child")) > 0 })
	reported := r.errorsOf("child")
	if len(reported) > 1 || slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(reported[0], part) }) {
		r.tb.Errorf("got the errors %q; want one with %q", reported, parts)
	}
}

func expectNoChildError(r *rig) {
	r.tb.Helper()
	if reported := r.errorsOf("child"); len(reported) > 0 {
		r.tb.Errorf("the child has the errors %q", reported)
	}
}

func notesIn(path string) []string {
	text, _ := os.ReadFile(path)
	return strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' })
}

// awaitGone waits until the processes that a child noted have ended. Nobody need have reaped them.
func awaitGone(r *rig, notes string) {
	r.tb.Helper()
	for pid := range strings.FieldsSeq(notesIn(notes)[0]) {
		r.await("process "+pid+" has ended", func() bool {
			stat, err := os.ReadFile("/proc/" + pid + "/stat")
			if _, hasProc := os.Stat("/proc/self"); hasProc != nil {
				return exec.Command("kill", "-0", pid).Run() != nil
			}
			return err != nil || strings.Contains(string(stat), ") Z ")
		})
	}
}

func TestAChildIsToldItsPlace(t *testing.T) {
	t.Parallel()
	command := childCommand("describe", "two words", "$HOME; *", "")
	command.Env = map[string]string{"WIND": "gale "}
	p := newPipeline(t, sourceOf("hello"), command, topology.Config{
		"own.key": 9007199254740993, config.Environment.Name: map[string]string{"WIND": "calm", "RAIN": "heavy"},
	})
	p.plan.Resources, _ = filepath.EvalSymlinks(t.TempDir())
	p.startAll().await("the child answers", func() bool { return p.got.Len() == 1 })

	var got config.Config
	if err := json.Unmarshal([]byte(p.got.All()[0].(string)), &got); err != nil {
		t.Fatal(err)
	}
	setup := got["setup"].(object)
	conf := setup["conf"].(object)
	for _, check := range []struct {
		got  any
		want string
	}{
		{got["in"], `{"comp":"source","id":"1","stream":"default","task":3,"tuple":["hello"]}`},
		{got["args"], `["two words","$HOME; *",""]`},
		{got["env"], `"gale heavy"`},
		{got["dir"], toJSON(p.plan.Resources)},
		{[]any{conf["own.key"], conf["topology.debug"], conf["topology.message.timeout.secs"]}, `[9007199254740993,false,3600]`},
		{setup["context"], toJSON(object{
			"componentid": "child", "taskid": 1, "task->component": object{"1": "child", "2": "sink", "3": "source"},
			"streams": []any{"default"}, "stream->outputfields": object{"default": []any{"n"}},
			"stream->target->grouping": object{"default": object{"sink": object{"type": "SHUFFLE"}}},
			"source->stream->grouping": object{"source": object{"default": object{"type": "SHUFFLE"}}},
			"source->stream->fields":   object{"source": object{"default": []any{"n"}}},
		})},
	} {
		if toJSON(check.got) != check.want {
			t.Errorf("got %s; want %s", toJSON(check.got), check.want)
		}
	}
	if err := p.worker(0).stop(); err != nil {
		t.Error(err)
	}
	if _, err := os.Stat(setup["pidDir"].(string)); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("the pid folder is left: %v", err)
	}
}

func TestACommandIsFoundAlongTheChildsPath(t *testing.T) {
	t.Parallel()
	command, dir := childCommand("relay"), t.TempDir()
	if err := os.Symlink(command.Args[0], filepath.Join(dir, "in-a-virtualenv")); err != nil {
		t.Fatal(err)
	}
	command.Args[0], command.Env = "in-a-virtualenv", map[string]string{"PATH": dir}
	s := sourceOf(1)
	runPipeline(t, s, command, nil).await("the tuple is acked", s.allAcked)
}

func TestValuesComeBackFromAChild(t *testing.T) {
	t.Parallel()
	same := []any{
		nil, true, int64(math.MinInt64), uint64(math.MaxUint64), 2.0, 1e-300, math.Inf(-1), "", "\nend\n", "\"\\\x00 風 🌬",
		strings.Repeat("large", 1<<18), []any{int64(1), []any{"a", nil}}, object{"k": object{"風": 0.5}},
	}
	sent := append(slices.Clone(same), []byte("gale"), time.Date(2030, 1, 2, 3, 4, 5, 6, time.UTC), topology.Object(struct{ Speed int }{9}))
	want := append(slices.Clone(same), "Z2FsZQ==", "2030-01-02T03:04:05.000000006Z", object{"Speed": int64(9)})
	s := sourceOf(sent...)
	p := runPipeline(t, s, childCommand("relay"), nil)
	p.await("all have ended", s.allEnded)
	if got := p.got.All(); !reflect.DeepEqual(got, want) {
		t.Errorf("%.2000s", cmp.Diff(want, got))
	}
}

func TestAChildsTreesSpanWorkers(t *testing.T) {
	t.Parallel()
	s := &source{count: 3000}
	r := run(t, func(b *topology.Builder) {
		b.Workers(2)
		b.MessageTimeout(time.Hour)
		b.Set(config.QueueTuples.Name, 64)
		b.Spout("source", s.spout)
		b.Bolt("child", shell.Bolt(childCommand("relay"))).Parallelism(2).ShuffleGrouping("source")
		b.Bolt("judge", plain(func(_ context.Context, in *topology.Tuple, out *topology.Collector) {
			if in.Int(0)%10 == 0 {
				out.Fail(in, nil)
			}
			out.Ack(in)
		})).ShuffleGrouping("child")
	})
	r.await("all have ended", s.allEnded)
	if s.acked() != 2700 || len(s.failures()) != 300 {
		t.Errorf("%d were acked and %d failed; want 2700 and 300", s.acked(), len(s.failures()))
	}
	r.await("each is counted", func() bool {
		var executed, acked int64
		for _, task := range r.statsOf("child") {
			for _, in := range task.Inputs {
				executed, acked = executed+in.Executed, acked+in.Acked
			}
		}
		return executed == 3000 && acked == 3000
	})
}

func TestTaskIDsAndDirectEmits(t *testing.T) {
	t.Parallel()
	command := childCommand("router")
	command.Outputs = append(command.Outputs, topology.Stream{ID: "direct", Fields: []string{"n", "tasks"}, Direct: true})
	s := &source{count: 300}
	var routed, direct testenv.List[string]
	r := run(t, func(b *topology.Builder) {
		b.Spout("source", s.spout)
		b.Bolt("child", shell.Bolt(command)).ShuffleGrouping("source")
		b.BasicBolt("keyed", basic(func(ctx context.Context, in *topology.Tuple, _ *topology.BasicCollector) {
			if own := topology.TaskFrom(ctx).ID(); in.Stream() == "direct" {
				direct.Add(fmt.Sprint(in.Int(0), own, in.Value(1)))
			} else {
				routed.Add(fmt.Sprint(in.Int(0), own, []int{own, 5, 6}))
			}
		})).Parallelism(3).FieldsGrouping("child", "n").DirectGrouping("child").OnStream("direct")
		b.BasicBolt("listeners", basic(drop)).Parallelism(2).AllGrouping("child")
	})
	r.await("all are acked", s.allAcked)
	want, got := slices.Sorted(slices.Values(routed.All())), slices.Sorted(slices.Values(direct.All()))
	if diff := cmp.Diff(want, got); diff != "" || len(got) != s.count {
		t.Errorf("of %d direct tuples: %s", len(got), diff)
	}
	expectNoChildError(r)
}

func TestAChildBatchesOnTicks(t *testing.T) {
	t.Parallel()
	s := &source{count: 500}
	p := runPipeline(t, s, childCommand("batcher"), topology.Config{config.TickInterval.Name: 0.05})
	p.await("all are acked", s.allAcked)
	var total int64
	for _, count := range p.got.All() {
		if n, isCount := count.(int64); isCount {
			total += n
		}
	}
	if total != 500 || !s.eachAckedOnce() {
		t.Errorf("the batches hold %d tuples; want 500, each acked once", total)
	}
	expectNoChildError(p.rig)
}

func TestAChildsLogsErrorsAndMetrics(t *testing.T) {
	t.Parallel()
	s := sourceOf(`{"command": "log", "msg": "usual"}
		{"command": "log", "msg": "fine", "level": 1}
		{"command": "log", "msg": "grave", "level": 4}
		{"command": "error", "msg": "no database"}
		{"command": "metrics", "name": "rows", "params": 3}
		{"command": "metrics", "name": "rows", "params": null}
		{"command": "metrics", "name": "load", "params": 0.25}
		{"command": "of the future"}
		{"command": "ack", "id": ID}`)
	p := runPipeline(t, s, childCommand("obedient"), nil)
	p.await("the tuple is acked", s.allAcked)
	awaitChildError(p.rig, "Shell Process Exception: no database")
	for _, want := range []string{"INFO msg=usual component=child task=1 pid=", "DEBUG msg=fine", "ERROR msg=grave", `command="of the future"`} {
		if !strings.Contains(p.logText(), want) {
			t.Errorf("the log lacks %q:\n%s", want, p.logText())
		}
	}
	if diff := cmp.Diff(map[string]float64{"rows": 4, "load": 0.25}, p.statsOf("child")[0].Metrics); diff != "" {
		t.Error(diff)
	}
}

func TestAChildsMistakesCostOnlyTheirTuples(t *testing.T) {
	t.Parallel()
	const ack = "\n" + `{"command": "ack", "id": ID}`
	for _, test := range []struct {
		sends, reported string
		acked           bool
	}{
		{`{"command": "fail", "id": ID}` + ack, "", false},
		{`{"command": "emit", "anchors": [ID], "tuple": [1, 2], "need_task_ids": false}` + ack, "it has 2 values", false},
		{`{"command": "emit", "anchors": [ID], "tuple": [1], "stream": "other", "need_task_ids": false}` + ack, `stream "other"`, false},
		{`{"command": "emit", "anchors": [ID], "tuple": [1], "task": 2}` + ack, "not direct", false},
		{`{"command": "emit", "anchors": [ID, "77"], "tuple": [1], "need_task_ids": false}` + ack, `no tuple with the id "77"`, false},
		{ack[1:] + "\n" + `{"command": "emit", "anchors": [ID], "tuple": [1], "need_task_ids": false}`, "emit first, then ack", true},
		{`{"command": "ack", "id": "77"}` + ack + ack, `ack was ignored`, true},
		{`{"command": "metrics", "name": "m", "params": [1]}` + ack, `metric "m" is not kept`, true},
	} {
		t.Run(test.reported, func(t *testing.T) {
			t.Parallel()
			s := sourceOf(test.sends, `{"command": "emit", "anchors": [ID], "tuple": ["after"], "need_task_ids": false}`+ack)
			p := runPipeline(t, s, childCommand("obedient"), nil)
			p.await("both have ended", s.allEnded)
			if acked := len(s.failures()) == 0; acked != test.acked || !slices.Equal(p.got.All(), []any{"after"}) {
				t.Errorf("got the failures %v and the tuples %v", s.failures(), p.got.All())
			}
			if test.reported == "" {
				expectNoChildError(p.rig)
			} else {
				awaitChildError(p.rig, test.reported)
			}
		})
	}
}

func TestASpoutsChildHearsItsIDsAsItWroteThem(t *testing.T) {
	t.Parallel()
	for _, ackers := range []int{1, 0} {
		t.Run(fmt.Sprint(ackers, " ackers"), func(t *testing.T) {
			t.Parallel()
			notes := filepath.Join(t.TempDir(), "notes")
			r := run(t, func(b *topology.Builder) {
				b.Set(config.Ackers.Name, ackers)
				b.Spout("child", shell.Spout(childCommand("diary", notes, `null`, `7`, `"7"`, `123456789012345678901234567890`, `{"a":[1.50]}`, `"bad"`)))
				b.Bolt("judge", plain(func(_ context.Context, in *topology.Tuple, out *topology.Collector) {
					if in.String(0) == `"bad"` {
						out.Fail(in, nil)
					}
					out.Ack(in)
				})).ShuffleGrouping("child")
			})
			r.await("five outcomes are heard", func() bool { return len(notesIn(notes)) >= 6 })
			if err := r.worker(0).stop(); err != nil {
				t.Error(err)
			}
			want := []string{`activate ""`, `ack "7"`, `ack 123456789012345678901234567890`, `ack 7`, `ack {"a":[1.50]}`, `fail "bad"`, `deactivate ""`}
			if ackers == 0 {
				want[5] = `ack "bad"`
			}
			got := notesIn(notes)
			slices.Sort(got[1:6])
			slices.Sort(want[1:6])
			if diff := cmp.Diff(want, got); diff != "" {
				t.Error(diff)
			}
			expectNoChildError(r)
		})
	}
}

func TestASpoutsRoundsKeepToItsPendingLimit(t *testing.T) {
	t.Parallel()
	var got testenv.List[any]
	r := run(t, func(b *topology.Builder) {
		b.Spout("child", shell.Spout(childCommand("numbers"))).MaxPending(5)
		b.BasicBolt("sink", keep(&got)).ShuffleGrouping("child")
	})
	r.await("many have arrived", func() bool { return got.Len() > 500 })
	for i, n := range got.All() {
		if n != int64(i) {
			t.Fatalf("tuple %d is %v", i, n)
		}
	}
	expectNoChildError(r)
}
