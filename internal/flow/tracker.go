package flow

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"
	"weak"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/flow/track"
	"github.com/galestream/gale/internal/stats"
)

// A Tracker is one task's part in tracking. A spout's has the table of its trees, and a bolt's has a ledger. It is under
// Task.mu, apart from its mail.
type Tracker struct {
	task  *Task
	edges track.EdgeSource
	// unusedEdges is the parent of the tuples that only need counting.
	unusedEdges uint64
	ledger

	// trees is nil for a bolt.
	trees *track.Trees
	// coverage is nil but for a checkpointed topology's spout, whose table then has only outcomes.
	coverage *coverage
	// maxPending is the number of trees at which the spout is no longer asked for tuples.
	maxPending int
	// sweeper fails the trees that have timed out. It runs while isSweeping.
	sweeper    *time.Timer
	isSweeping bool
	mail       mail
	// applying is the mail that has been taken. Its memory and the mail's change places.
	applying track.Reply
}

// mail is where bolts and links leave replies for a spout, without waiting for an emit.
type mail struct {
	isWaiting atomic.Bool

	mu    sync.Mutex
	reply track.Reply
	// acksFrom counts all the acks that have come from each bolt.
	acksFrom map[*Component]int64
}

func newTracker(t *Task) *Tracker {
	k := &Tracker{task: t, edges: track.EdgeSource(rand.Uint64())}
	if !t.component.Spout {
		k.replies = track.NewReplies(t.wiring.ID, t.exchange.sendReply, t.scheduleFlush)
		k.unsettled = map[weak.Pointer[Delivery]]struct{}{}
		return k
	}
	k.trees = track.NewTrees(t.wiring.ID, len(t.component.Streams), rand.Uint64(), t.alertAndSignal)
	k.maxPending = config.MaxSpoutPending.Get(t.component.Config)
	if t.layout.Checkpointed {
		k.coverage = new(coverage)
		k.maxPending = cmp.Or(k.maxPending, defaultUncovered)
	}
	if k.maxPending == 0 || k.maxPending > track.MaxTrees/2 {
		k.maxPending = track.MaxTrees / 2 // the rest is for a call that emits many
	}
	k.sweeper = stoppedTimer(k.sweep)
	k.mail.acksFrom = map[*Component]int64{}
	return k
}

// flush sends a bolt's replies, or applies those that a spout has been sent.
func (k *Tracker) flush() {
	if k.trees == nil {
		k.replies.Flush()
		k.forgetParents()
	} else {
		k.applyMail()
	}
}

// treesOfRoot returns the number of trees that a spout's tracked tuple will be in: one, or none if tracking is off.
func (k *Tracker) treesOfRoot() (int, error) {
	switch {
	case !k.task.layout.tracking && k.coverage == nil:
		return 0, nil
	case k.pending() >= track.MaxTrees:
		return 0, errTooManyTrees
	}
	return 1, nil
}

// pending returns the number of a spout's tuples that await an outcome.
func (k *Tracker) pending() int {
	if k.coverage != nil {
		return k.coverage.pending()
	}
	return k.trees.Pending()
}

var errTooManyTrees = fmt.Errorf("%d tuples are pending, which is all that one spout task can track", track.MaxTrees)

// startTree adds a tree, and returns the lineage of its root, whose parent is the tree itself.
func (k *Tracker) startTree(stream uint16, id any) lineage {
	if k.coverage != nil {
		return k.countedLineage()
	}
	tree := k.trees.Add(stream, id)
	return lineage{1, tree.Root, &tree.Edges}
}

// finishRoot ends a spout's tracked emit. The root is 0 if tracking is off. A tuple with nothing to wait for is acked.
func (k *Tracker) finishRoot(root track.Root, stream uint16, id any, copies int) {
	if root == 0 || root == countedRoot && k.task.component.ServesCalls {
		k.trees.AddOutcome(stream, id, nil)
		return
	}
	if root == countedRoot {
		k.awaitCheckpoint(stream, id)
		return
	}
	k.trees.Expect(root, copies)
	if k.trees.Pending() >= k.maxPending {
		k.task.alert()
	}
	if !k.isSweeping {
		k.scheduleSweep()
	}
}

// refusalDelay keeps a spout that replays a bad emit from Fail from doing nothing else.
const refusalDelay = 10 * time.Millisecond

// failRoot fails a spout's tuple whose emit was refused, as a bolt would: by a reply that comes a little later.
func (k *Tracker) failRoot(stream uint16, id any, message string) {
	self := k.task.wiring.ID
	if k.trees.Full() {
		k.trees.AddOutcome(stream, id, &track.Failure{Reason: track.FailedByTask, Task: self, Message: message})
		return
	}
	root := k.trees.Add(stream, id).Root
	k.finishRoot(root, stream, id, 1) // that copy never leaves, so the tree cannot time out
	reply := &track.Reply{Fails: []track.Fail{{Root: root, Task: self, Message: message}}}
	time.AfterFunc(refusalDelay, func() { k.Receive(reply) })
}

// batchLeaves starts the timeouts of a spout's batch. Time that a tuple has spent waiting for credit does not count.
func (k *Tracker) batchLeaves(batch record) {
	if k.coverage != nil {
		k.coverage.timeOpen(k.task.layout.Now())
		k.noteChange()
		return
	}
	if k.trees.Pending() == 0 {
		return
	}
	now := k.task.layout.Now()
	for ; len(batch) > 0; batch = batch[batch.size():] {
		if batch.trees() > 0 {
			k.trees.Sent(batch.membership(0).Root, now)
		}
	}
}

// scheduleSweep keeps a tree's real timeout within a twentieth of the set one.
func (k *Tracker) scheduleSweep() {
	k.isSweeping = true
	if timeout := k.task.layout.timeout; timeout > 0 {
		k.sweeper.Reset(timeout / 20)
	}
}

func (k *Tracker) sweep() {
	k.task.mu.Lock()
	defer k.task.mu.Unlock()
	k.applyMail()
	k.trees.Expire(k.task.layout.Now() - k.task.layout.timeout)
	k.isSweeping = false
	if k.trees.Pending() > 0 {
		k.scheduleSweep()
	}
}

func (k *Tracker) forgetTrees() {
	k.trees.Forget()
	if k.coverage != nil {
		k.coverage.forget()
	}
	k.sweeper.Stop()
	k.isSweeping = false
}

// Receive takes a reply about a spout's trees. It never waits for an emit, and keeps none of the reply's slices.
func (k *Tracker) Receive(reply *track.Reply) {
	k.mail.add(reply, k.task.layout.ComponentOf(reply.Bolt))
	k.task.scheduleFlush() // it is applied even while the spout's code blocks
	k.task.alertAndSignal()
}

func (m *mail) add(reply *track.Reply, from *Component) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.reply.Append(reply)
	m.acksFrom[from] += int64(len(reply.Acks))
	m.isWaiting.Store(true)
}

// swap takes the mail in exchange for an empty reply.
func (m *mail) swap(empty *track.Reply) {
	m.mu.Lock()
	defer m.mu.Unlock()
	*empty, m.reply = m.reply, *empty
	m.isWaiting.Store(false)
}

func (k *Tracker) applyMail() {
	if k.mail.isWaiting.Load() {
		k.mail.swap(&k.applying)
		k.trees.Apply(&k.applying, k.task.layout.Now())
		k.applying.Clear()
	}
}

// AcksFrom counts the acks that a spout has been sent by a bolt.
func (k *Tracker) AcksFrom(bolt *Component) int64 {
	k.mail.mu.Lock()
	defer k.mail.mu.Unlock()
	return k.mail.acksFrom[bolt]
}

// FailSent fails a spout's trees that have left it, wholly or in part, because a worker or a link was lost.
func (k *Tracker) FailSent() {
	k.task.mu.Lock()
	defer k.task.mu.Unlock()
	k.applyMail()
	k.trees.FailSent()
}

// addStats adds a spout's figures to those that its Output has given.
func (k *Tracker) addStats(figures *stats.Task) {
	figures.Pending = int64(k.pending())
	isCovered := k.coverage == nil || k.coverage.emitsCovered == k.task.Output.emitted()
	figures.Idle = figures.Idle && figures.Pending == 0 && isCovered
	for i, counts := range k.trees.Streams {
		output := &figures.Outputs[i]
		output.Acked, output.Failed, output.CompleteNanos = counts.Acked, counts.Failed, counts.CompleteNanos
	}
	figures.Load = stats.Load{Failures: map[string]int64{}, Latency: stats.Histogram{}}
	for cause, count := range k.trees.Failures {
		figures.Load.Failures[k.nameOf(cause)] += count
	}
	for bucket, count := range k.trees.Latencies {
		if count > 0 {
			figures.Load.Latency[bucket] = count
		}
	}
}

// nameOf returns the key of a cause in [stats.Load.Failures].
func (k *Tracker) nameOf(cause track.Cause) string {
	if cause.Reason == track.TimedOut {
		return stats.TimedOut
	}
	if component := k.task.layout.ComponentOf(cause.Task); component != nil {
		return component.ID
	}
	return stats.WorkerLost
}
