package checkpoint

import (
	"slices"
	"time"
)

const maxPending = 4

// An ordinarySpout keeps its tuples until they are acked, and emits again those that are failed.
type ordinarySpout struct {
	// The first covered of pending came before the last barrier.
	pending, failed []int
	covered         int
}

func (s *ordinarySpout) next(w *world) (tuple int, ok bool) {
	switch {
	case len(s.failed) > 0:
		tuple, s.failed = s.failed[0], s.failed[1:]
	case w.handedOut < tuplesPerSpout:
		tuple = tuplesPerSpout + w.handedOut
		w.handedOut++
	default:
		return 0, false
	}
	s.pending = append(s.pending, tuple)
	return tuple, true
}

func (s *ordinarySpout) ack(w *world) {
	for _, tuple := range s.pending[:s.covered] {
		if w.record.state.counts[tuple] == 0 {
			w.violate("%w: %d", errWrongAck, tuple)
		}
		w.acked[tuple] = true
	}
	s.pending, s.covered = s.pending[s.covered:], 0
}

func (s *ordinarySpout) failAll(w *world) {
	for _, tuple := range s.pending {
		if w.record.state.counts[tuple] > 0 {
			w.violate("%w: %d", errWrongFail, tuple)
		}
	}
	s.failed, s.pending, s.covered = append(s.failed, s.pending...), nil, 0
}

func (s *ordinarySpout) orphan(w *world) {
	for _, tuple := range slices.Concat(s.pending, s.failed) {
		w.orphaned[tuple] = true
	}
}

// An item travels from one task to another. It is a tuple, unless it is one of these.
type item int

const barrierItem, endItem item = -1, -2

// A task is a spout, a relay or a counter, by its layer.
type task struct {
	layer, index int
	// inputs has a queue for each task of the layer before. Those that have brought the barrier are parked.
	inputs         [][]item
	parked         []bool
	barriers, ends int
	state          snapshot
	hasChanged     bool
}

// A share is one process's part in one run.
type share struct {
	*process
	run   int64
	shape assignment
	// all has the run's tasks by layer and index, with nil for those of other workers.
	all             [3][]*task
	local           []*task
	outbound        map[Worker]*wire
	links           []*wire
	hasBegun, isOff bool

	open     ID
	frozen   []snapshot
	finished int
}

func newShare(p *process, run int64, shape assignment, restored snapshot) *share {
	s := &share{process: p, run: run, shape: shape, outbound: map[Worker]*wire{}}
	for layer, size := range shape.layers {
		s.all[layer] = make([]*task, size)
		for index := range size {
			if s.placeOf(layer, index) == p.name {
				s.all[layer][index] = s.newTask(layer, index, restored)
				s.local = append(s.local, s.all[layer][index])
			}
		}
	}
	s.soon(s.serviceDelay(), func() { s.report(Message{Kind: Ready}) })
	return s
}

func (s *share) placeOf(layer, index int) Worker {
	for _, size := range s.shape.layers[:layer] {
		index += size
	}
	return s.shape.workers[index%len(s.shape.workers)]
}

func (s *share) newTask(layer, index int, restored snapshot) *task {
	t := &task{layer: layer, index: index}
	if layer == 0 {
		t.state.positions[index] = restored.positions[index]
		return t
	}
	senders := s.shape.layers[layer-1]
	t.inputs, t.parked = make([][]item, senders), make([]bool, senders)
	for tuple, count := range restored.counts {
		if layer == 2 && tuple%s.shape.layers[2] == index {
			t.state.counts[tuple] = count
		}
	}
	return t
}

// soon does something later, unless the run has ended here by then.
func (s *share) soon(d time.Duration, do func()) {
	s.later(d, func() {
		if !s.isOff {
			do()
		}
	})
}

// report goes through the agenda, as the real one goes through a queue. It may therefore outlive its run.
func (s *share) report(m Message) {
	m.Run = s.run
	s.later(0, func() { s.takePart(Happened{Message: m}) })
}

func (s *share) begin() {
	s.hasBegun = true
	s.source.failAll(s.world)
	for _, name := range s.shape.workers {
		peer := s.alive[name]
		if peer == nil || peer.tasks == nil || peer.tasks.run != s.run || peer.tasks.isOff {
			s.report(Message{Kind: Cut})
			return
		}
		other := peer.tasks
		l := s.connect(s.process, peer, [2]func(){
			func() { s.report(Message{Kind: Cut}) }, func() { other.report(Message{Kind: Cut}) },
		})
		l.isData = true
		s.outbound[name], s.links, other.links = l, append(s.links, l), append(other.links, l)
	}
	for _, t := range s.local {
		if t.layer == 0 {
			s.soon(0, func() { s.turn(t) })
		} else {
			s.work(t)
		}
	}
}

func (s *share) end() {
	s.isOff = true
	for _, l := range s.links {
		l.cut()
	}
}

// turn lets a spout emit one tuple.
func (s *share) turn(t *task) {
	switch position := &t.state.positions[t.index]; {
	case s.isPositioned(t.index) && *position == tuplesPerSpout:
		if s.spoutsEnd {
			s.finish(t)
		}
		return
	case s.isPositioned(t.index):
		s.execute(t, t.index*tuplesPerSpout+*position)
		*position++
	case len(s.source.pending) < maxPending:
		tuple, ok := s.source.next(s.world)
		if !ok {
			return
		}
		s.execute(t, tuple)
		if len(s.source.pending) == maxPending {
			s.report(Message{Kind: Wanted})
		}
	}
	s.soon(s.upTo(stormLength/tuplesPerSpout), func() { s.turn(t) })
}

func (s *share) execute(t *task, tuple int) {
	if !t.hasChanged && s.mistake != changesKeptQuiet {
		t.hasChanged = true
		s.report(Message{Kind: Changed})
	}
	switch {
	case t.layer > 0 && s.mishap(60):
		if s.mistake != lossKeptQuiet {
			s.report(Message{Kind: Lost})
		}
	case t.layer == 2:
		t.state.counts[tuple]++
	default:
		s.emit(t, tuple%s.shape.layers[t.layer+1], item(tuple))
	}
}

func (s *share) emit(from *task, to int, it item) {
	l := s.outbound[s.placeOf(from.layer+1, to)]
	if l == nil {
		return
	}
	peer := l.ends[1].tasks
	l.send(1, func() {
		if peer.run != s.run || peer.isOff {
			return
		}
		receiver := peer.all[from.layer+1][to]
		receiver.inputs[from.index] = append(receiver.inputs[from.index], it)
		peer.work(receiver)
	})
}

func (s *share) broadcast(from *task, it item) {
	if from.layer < 2 {
		for to := range s.shape.layers[from.layer+1] {
			s.emit(from, to, it)
		}
	}
}

// work has a bolt take all that it may.
func (s *share) work(t *task) {
	for sender := 0; s.hasBegun && sender < len(t.inputs); sender++ {
		if t.parked[sender] || len(t.inputs[sender]) == 0 {
			continue
		}
		it := t.inputs[sender][0]
		t.inputs[sender] = t.inputs[sender][1:]
		s.take(t, sender, it)
		sender = -1
	}
}

func (s *share) take(t *task, sender int, it item) {
	switch it {
	case barrierItem:
		t.parked[sender] = s.mistake != unalignedBarriers
		t.barriers++
		if t.barriers == len(t.inputs) {
			t.barriers = 0
			clear(t.parked)
			s.freeze(t)
		}
	case endItem:
		t.ends++
		if t.ends == len(t.inputs) {
			s.finish(t)
		}
	default:
		s.execute(t, int(it))
	}
}

func (s *share) finish(t *task) {
	s.broadcast(t, endItem)
	s.finished++
	if s.finished == len(s.local) || s.mistake == endedTooEarly {
		s.report(Message{Kind: Ended})
	}
}

func (s *share) barrier(id ID) {
	s.open, s.source.covered = id, len(s.source.pending)
	for _, t := range s.local {
		if t.layer == 0 {
			s.freeze(t)
		}
	}
	s.collect()
}

func (s *share) freeze(t *task) {
	t.hasChanged = false
	if s.mistake == changesWithoutEnd {
		s.report(Message{Kind: Changed})
	}
	s.frozen = append(s.frozen, t.state)
	s.broadcast(t, barrierItem)
	s.collect()
}

// collect stores the worker's part once it has heard of the checkpoint, which may be after its bolts have frozen.
func (s *share) collect() {
	if s.open == (ID{}) || len(s.frozen) < len(s.local) {
		return
	}
	var part snapshot
	for _, state := range s.frozen {
		part.add(state)
	}
	m := Message{Kind: Part, Checkpoint: s.open, Payload: s.store(part), Hold: s.upTo(100 * time.Millisecond)}
	s.open, s.frozen = ID{}, nil
	s.soon(s.serviceDelay(), func() { s.report(m) })
}

func (s *snapshot) add(other snapshot) {
	for i, count := range other.counts {
		s.counts[i] += count
	}
	for i, position := range other.positions {
		s.positions[i] += position
	}
}
