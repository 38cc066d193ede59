package flow

import (
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/stats"
)

// A Root names a tree: 16 bits of spout task, 24 of its slot in that task's table, and 24 that tell it from the
// slot's earlier trees, and from those of the task's earlier processes.
type Root uint64

const (
	serialBits = 24
	slotBits   = 24
	// maxTrees is the most that one spout task can have pending.
	maxTrees = 1 << slotBits
)

func (r Root) spout() int { return int(r >> (slotBits + serialBits)) }
func (r Root) slot() int  { return int(r>>serialBits) & (maxTrees - 1) }

// A Reason says why a tree failed.
type Reason uint8

// A Refused tree was failed by a bolt, or by a bad emit.
const (
	Refused Reason = iota
	TimedOut
	WorkerLost
)

// A Failure is the cause of a failed tree. Only a Refused one has a Task and a Message.
type Failure struct {
	Reason  Reason
	Task    int
	Message string
}

// An Outcome is the end of a tree. Its Failure is nil if the tree was acked.
type Outcome struct {
	ID      any
	Failure *Failure
}

// A tree is a tracked tuple and all that was anchored to it.
type tree struct {
	id   any
	root Root // 0 in a free slot
	// edges is the XOR of every edge that has started and not ended.
	edges uint64
	// sent is when the last copy of the root left the outbox, and renewed how much later its timeout was last reset.
	sent, renewed time.Duration
	// unsent counts the copies that have not left.
	unsent int32
	stream uint16
}

// trees is a spout task's table, under its Outbox.mu.
type trees struct {
	outbox     *Outbox
	slots      []tree
	free       []int32
	pending    int
	maxPending int
	serial     uint64
	outcomes   []Outcome
	// latencies and failures are those of all the task's instances.
	latencies [stats.Buckets]int64
	failures  map[string]int64

	sweeper  *time.Timer
	sweeping bool

	// mail is where bolts and links leave verdicts, without waiting for an emit.
	mail struct {
		mu       sync.Mutex
		waiting  atomic.Bool
		verdicts Verdicts
		acks     map[*Component]int64
	}
	folding Verdicts
}

func newTrees(o *Outbox) *trees {
	t := &trees{outbox: o, serial: rand.Uint64(), maxPending: config.MaxSpoutPending.Get(o.component.Config)}
	if t.maxPending == 0 || t.maxPending > maxTrees/2 {
		t.maxPending = maxTrees / 2 // the rest is for a call that emits many
	}
	t.mail.acks = map[*Component]int64{}
	t.sweeper, t.failures = stoppedTimer(t.sweep), map[string]int64{}
	return t
}

func (t *trees) full() bool { return t.pending == maxTrees }

// start makes l the root of a new tree, unless tracking is off.
func (t *trees) start(l *lineage, out *output, id any) error {
	switch {
	case !t.outbox.layout.tracking:
		t.finish(out, id, nil)
	case t.full():
		return fmt.Errorf("%d tuples are pending, which is all that one spout task can track", maxTrees)
	default:
		tree := t.plant(out, id)
		l.root, l.parent = tree.root, &tree.edges
	}
	return nil
}

// plant adds a tree. Acks are folded under the lock that the emit holds, so none is seen before the tree knows all its
// first edges.
func (t *trees) plant(out *output, id any) *tree {
	slot := len(t.slots)
	if last := len(t.free) - 1; last >= 0 {
		slot, t.free = int(t.free[last]), t.free[:last]
	} else {
		t.slots = append(t.slots, tree{})
	}
	t.serial++
	tree := &t.slots[slot]
	tree.id, tree.stream = id, out.index
	tree.root = Root(t.outbox.Task)<<(slotBits+serialBits) | Root(slot)<<serialBits | Root(t.serial&(1<<serialBits-1))
	if t.pending++; t.pending >= t.maxPending {
		t.outbox.alert()
	}
	if !t.sweeping {
		t.scheduleSweep()
	}
	return tree
}

// planted follows a spout's emit. A tree that no task subscribes to is already done.
func (t *trees) planted(l *lineage) {
	if l.parent == nil {
		return
	}
	tree := &t.slots[l.root.slot()]
	if tree.unsent += int32(l.copies); l.copies == 0 {
		t.end(tree, nil)
	}
}

// find returns nil for a tree that has ended.
func (t *trees) find(root Root) *tree {
	if slot := root.slot(); slot < len(t.slots) && t.slots[slot].root == root && root != 0 {
		return &t.slots[slot]
	}
	return nil
}

// stamp starts the timeouts of the trees in a batch that is leaving.
func (t *trees) stamp(batch record) {
	if t.pending == 0 {
		return
	}
	now := t.outbox.layout.Now()
	for ; len(batch) > 0; batch = batch[batch.size():] {
		if batch.trees() == 0 {
			continue
		}
		if tree := t.find(batch.anchor(0).Root); tree != nil {
			tree.sent = now
			tree.unsent--
		}
	}
}

func (t *trees) end(ended *tree, failure *Failure) {
	t.finish(t.outbox.outputs[ended.stream], ended.id, failure)
	t.free = append(t.free, int32(ended.root.slot()))
	t.pending--
	*ended = tree{}
}

func (t *trees) finish(out *output, id any, failure *Failure) {
	if failure == nil {
		out.acked++
	} else {
		out.failed++
		t.failures[t.causeOf(failure)]++
	}
	if len(t.outcomes) == 0 {
		t.outbox.alert()
		signal(t.outbox.wake)
	}
	t.outcomes = append(t.outcomes, Outcome{id, failure})
}

func (t *trees) causeOf(failure *Failure) string {
	if failure.Reason == TimedOut {
		return stats.TimedOut
	}
	if component := t.outbox.layout.ComponentOf(failure.Task); component != nil {
		return component.ID
	}
	return stats.WorkerLost
}

func (t *trees) forget() {
	t.slots, t.free, t.outcomes, t.pending, t.sweeping = nil, nil, nil, 0, false
	t.sweeper.Stop()
}

// Hear takes verdicts for a spout's trees. It never blocks, and keeps none of their slices.
func (o *Outbox) Hear(v *Verdicts) {
	mail := &o.trees.mail
	mail.mu.Lock()
	mail.verdicts.Acks = append(mail.verdicts.Acks, v.Acks...)
	mail.verdicts.Rejections = append(mail.verdicts.Rejections, v.Rejections...)
	mail.verdicts.Resets = append(mail.verdicts.Resets, v.Resets...)
	mail.acks[o.layout.ComponentOf(v.Bolt)] += int64(len(v.Acks))
	mail.waiting.Store(true)
	mail.mu.Unlock()
	o.alert()
	o.arm() // they are folded even while the spout's code blocks
	signal(o.wake)
}

// fold applies the verdicts that have arrived.
func (t *trees) fold() {
	if !t.mail.waiting.Load() {
		return
	}
	t.mail.mu.Lock()
	t.folding, t.mail.verdicts = t.mail.verdicts, t.folding
	t.mail.waiting.Store(false)
	t.mail.mu.Unlock()

	now := t.outbox.layout.Now()
	for _, ack := range t.folding.Acks {
		if tree := t.find(ack.Root); tree != nil {
			if tree.edges ^= ack.Edges; tree.edges == 0 {
				t.outbox.outputs[tree.stream].completeNanos += float64(now - tree.sent)
				t.latencies[stats.Bucket(now-tree.sent)]++
				t.end(tree, nil)
			}
		}
	}
	for _, rejection := range t.folding.Rejections {
		if tree := t.find(rejection.Root); tree != nil {
			t.end(tree, &Failure{Refused, rejection.Task, rejection.Message})
		}
	}
	for _, root := range t.folding.Resets {
		if tree := t.find(root); tree != nil {
			tree.renewed = now - tree.sent
		}
	}
	t.folding.reset()
}

// scheduleSweep keeps a timeout between T and 1.05 T, while there are trees.
func (t *trees) scheduleSweep() {
	if t.sweeping = true; t.outbox.layout.timeout > 0 {
		t.sweeper.Reset(t.outbox.layout.timeout / 20)
	}
}

func (t *trees) sweep() {
	o := t.outbox
	o.mu.Lock()
	defer o.mu.Unlock()
	t.fold()
	deadline, timedOut := o.layout.Now()-o.layout.timeout, &Failure{Reason: TimedOut}
	for i := range t.slots {
		if tree := &t.slots[i]; tree.root != 0 && tree.unsent == 0 && tree.sent+tree.renewed <= deadline {
			t.end(tree, timedOut)
		}
	}
	if t.sweeping = false; t.pending > 0 {
		t.scheduleSweep()
	} else {
		t.slots, t.free = nil, nil
	}
}

// FailSent fails a spout's trees that have left it, wholly or in part, because a worker or a link was lost.
func (o *Outbox) FailSent() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.trees.fold()
	lost := &Failure{Reason: WorkerLost}
	for i := range o.trees.slots {
		if tree := &o.trees.slots[i]; tree.root != 0 && tree.sent != 0 {
			o.trees.end(tree, lost)
		}
	}
}

// A Turn is what a spout's executor needs to know before each call.
type Turn struct {
	// Outcomes are for the spout's Ack and Fail. The slice is reused by the next poll.
	Outcomes []Outcome
	// Ready says that the backlog is empty and that fewer trees than the limit are pending.
	Ready bool
	// Emitted is the number of the task's emits so far.
	Emitted int64
}

// Poll brings turn up to date.
func (o *Outbox) Poll(turn *Turn) {
	o.mu.Lock()
	t := o.trees
	o.alerted.Store(false)
	t.fold()
	if len(turn.Outcomes)+len(t.outcomes) > 0 {
		clear(turn.Outcomes)
		turn.Outcomes, t.outcomes = t.outcomes, turn.Outcomes[:0]
	}
	if !o.backlog.empty() {
		o.drainBacklog()
	}
	turn.Ready, turn.Emitted = o.backlog.empty() && t.pending < t.maxPending, o.progress
	o.mu.Unlock()
}

// AcksFrom counts the acks that a spout has heard from a bolt. It is 0 for any other task.
func (o *Outbox) AcksFrom(component string) int64 {
	if o.trees == nil {
		return 0
	}
	mail := &o.trees.mail
	mail.mu.Lock()
	defer mail.mu.Unlock()
	for bolt, acks := range mail.acks {
		if bolt != nil && bolt.ID == component {
			return acks
		}
	}
	return 0
}
