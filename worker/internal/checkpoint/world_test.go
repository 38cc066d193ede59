package checkpoint

import (
	"container/heap"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"
)

const (
	spouts, tuplesPerSpout = 2, 12
	tuples                 = spouts * tuplesPerSpout
	stormLength            = 4 * time.Second
	simulatedInterval      = 200 * time.Millisecond
)

// The cases that are hard to reach, and that the simulations must reach all the same.
const (
	ackedAfterItsRun = iota
	ackedAfterMissedRuns
	fencedCommit
	fencedClaim
	refusedZombie
)

var rarities = [...]string{
	"commits settled by a later claim", "commits settled after missed runs", "fenced commits", "fenced claims", "refused zombies",
}

type coverage [len(rarities)]int

// A snapshot is a checkpoint's state, or a worker's part of it.
type snapshot struct {
	counts    [tuples]uint8
	positions [spouts]int
}

// An assignment deals the tasks to its workers in turn, so the first worker coordinates.
type assignment struct {
	generation int
	workers    []Worker
	// layers has the number of spouts, of the relays that they feed, and of the counters that those feed.
	layers  [3]int
	onTrial bool
}

// A world is a cluster whose time passes only from one event to the next.
type world struct {
	random    *rand.Rand
	mistake   flaw
	now       time.Duration
	agenda    agenda
	scheduled int
	isCalm    bool
	// spoutsEnd makes both spouts positioned, and has them end. Otherwise the second is an ordinary one.
	spoutsEnd bool

	assignment assignment
	named      int
	alive      map[Worker]*process
	// processes has the values of alive, in an order that does not change from one simulation to the next.
	processes []*process
	wires     []*wire

	// files is the store. A payload is an index into it.
	files  []snapshot
	record struct {
		run       int64
		committed ID
		state     snapshot
	}
	// outageEnd is when ZooKeeper and the store answer again.
	outageEnd time.Duration

	// handedOut counts the tuples that the ordinary spout's source has given. One is orphaned if its spout died with it.
	handedOut       int
	acked, orphaned [tuples]bool

	seen      coverage
	violation error
}

func newWorld(seed uint64, mistake flaw) *world {
	w := &world{random: rand.New(rand.NewPCG(seed, 0)), mistake: mistake, alive: map[Worker]*process{}}
	w.spoutsEnd = w.oneIn(4)
	return w
}

func (w *world) isPositioned(spout int) bool { return spout == 0 || w.spoutsEnd }

func (w *world) violate(format string, args ...any) {
	if w.violation == nil {
		w.violation = fmt.Errorf(format, args...)
	}
}

func (w *world) oneIn(n int) bool { return w.random.IntN(n) == 0 }

// mishap reports whether something goes wrong this time.
func (w *world) mishap(odds int) bool { return !w.isCalm && w.oneIn(odds) }

func (w *world) upTo(limit time.Duration) time.Duration {
	return time.Duration(w.random.Int64N(int64(limit)))
}

// delay is mostly short, and now and then longer than a whole rollback.
func (w *world) delay() time.Duration {
	if w.mishap(25) {
		return w.upTo(500 * time.Millisecond)
	}
	return w.upTo(10 * time.Millisecond)
}

// serviceDelay is how long ZooKeeper or the store takes to get a request.
func (w *world) serviceDelay() time.Duration { return max(0, w.outageEnd-w.now) + w.delay() }

type appointment struct {
	at    time.Duration
	order int
	do    func()
}

type agenda []*appointment

func (a agenda) Len() int      { return len(a) }
func (a agenda) Swap(i, j int) { a[i], a[j] = a[j], a[i] }
func (a agenda) Less(i, j int) bool {
	return a[i].at < a[j].at || a[i].at == a[j].at && a[i].order < a[j].order
}
func (a *agenda) Push(x any) { *a = append(*a, x.(*appointment)) }

func (a *agenda) Pop() any {
	last := (*a)[len(*a)-1]
	*a = (*a)[:len(*a)-1]
	return last
}

func (w *world) after(d time.Duration, do func()) {
	w.scheduled++
	heap.Push(&w.agenda, &appointment{w.now + d, w.scheduled, do})
}

// step makes the next thing happen, and reports whether there was one.
func (w *world) step() bool {
	if len(w.agenda) == 0 {
		return false
	}
	next := heap.Pop(&w.agenda).(*appointment)
	w.now = next.at
	next.do()
	return true
}

// A wire is a connection. It keeps each direction in order, and tells each end of a cut at a time of its own.
type wire struct {
	*world
	ends     [2]*process
	onCut    [2]func()
	busyTill [2]time.Duration
	isData   bool
	isCut    bool
}

func (w *world) connect(from, to *process, onCut [2]func()) *wire {
	l := &wire{world: w, ends: [2]*process{from, to}, onCut: onCut}
	w.wires = append(slices.DeleteFunc(w.wires, func(l *wire) bool { return l.isCut }), l)
	return l
}

func (l *wire) send(toEnd int, deliver func()) {
	l.busyTill[toEnd] = max(l.busyTill[toEnd], l.now+l.delay())
	l.after(l.busyTill[toEnd]-l.now, func() {
		if !l.isCut && !l.ends[toEnd].isDead {
			deliver()
		}
	})
}

func (l *wire) cut() {
	if l.isCut {
		return
	}
	l.isCut = true
	for end, p := range l.ends {
		p.later(l.delay(), l.onCut[end])
	}
}

// strike causes one fault.
func (w *world) strike() {
	switch w.random.IntN(10) {
	case 0, 1:
		if len(w.processes) > 0 {
			w.processes[w.random.IntN(len(w.processes))].die()
		}
	case 2, 3, 4:
		if len(w.wires) > 0 {
			w.cutOne(w.wires[w.random.IntN(len(w.wires))])
		}
	case 5:
		w.outageEnd = w.now + w.upTo(time.Second)
	case 6, 7:
		next := w.assignment
		next.workers = slices.Clone(next.workers)
		next.workers[w.random.IntN(len(next.workers))] = w.newName()
		w.assign(next)
	case 8:
		w.reshape(false)
	case 9:
		w.reshape(true)
		w.after(w.upTo(time.Second), w.endTrial)
	}
}

func (w *world) cutOne(l *wire) {
	if w.mistake == redialledLinks && l.isData && !l.isCut {
		l.isCut = true
		w.after(w.upTo(100*time.Millisecond), func() { l.isCut = false })
		return
	}
	l.cut()
}

func (w *world) newName() Worker {
	w.named++
	return Worker(fmt.Sprint("worker ", w.named))
}

// reshape is a rescale or a replace, which restarts every worker.
func (w *world) reshape(onTrial bool) {
	next := assignment{layers: [3]int{spouts, 1 + w.random.IntN(2), 1 + w.random.IntN(4)}, onTrial: onTrial}
	for range 1 + w.random.IntN(3) {
		next.workers = append(next.workers, w.newName())
	}
	w.assign(next)
}

func (w *world) endTrial() {
	if next := w.assignment; next.onTrial {
		next.onTrial = false
		w.assign(next)
	}
}

// assign starts the new workers. The old ones learn of it late, and one that has been replaced may not until the calm.
func (w *world) assign(next assignment) {
	next.generation = w.assignment.generation + 1
	w.assignment = next
	for _, p := range w.processes {
		if slices.Contains(next.workers, p.name) || !w.mishap(2) {
			p.later(w.serviceDelay(), func() { p.follow(next) })
		}
	}
	for _, name := range next.workers {
		w.supervise(name)
	}
}

// supervise starts a worker that is assigned and is not running.
func (w *world) supervise(name Worker) {
	w.after(w.serviceDelay()+w.upTo(50*time.Millisecond), func() {
		if w.alive[name] == nil && slices.Contains(w.assignment.workers, name) {
			p := &process{world: w, name: name}
			w.alive[name], w.processes = p, append(w.processes, p)
			p.follow(w.assignment)
		}
	})
}

// calm ends the faults.
func (w *world) calm() {
	w.isCalm = true
	w.endTrial()
	w.assign(w.assignment)
}
