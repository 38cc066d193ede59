package engine

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/topology"
)

var randomSeeds = flag.Int("seeds", 100, "how many topologies TestRandomTopologies tries")

// TestRandomTopologies runs random graphs of every kind of Go bolt, and compares what happens with an oracle's books.
// A seed fixes the graph and which kinds of fault there are, but not the order in which goroutines run.
func TestRandomTopologies(t *testing.T) {
	for seed := range testenv.Seeds(*randomSeeds) {
		t.Run(strconv.Itoa(seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { runRandomTopology(t, uint64(seed)) })
		})
	}
}

const (
	randomTrees = 150
	// noTime is the time of a tuple that has moved within a cycle, where watermarks promise nothing.
	noTime = -1
)

// An oracle keeps its own books of every tuple. On the wire a tuple is only its place in tuples, and a key.
type oracle struct {
	t         *testing.T
	hasFaults bool
	hasCuts   bool
	nodes     map[string]*node
	paths     graph.Paths

	mu     sync.Mutex
	random *rand.Rand
	trees  []*bookedTree
	tuples []bookedTuple
	// seen is by tuple and receiving task, lastFrom by sending and receiving task, and owners by subscription and key.
	seen          map[[2]int]bool
	lastFrom      map[[2]int]int
	owners        map[string]int
	acked, failed int
	// watermarks has, by task, the latest that its current instance has been told.
	watermarks map[int]int64
}

// A node is a component of the random graph.
type node struct {
	id          string
	tasks       int
	kind        boltKind
	pause       time.Duration
	groupings   map[string]graph.Grouping // by source
	copies      int                       // that each of its emits makes
	emits, runs int64                     // under oracle.mu
}

type boltKind int

const (
	basicKind boltKind = iota
	concurrentKind
	plainKind
	// holdingKind keeps its inputs until a tick or a watermark, and then joins them.
	holdingKind
	boltKinds
)

type bookedTree struct {
	// open counts the copies of its tuples that no bolt has finished.
	open               int
	mustFail, hasEnded bool
}

type bookedTuple struct {
	trees []*bookedTree
	time  int64
	hops  int
}

func runRandomTopology(t *testing.T, seed uint64) {
	o := &oracle{
		t: t, hasFaults: seed%2 == 1, hasCuts: seed%4 >= 2, nodes: map[string]*node{}, random: rand.New(rand.NewPCG(seed, 1)),
		seen: map[[2]int]bool{}, lastFrom: map[[2]int]int{}, owners: map[string]int{}, watermarks: map[int]int64{},
	}
	r := newRig(t, o.build)
	r.simulated, o.paths = true, r.plan.Graph.Paths()
	r.startAll()
	r.await("every tree has ended", func() bool {
		if o.hasCuts && o.roll(40) == 0 {
			r.cut(o.roll(len(r.slots)), o.roll(len(r.slots)))
		}
		o.mu.Lock()
		defer o.mu.Unlock()
		return o.acked+o.failed == randomTrees
	})
	isQuiet := func() bool {
		for id := range o.nodes {
			for _, figures := range r.statsOf(id) {
				if figures.Queued > 0 || !figures.Idle || !figures.Started {
					return false
				}
			}
		}
		return true
	}
	time.Sleep(time.Second) // for the spout's last watermark
	r.setActive(false)
	for range 2 { // the tuples of failed trees may still be on their way, or held
		time.Sleep(2 * time.Second)
		r.await("all credit is back", isQuiet)
	}
	o.compareStats(r)
}

func (o *oracle) roll(n int) int {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.random.IntN(n)
}

func (o *oracle) build(b *topology.Builder) {
	b.Workers(1 + o.roll(3))
	if o.roll(2) == 0 {
		b.Set(queueSize, 4<<o.roll(4))
	}
	order := []*node{{id: "spout", tasks: 1 + o.roll(2)}}
	for i := range 2 + o.roll(4) {
		order = append(order, &node{
			id: fmt.Sprint("bolt", i), tasks: 1 + o.roll(3), kind: boltKind(o.roll(int(boltKinds))),
			pause: time.Duration(o.roll(3)) * time.Millisecond, groupings: map[string]graph.Grouping{},
		})
	}
	for _, n := range order {
		o.nodes[n.id] = n
	}
	b.Spout("spout", func() topology.Spout { return &randomSpout{oracle: o} }).Parallelism(order[0].tasks).MaxPending(20 << o.roll(5))
	for i := 1; i < len(order); i++ {
		bolt := o.declare(b, order[i])
		o.subscribe(bolt, order[i], order[o.roll(i)])
		if o.roll(2) == 0 {
			o.subscribe(bolt, order[i], order[o.roll(len(order))]) // which may close a cycle
		}
	}
}

func (o *oracle) declare(b *topology.Builder, n *node) (bolt *topology.BoltDeclarer) {
	if n.kind == basicKind || n.kind == concurrentKind {
		bolt = b.BasicBolt(n.id, topology.Func(func(ctx context.Context, in *topology.Tuple, out *topology.BasicCollector) error {
			if in.IsTick() {
				o.mayCrash()
				return nil
			}
			return o.work(n, []bookedTuple{o.receive(n, topology.TaskFrom(ctx).ID(), in)}, func(id, key any) { out.Emit(id, key) })
		}, "id", "key"))
	} else {
		bolt = b.Bolt(n.id, func() topology.Bolt { return &randomBolt{oracle: o, node: n} })
	}
	if n.kind == concurrentKind {
		bolt.Concurrency(2 + o.roll(6))
	}
	if n.kind == holdingKind || o.roll(3) == 0 {
		bolt.TickEvery(time.Duration(20+o.roll(60)) * time.Millisecond)
	}
	return bolt.Parallelism(n.tasks)
}

func (o *oracle) subscribe(bolt *topology.BoltDeclarer, n, source *node) {
	if _, isSubscribed := n.groupings[source.id]; isSubscribed {
		return
	}
	groupings := []graph.Grouping{graph.Shuffle, graph.LocalOrShuffle, graph.Fields, graph.PartialKey, graph.Global, graph.All, graph.Custom}
	grouping := groupings[o.roll(len(groupings))]
	n.groupings[source.id] = grouping
	source.copies++
	switch grouping {
	case graph.LocalOrShuffle:
		bolt.LocalOrShuffleGrouping(source.id)
	case graph.Fields:
		bolt.FieldsGrouping(source.id, "key")
	case graph.PartialKey:
		bolt.PartialKeyGrouping(source.id, "key")
	case graph.Global:
		bolt.GlobalGrouping(source.id)
	case graph.All:
		bolt.AllGrouping(source.id)
		source.copies += n.tasks - 1
	case graph.Custom:
		bolt.CustomGrouping(source.id, func(tasks []int) topology.Grouper {
			return func(t *topology.Tuple) []int { return []int{tasks[int(t.Int(1))%len(tasks)]} }
		})
	default:
		bolt.ShuffleGrouping(source.id)
	}
}

// book enters a tuple that n is about to emit, and returns its values.
func (o *oracle) book(n *node, tuple bookedTuple) (id, key int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, tree := range tuple.trees {
		tree.open += n.copies
	}
	n.emits++
	o.tuples = append(o.tuples, tuple)
	return len(o.tuples) - 1, o.random.IntN(8)
}

// receive checks that a tuple has come once, in order, to the right task, and ahead of its watermark.
func (o *oracle) receive(n *node, task int, in *topology.Tuple) bookedTuple {
	o.mu.Lock()
	defer o.mu.Unlock()
	n.runs++
	id, source := int(in.Int(0)), o.nodes[in.Source()]
	tuple := o.tuples[id]
	if o.seen[[2]int{id, task}] {
		o.t.Errorf("task %d got tuple %d twice", task, id)
	}
	o.seen[[2]int{id, task}] = true

	lane := [2]int{in.SourceTask(), task}
	if id < o.lastFrom[lane] && n.kind != concurrentKind && source.kind != concurrentKind {
		o.t.Errorf("between tasks %v, tuple %d came after %d", lane, id, o.lastFrom[lane])
	}
	o.lastFrom[lane] = id

	if grouping := n.groupings[source.id]; grouping == graph.Fields || grouping == graph.Custom || grouping == graph.Global {
		key := fmt.Sprint(source.id, " to ", n.id, " with ", in.Int(1))
		if owner, isKnown := o.owners[key]; isKnown && owner != task {
			o.t.Errorf("%s went to tasks %d and %d", key, owner, task)
		}
		o.owners[key] = task
	}

	if o.paths.SharesCycle(source.id, n.id) {
		tuple.time = noTime
	}
	if tuple.time != noTime && tuple.time < o.watermarks[task] {
		o.t.Errorf("%s got a tuple of time %d from %s after watermark %d", n.id, tuple.time, source.id, o.watermarks[task])
	}
	return tuple
}

// mayCrash ends the instance now and then.
func (o *oracle) mayCrash() {
	if o.hasFaults && o.roll(100) == 0 {
		panic("a random fault")
	}
}

// work makes what follows from inputs, or fails in some way. Unless it fails, the caller must ack them.
func (o *oracle) work(n *node, inputs []bookedTuple, emit func(id, key any)) error {
	child := bookedTuple{time: inputs[0].time}
	for _, input := range inputs {
		child.time, child.hops = min(child.time, input.time), max(child.hops, input.hops+1)
		for _, tree := range input.trees {
			if !slices.Contains(child.trees, tree) {
				child.trees = append(child.trees, tree)
			}
		}
	}
	time.Sleep(n.pause)
	if o.roll(1000) == 0 {
		time.Sleep(1200 * time.Millisecond) // longer than a horizon, so that the batch is interrupted
	}
	if child.hops < 5 {
		for range []int{0, 1, 1, 2}[o.roll(4)] {
			emit(o.book(n, child))
		}
	}

	fault := o.roll(300)
	isFaulty := o.hasFaults && fault < 4
	o.mu.Lock()
	for _, input := range inputs {
		for _, tree := range input.trees {
			tree.open--
			tree.mustFail = tree.mustFail || isFaulty
		}
	}
	o.mu.Unlock()
	switch {
	case !isFaulty:
	case fault == 0:
		panic("a random fault")
	case fault == 1:
		runtime.Goexit()
	case fault == 2:
		emit(0, make(chan int))
	default:
		return errors.New("a random fault")
	}
	return nil
}

func (o *oracle) compareStats(r *rig) {
	tasks, timed := r.plan.Graph.Tasks(r.conf), r.plan.Graph.Timed(o.paths)
	for id, n := range o.nodes {
		var emitted, transferred, executed, acked, failed int64
		for _, figures := range r.statsOf(id) {
			for _, output := range figures.Outputs {
				emitted, transferred = emitted+output.Emitted, transferred+output.Transferred
				acked, failed = acked+output.Acked, failed+output.Failed
			}
			for _, input := range figures.Inputs {
				executed += input.Executed
				acked, failed = acked+input.Acked, failed+input.Failed
			}
		}
		o.mu.Lock()
		if emitted != n.emits || transferred != n.emits*int64(n.copies) || executed != n.runs {
			o.t.Errorf("%+v is said to have emitted %d, transferred %d and executed %d", *n, emitted, transferred, executed)
		}
		if id == "spout" && (acked != int64(o.acked) || failed != int64(o.failed)) || id != "spout" && acked+failed > n.runs {
			o.t.Errorf("%+v is said to have %d acks and %d fails", *n, acked, failed)
		}
		for task := range tasks[id].All() {
			// With faults, an instance that has just crashed may still be waiting for it.
			if latest, listens := o.watermarks[task]; listens && timed[id] && latest != randomTrees && !o.hasFaults {
				o.t.Errorf("the last watermark of %s is %d", id, latest)
			}
		}
		o.mu.Unlock()
	}
}

// A randomSpout emits trees in bursts. A tree's time is its number.
type randomSpout struct {
	topology.BaseSpout
	*oracle
	out *topology.SpoutCollector
}

func (*randomSpout) Outputs() []topology.Stream { return topology.Fields("id", "key") }

func (s *randomSpout) Open(_ context.Context, _ *topology.Task, out *topology.SpoutCollector) error {
	s.out = out
	return nil
}

func (s *randomSpout) NextTuple(context.Context) error {
	for range s.roll(12) {
		if tree, number := s.newTree(); tree != nil {
			id, key := s.book(s.nodes["spout"], bookedTuple{trees: []*bookedTree{tree}, time: number})
			s.out.EmitTracked(tree, id, key)
		}
	}
	time.Sleep(time.Duration(s.roll(4)) * 5 * time.Millisecond)
	return nil
}

func (o *oracle) newTree() (tree *bookedTree, number int64) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.trees) == randomTrees {
		return nil, 0
	}
	o.trees = append(o.trees, new(bookedTree))
	return o.trees[len(o.trees)-1], int64(len(o.trees) - 1)
}

func (s *randomSpout) Watermark(context.Context) (time.Time, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return time.Unix(int64(len(s.trees)), 0), false
}

func (s *randomSpout) Ack(_ context.Context, id any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	tree := id.(*bookedTree)
	if *tree != (bookedTree{}) {
		s.t.Errorf("this tree was acked: %+v", *tree)
	}
	tree.hasEnded = true
	s.acked++
}

func (s *randomSpout) Fail(_ context.Context, id any, cause error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	tree := id.(*bookedTree)
	_, isComponents := errors.AsType[*topology.ComponentError](cause)
	isExpected := isComponents && s.hasFaults || errors.Is(cause, topology.ErrWorkerLost) && s.hasCuts
	if tree.hasEnded || !isExpected {
		s.t.Errorf("this tree failed: %+v: %v", *tree, cause)
	}
	tree.hasEnded = true
	s.failed++
}

// A randomBolt is a plain or a holding one.
type randomBolt struct {
	topology.BaseBolt
	*oracle
	node   *node
	task   *topology.Task
	out    *topology.Collector
	held   []*topology.Tuple
	booked []bookedTuple
}

func (*randomBolt) Outputs() []topology.Stream { return topology.Fields("id", "key") }

func (b *randomBolt) Prepare(_ context.Context, task *topology.Task, out *topology.Collector) error {
	b.task, b.out = task, out
	b.mu.Lock()
	defer b.mu.Unlock()
	b.watermarks[task.ID()] = 0
	return nil
}

func (b *randomBolt) Execute(_ context.Context, in *topology.Tuple) {
	if in.IsTick() {
		b.mayCrash()
	} else {
		b.booked = append(b.booked, b.receive(b.node, b.task.ID(), in))
		b.held = append(b.held, b.task.Memory().Hold(in))
	}
	if in.IsTick() || b.node.kind == plainKind {
		b.joinHeld()
	}
}

func (b *randomBolt) Watermark(_ context.Context, watermark time.Time) {
	b.mayCrash()
	b.joinHeld()
	b.mu.Lock()
	defer b.mu.Unlock()
	b.watermarks[b.task.ID()] = watermark.Unix()
}

func (b *randomBolt) joinHeld() {
	if len(b.held) == 0 {
		return
	}
	err := b.work(b.node, b.booked, func(id, key any) { b.out.EmitAnchored(b.held, id, key) })
	for _, t := range b.held {
		if err == nil {
			b.out.Ack(t)
		} else {
			b.out.Fail(t, err)
		}
		b.task.Memory().Release(t)
	}
	b.held, b.booked = nil, nil
}
