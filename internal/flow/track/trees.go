package track

import (
	"time"

	"github.com/galestream/gale/internal/stats"
)

// A Reason says why a tree failed.
type Reason uint8

const (
	// FailedByTask is a bolt's fail, a panic while it held a tuple, or a bad emit.
	FailedByTask Reason = iota
	// TimedOut is a tree that was not done within the message timeout.
	TimedOut
	// WorkerLost is a tree that had left its spout when a worker or a link on its way was lost.
	WorkerLost
)

// A Failure is the cause of a failed tree. Only one that is [FailedByTask] has more than a Reason: see [Fail].
type Failure struct {
	Reason    Reason
	Task      int
	Message   string
	Permanent bool
}

// An Outcome is the end of a tree, for the spout's Ack or Fail. Its Failure is nil if the tree was acked.
type Outcome struct {
	ID      any
	Failure *Failure
}

// A Tree is a tracked tuple and all that was anchored to it.
type Tree struct {
	id any
	// Root is 0 while this place in the table is free.
	Root Root
	// Edges is the XOR of every edge that has started and not ended.
	Edges uint64
	// sent is when the latest copy of the spout's tuple left, or 0.
	sent time.Duration
	// extension is how long after that its timeout was last reset.
	extension time.Duration
	// unsent counts the copies of the spout's tuple that have not left. The tree cannot time out until it is 0.
	unsent int32
	stream uint16
}

// StreamCounts are the figures of the trees that began on one stream.
type StreamCounts struct {
	Acked, Failed int64
	// CompleteNanos is the time from leaving the spout to the last ack, summed over the Acked trees.
	CompleteNanos float64
}

// A Cause is a [Failure] without its message.
type Cause struct {
	Reason Reason
	Task   int
}

// Trees is one spout task's table of pending trees. Times are on any one monotonic clock that never reads 0.
type Trees struct {
	spout   int
	table   []Tree
	free    []int32
	pending int
	serial  uint64

	outcomes []Outcome
	// waiting is called when there is an outcome where there was none.
	waiting func()

	// These count the trees of all the task's instances.
	Streams   []StreamCounts
	Latencies [stats.Buckets]int64
	Failures  map[Cause]int64
}

// NewTrees makes the table of the task spout, which has that many streams. The seed must differ from that of the task's
// earlier processes, whose acks may still arrive. The table calls waiting when [Trees.TakeOutcomes] has something new.
func NewTrees(spout, streams int, seed uint64, waiting func()) *Trees {
	return &Trees{spout: spout, serial: seed, waiting: waiting, Streams: make([]StreamCounts, streams), Failures: map[Cause]int64{}}
}

// Pending returns the number of trees that have not ended.
func (t *Trees) Pending() int { return t.pending }

// Full reports whether no tree can be added.
func (t *Trees) Full() bool { return t.pending == MaxTrees }

// Add starts a tree without edges, in a table that is not full. The pointer is valid until the next call of Add. The
// caller must give the tree its first edges before any reply is applied.
func (t *Trees) Add(stream uint16, id any) *Tree {
	index := len(t.table)
	if last := len(t.free) - 1; last >= 0 {
		index = int(t.free[last])
		t.free = t.free[:last]
	} else {
		t.table = append(t.table, Tree{})
	}
	t.serial++
	t.pending++
	tree := &t.table[index]
	tree.id, tree.stream, tree.Root = id, stream, newRoot(t.spout, index, t.serial)
	return tree
}

// Expect says how many copies there are of a new tree's first tuple. [Trees.Sent] may already have counted some. A tree without
// any is done.
func (t *Trees) Expect(root Root, copies int) {
	tree := &t.table[root.index()]
	tree.unsent += int32(copies)
	if copies == 0 {
		t.end(tree, nil)
	}
}

// end gives a tree its outcome, and frees its index.
func (t *Trees) end(tree *Tree, failure *Failure) {
	t.AddOutcome(tree.stream, tree.id, failure)
	t.free = append(t.free, int32(tree.Root.index()))
	t.pending--
	*tree = Tree{}
}

// AddOutcome gives an outcome to a tuple that needs no tree. A stream that the spout does not have is counted nowhere.
func (t *Trees) AddOutcome(stream uint16, id any, failure *Failure) {
	if failure == nil {
		t.Streams[stream].Acked++
	} else {
		t.countFailure(stream, failure)
	}
	if len(t.outcomes) == 0 {
		t.waiting()
	}
	t.outcomes = append(t.outcomes, Outcome{id, failure})
}

// AddAck acks a tuple that needed no tree, and took that long.
func (t *Trees) AddAck(stream uint16, id any, took time.Duration) {
	t.countLatency(stream, took)
	t.AddOutcome(stream, id, nil)
}

func (t *Trees) countLatency(stream uint16, took time.Duration) {
	t.Streams[stream].CompleteNanos += float64(took)
	t.Latencies[stats.Bucket(took)]++
}

func (t *Trees) countFailure(stream uint16, failure *Failure) {
	t.Failures[Cause{failure.Reason, failure.Task}]++
	if int(stream) < len(t.Streams) {
		t.Streams[stream].Failed++
	}
}

// TakeOutcomes returns those since the last call, and reuses the memory of spent, which an earlier call returned.
func (t *Trees) TakeOutcomes(spent []Outcome) []Outcome {
	clear(spent)
	taken := t.outcomes
	t.outcomes = spent[:0]
	return taken
}

// find returns nil for a tree that has ended.
func (t *Trees) find(root Root) *Tree {
	if index := root.index(); index < len(t.table) && t.table[index].Root == root && root != 0 {
		return &t.table[index]
	}
	return nil
}

// Sent says that one copy of a tree's first tuple has left the spout, which starts the tree's timeout.
func (t *Trees) Sent(root Root, now time.Duration) {
	if tree := t.find(root); tree != nil {
		tree.sent = now
		tree.unsent--
	}
}

// Apply takes a reply's items. Those for trees that have ended change nothing.
func (t *Trees) Apply(reply *Reply, now time.Duration) {
	for _, ack := range reply.Acks {
		tree := t.find(ack.Root)
		if tree == nil {
			continue
		}
		tree.Edges ^= ack.Edges
		if tree.Edges == 0 {
			t.countLatency(tree.stream, now-tree.sent)
			t.end(tree, nil)
		}
	}
	for _, fail := range reply.Fails {
		if tree := t.find(fail.Root); tree != nil {
			t.end(tree, &Failure{FailedByTask, fail.Task, fail.Message, fail.Permanent})
		}
	}
	for _, root := range reply.Resets {
		if tree := t.find(root); tree != nil {
			tree.extension = now - tree.sent
		}
	}
}

// Expire fails the trees whose timeouts started at or before a time. An empty table gives back its memory.
func (t *Trees) Expire(started time.Duration) {
	timedOut := &Failure{Reason: TimedOut}
	for i := range t.table {
		if tree := &t.table[i]; tree.Root != 0 && tree.unsent == 0 && tree.sent+tree.extension <= started {
			t.end(tree, timedOut)
		}
	}
	if t.pending == 0 {
		t.table, t.free = nil, nil
	}
}

// FailSent fails, as [WorkerLost], every tree of which a copy has left the spout.
func (t *Trees) FailSent() {
	lost := &Failure{Reason: WorkerLost}
	for i := range t.table {
		if tree := &t.table[i]; tree.Root != 0 && tree.sent != 0 {
			t.end(tree, lost)
		}
	}
}

// Forget drops every tree and outcome, since the instance that would hear of them has ended. The counts stay.
func (t *Trees) Forget() {
	t.table, t.free, t.outcomes, t.pending = nil, nil, nil, 0
}
