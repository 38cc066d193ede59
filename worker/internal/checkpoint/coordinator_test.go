package checkpoint

import (
	"slices"
	"testing"
	"time"
)

// A bench has a coordinator with one worker, and an interval of a second.
type bench struct {
	*Coordinator
	now time.Duration
}

func newBench() *bench {
	b := &bench{Coordinator: NewCoordinator(time.Second)}
	b.Step(0, Assigned{Workers: []Worker{"a"}})
	b.Step(0, LinkUp{Worker: "a"})
	b.start()
	return b
}

func (b *bench) start() {
	b.Step(b.now, Claimed{Run: b.Status().Run + 1, Committed: b.Status().Committed})
	b.hear(Message{Kind: Ready})
}

func (b *bench) hear(m Message) {
	m.Run = b.Status().Run
	b.Step(b.now, Received{From: "a", Message: m})
}

func (b *bench) commit(hold time.Duration) {
	open := b.Status().Open
	b.hear(Message{Kind: Part, Checkpoint: open, Hold: hold})
	b.Step(b.now, Recorded{Checkpoint: open})
}

// await lets time pass until the coordinator has left a phase, and returns how much that took.
func (b *bench) await(t *testing.T, phase Phase) time.Duration {
	t.Helper()
	began := b.now
	if b.Status().Phase == phase {
		b.now, _ = b.Deadline()
		b.Step(b.now, Woken{})
	}
	if b.Status().Phase == phase {
		t.Fatalf("the coordinator stays in phase %d", phase)
	}
	return b.now - began
}

func TestTheIntervalRunsFromTheCommitAndIsFourHoldsAtLeast(t *testing.T) {
	b := newBench()
	var waits []time.Duration
	for _, hold := range []time.Duration{0, 2 * time.Second, time.Millisecond, 0} {
		b.hear(Message{Kind: Changed})
		waits = append(waits, b.await(t, Flowing))
		b.now += time.Minute
		b.commit(hold)
	}
	if want := []time.Duration{time.Second, time.Second, 8 * time.Second, time.Second}; !slices.Equal(waits, want) {
		t.Errorf("it waited %v, want %v", waits, want)
	}
	b.Step(b.now+time.Hour, Woken{})
	if _, ok := b.Deadline(); ok || b.Status().Phase != Flowing {
		t.Error("an idle topology takes a checkpoint")
	}
}

func TestWantedAndEndedDoNotWaitForTheInterval(t *testing.T) {
	b := newBench()
	b.hear(Message{Kind: Wanted})
	b.hear(Message{Kind: Ended})
	b.commit(0)
	if s := b.Status(); s.IsFinished || s.Committed.Number != 1 || s.Open.Number != 2 {
		t.Fatalf("after a checkpoint that opened before the end: %+v", s)
	}
	b.commit(0)
	if s := b.Status(); !s.IsFinished || s.Phase != Flowing {
		t.Errorf("after the last checkpoint: %+v", s)
	}
}

func TestARequestIsServedOnlyByALaterCheckpointOfAnyRun(t *testing.T) {
	b := newBench()
	b.hear(Message{Kind: Wanted})
	b.Step(0, Requested{})
	b.commit(0)
	b.hear(Message{Kind: Lost})
	if b.Status().Served != 0 {
		t.Fatal("a checkpoint served a request that came after its barrier")
	}
	b.start()
	b.commit(0)
	if b.Status().Served != 1 {
		t.Error("the request was forgotten in the rollback")
	}
}

func TestOnlyRunsThatKeepFailingBackOff(t *testing.T) {
	b := newBench()
	fail := func() time.Duration {
		defer b.start()
		b.hear(Message{Kind: Lost})
		return b.await(t, Pausing)
	}
	var pauses []time.Duration
	for range 100 {
		pauses = append(pauses, fail())
	}
	if pauses[0] != 0 || pauses[1] != shortestPause || !slices.IsSorted(pauses) || pauses[99] != longestPause {
		t.Errorf("the pauses were %v", pauses)
	}
	b.now += steadyRun
	if pause := fail(); pause != 0 {
		t.Errorf("a run that lasted is followed by a pause of %v", pause)
	}
	b.hear(Message{Kind: Wanted})
	b.commit(0)
	if pause := fail(); pause != 0 {
		t.Errorf("a run that committed is followed by a pause of %v", pause)
	}
}

func TestATasksFailureExplainsTheLinksThatItBroke(t *testing.T) {
	b := newBench()
	b.hear(Message{Kind: Cut, Cause: "a link broke"})
	b.hear(Message{Kind: Lost, Cause: "a bolt panicked"})
	if s := b.Status(); s.Cause != "a bolt panicked" || s.Rollbacks != 1 {
		t.Errorf("%+v", s)
	}
}

func TestAnotherRunsCheckpointOfTheSameNumberAcksNothing(t *testing.T) {
	var p Participant
	p.Step(Received{Message: Message{Kind: Prepare, Run: 1}})
	p.Step(Received{Message: Message{Kind: Start, Run: 1}})
	p.Step(Received{Message: Message{Kind: Barrier, Run: 1, Checkpoint: ID{1, 1}}})
	for _, a := range p.Step(Received{Message: Message{Kind: Prepare, Run: 5, Checkpoint: ID{3, 1}}}) {
		if _, isAck := a.(Acknowledge); isAck {
			t.Error("the spouts got acks")
		}
	}
}
