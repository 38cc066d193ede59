package engine

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/shell"
)

var twoSecondsOfSilence = topology.Config{config.SubprocessTimeout.Name: 2}

// childFaults are the ways to misbehave, with what the error must say.
var childFaults = map[string]string{
	"exit": "exited with status 3", "signal": "was killed by SIGKILL", "close": "closed its stdout", "hang": "was silent for 2s",
	"garble": "not JSON", "mumble": "no command",
}

func TestStrayTextIsReportedAndLosesNothing(t *testing.T) {
	t.Parallel()
	s := &source{count: 200}
	p := runPipeline(t, s, childCommand("chatty"), nil)
	p.await("all have ended", s.allEnded)
	if !s.eachAckedOnce() || p.got.Len() != s.count {
		t.Errorf("%d were acked and %d arrived; want %d", s.acked(), p.got.Len(), s.count)
	}
	awaitChildError(p.rig, "Welcome to my bolt", "Print to stderr")
	for _, want := range []string{`text="got 199 {\"a\": 1}"`, `text="with no line break"`} {
		if !strings.Contains(p.logText(), want) {
			t.Errorf("the log lacks %s", want)
		}
	}
}

func TestALostBoltChildFailsItsTuplesAtOnceAndIsReplaced(t *testing.T) {
	t.Parallel()
	for fault, explanation := range childFaults {
		t.Run(fault, func(t *testing.T) {
			t.Parallel()
			notes, s := filepath.Join(t.TempDir(), "notes"), &source{count: 400, replay: true}
			p := runPipeline(t, s, childCommand("faulty bolt", notes, fault), twoSecondsOfSilence)
			p.await("all are acked, long before their timeout", s.allAcked)
			awaitChildError(p.rig, explanation, "my last words")
			awaitGone(p.rig, notes)
			if failures := s.failures(); len(failures) < 3 || !strings.Contains(failures[0].Error(), explanation) || !s.eachAckedOnce() {
				t.Errorf("%d were acked, after the failures %v", s.acked(), failures)
			}
		})
	}
}

func TestALostSpoutChildIsReplaced(t *testing.T) {
	t.Parallel()
	for fault, explanation := range map[string]string{"exit": childFaults["exit"], "hang": childFaults["hang"], "ack": "which a spout may not"} {
		t.Run(fault, func(t *testing.T) {
			t.Parallel()
			notes, got := filepath.Join(t.TempDir(), "notes"), new(testenv.List[any])
			r := run(t, func(b *topology.Builder) {
				b.Spout("child", shell.Spout(childCommand("faulty spout", notes, fault))).Set(config.SubprocessTimeout.Name, 2)
				b.BasicBolt("sink", keep(got)).ShuffleGrouping("child")
			})
			r.await("the second child emits", func() bool { return got.Len() == 1 })
			awaitChildError(r, explanation, `"next"`, "my last words")
			awaitGone(r, notes)
		})
	}
}

func TestAChildThatCannotStartSaysWhy(t *testing.T) {
	t.Parallel()
	for want, command := range map[string]shell.Command{
		"exited with status 3 before it answered the handshake\n\nIts stderr ended with:\nmy last words": childCommand("misbehave", filepath.Join(t.TempDir(), "notes"), "exit"),
		`"no-such-python": executable file not found`:                                                    {Args: []string{"no-such-python"}, Outputs: topology.Fields("n")},
	} {
		p := runPipeline(t, sourceOf(1), command, nil)
		p.await("it has been tried twice", func() bool { return len(p.errorsOf("child")) >= 2 })
		if own := p.statsOf("child")[0]; own.Started || !strings.Contains(own.StartError, want) {
			t.Errorf("got %+v; want a start error with %q", own, want)
		}
	}
}

func TestStoppingLeavesNoProcess(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"misbehave", "faulty bolt", "faulty spout"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			notes := filepath.Join(t.TempDir(), "notes")
			command := childCommand(name, notes, "hang")
			r := run(t, func(b *topology.Builder) {
				if b.Spout("source", (&source{count: 3}).spout); name == "faulty spout" {
					b.Spout("child", shell.Spout(command))
				} else {
					b.Bolt("child", shell.Bolt(command)).ShuffleGrouping("source")
				}
			})
			r.await("the child hangs", func() bool { return len(notesIn(notes)) > 0 })
			if err := r.worker(0).stop(); err != nil {
				t.Error(err)
			}
			awaitGone(r, notes)
			expectNoChildError(r)
		})
	}
}

// These wait for longer than they work, so they run at once whatever the limit on parallel tests.
func TestHealthyChildrenAreNotKilled(t *testing.T) {
	t.Parallel()
	const backlog = 20
	executed := func(p *pipeline) bool {
		inputs := p.statsOf("child")[0].Inputs
		return len(inputs) > 0 && inputs[0].Executed == backlog
	}
	acked, unacked, late, blocked := &source{count: backlog}, &source{count: backlog}, &source{count: 1}, &source{count: backlog}
	acking := runPipeline(t, acked, childCommand("slow", "500ms", "ack"), twoSecondsOfSilence)
	silent := runPipeline(t, unacked, childCommand("slow", "500ms"), twoSecondsOfSilence)
	starting := runPipeline(t, late, childCommand("slow start"), twoSecondsOfSilence)
	idle := runPipeline(t, new(source), childCommand("relay"), twoSecondsOfSilence)

	unblock := make(chan struct{})
	backPressured := run(t, func(b *topology.Builder) {
		b.MessageTimeout(time.Hour)
		b.Set(config.QueueTuples.Name, 2)
		b.Spout("source", blocked.spout)
		b.Bolt("child", shell.Bolt(childCommand("relay"))).ShuffleGrouping("source").Set(config.SubprocessTimeout.Name, 2)
		b.BasicBolt("sink", basic(func(ctx context.Context, _ *topology.Tuple, _ *topology.BasicCollector) {
			endsBefore(ctx, unblock)
		})).ShuffleGrouping("child")
	})

	notes := filepath.Join(t.TempDir(), "notes")
	paused := run(t, func(b *topology.Builder) {
		b.Spout("child", shell.Spout(childCommand("diary", notes))).Set(config.SubprocessTimeout.Name, 2)
	})
	paused.await("it is active", func() bool { return len(notesIn(notes)) == 1 })
	paused.setActive(false)
	paused.await("it is inactive", func() bool { return len(notesIn(notes)) == 2 })
	time.Sleep(6 * time.Second)
	paused.setActive(true)
	close(unblock)

	paused.await("it is active again", func() bool { return len(notesIn(notes)) >= 3 })
	acking.await("the backlog is acked", acked.allEnded)
	silent.await("the backlog is executed", func() bool { return executed(silent) })
	starting.await("the late child acks", late.allEnded)
	backPressured.await("the blocked child goes on", blocked.allEnded)
	for _, r := range []*rig{acking.rig, silent.rig, starting.rig, idle.rig, backPressured, paused} {
		expectNoChildError(r)
	}
	if got := notesIn(notes); !slices.Equal(got, []string{`activate ""`, `deactivate ""`, `activate ""`}) {
		t.Errorf("the paused spout heard %q", got)
	}
	// Credit and busy time follow the child, and not the pipe.
	if busy := time.Duration(silent.statsOf("child")[0].Inputs[0].ExecuteNanos); busy < backlog*400*time.Millisecond {
		t.Errorf("the silent child was busy for %v", busy)
	}
}

func TestAChildThatNeverAcksCannotFillTheMemory(t *testing.T) {
	t.Parallel()
	s := &source{count: 100, emit: func(out *topology.SpoutCollector, n int) { out.EmitTracked(n, strings.Repeat("x", 100<<10)) }}
	p := runPipeline(t, s, childCommand("slow", "0s"), topology.Config{config.WorkerMemoryMB.Name: 16})
	p.await("all but 4 MB have failed", func() bool { return len(s.failures()) >= 60 })
	if cause := fmt.Sprint(s.failures()[0]); !strings.Contains(cause, config.WorkerMemoryMB.Name) {
		t.Errorf("the cause is %q", cause)
	}
}

func TestASpoutsChildHearsItsAcksAndItsDeactivationAfterOnePoll(t *testing.T) {
	t.Parallel()
	notes := filepath.Join(t.TempDir(), "notes")
	var acks testenv.List[func()]
	r := run(t, func(b *topology.Builder) {
		b.Spout("child", shell.Spout(childCommand("poller", notes)))
		b.Bolt("hold", plain(func(_ context.Context, in *topology.Tuple, out *topology.Collector) {
			acks.Add(func() { out.Ack(in) })
		})).ShuffleGrouping("child")
	})
	r.await("the source is dry", func() bool { return acks.Len() == 200 && slices.Contains(notesIn(notes), "poll") })
	r.setActive(false)
	before := len(notesIn(notes))
	for _, ack := range acks.All() {
		ack()
	}

	// This is all that a kill waits for.
	r.await("the spout is idle", func() bool { return r.statsOf("child")[0].Idle })
	if err := r.worker(0).stop(); err != nil {
		t.Error(err)
	}
	heard := map[string]int{}
	for _, note := range notesIn(notes)[before:] {
		heard[note]++
	}
	if heard["ack"] != 200 || heard["deactivate"] != 1 || heard["poll"] > 1 {
		t.Errorf("the child heard %v", heard)
	}
}

func TestAStopThatGaleAskedForIsNoError(t *testing.T) {
	t.Parallel()
	s := sourceOf(1)
	p := runPipeline(t, s, childCommand("complainer"), nil)
	p.await("the tuple is acked", s.allAcked)
	if err := p.worker(0).stop(); err != nil {
		t.Error(err)
	}
	expectNoChildError(p.rig)
	if !strings.Contains(p.logText(), "SIGTERM") {
		t.Errorf("the child's message is not in the log:\n%s", p.logText())
	}
}
