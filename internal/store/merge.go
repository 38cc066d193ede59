package store

import (
	"errors"
	"math"
	"slices"
	"time"

	"github.com/galestream/gale/internal/store/table"
	"github.com/galestream/gale/internal/wait"
)

// There are two mergers so that short merges go on beside a long one.
const mergers = 2

// idleCheck is how often an idle worker looks for merges that time alone has made due.
const idleCheck = 2 * time.Second

// idleAfter is how long a stack must be unchanged before even a little waste in it is worth a merge.
const idleAfter = 3 * time.Second

// merges is what the mergers share. Worker.mu guards it.
type merges struct {
	// hasLong is set during a long merge. One at a time bounds the disk that holds both inputs and output.
	hasLong bool
	// next is the stack to look at first, so that each gets its turn.
	next int
}

// A round is merges whose outputs share files: one large one, or many small ones.
type round struct {
	merges []*merge
	isLong bool
	// setsPace is set if the round is long, or frees space in a large state.
	setsPace bool
	// isLarge is set if it has so many steps that it frees the disk while it runs.
	isLarge bool
}

// mergeLoop ends with the run. It ends the run itself if it finds damage that cannot be repaired.
func (w *Worker) mergeLoop() {
	for {
		w.mu.Lock()
		var r round
		err := w.await(w.ctx, func() bool {
			r = w.planRound()
			return len(r.merges) > 0
		})
		if err == nil {
			w.beginRound(r)
		}
		w.mu.Unlock()
		if err == nil {
			err = w.runRound(r)
		}
		if err != nil {
			w.fail(err)
			return
		}
	}
}

// fail stops the store, unless it has stopped already. It asks for a checkpoint, so that Collect reports the cause even if all is idle.
func (w *Worker) fail(cause error) {
	if w.ctx.Err() == nil {
		w.cancel(cause)
		w.setup.Changed()
	}
}

func (w *Worker) watchTime() {
	for wait.For(w.ctx, idleCheck) == nil {
		w.wake()
	}
}

// planRound returns the merges to do next, and changes nothing. The caller holds the lock.
func (w *Worker) planRound() round {
	var r round
	fileBytes, now := w.limits.fileBytes, w.now()
	long := 2 * fileBytes
	slack := fileBytes / 2 / int64(max(w.stacksInUse(), 1))
	p := policy{small: fileBytes / 1024, large: 16 * fileBytes, most: math.MaxInt64}
	if w.merges.hasLong {
		p.most = long
	}
	var total int64
	hasRoom := w.hasRoomToReclaim()
	for i := range w.stacks {
		s := w.stacks[(w.merges.next+i)%len(w.stacks)]
		layers := s.snapshot()
		shapes := w.shapesOf(layers, now)
		p.mayReclaim, p.slack = hasRoom && s.freedBy <= w.committed, slack
		if now-s.changedAt >= idleAfter.Milliseconds() {
			p.slack = min(slack, p.small)
		}
		chosen, found := p.choose(shapes)
		if !found {
			continue
		}
		r.merges = append(r.merges, newMerge(s, layers[chosen.first:chosen.end], chosen.end == len(layers)))
		total += chosen.bytes(shapes)
		p.most = fileBytes/2 - total // the others must fit in the same file
	}
	r.isLong = total > long
	r.isLarge = total > p.large/2 && r.merges[0].isInHashOrder()
	reclaims := slices.ContainsFunc(r.merges, func(m *merge) bool { return m.toBottom })
	r.setsPace = r.isLong || reclaims && w.isLarge()
	return r
}

// hasRoomToReclaim reports false while a third of a large state is on the disk twice, because it is being merged whole, or
// has been and no commit has freed the input yet.
func (w *Worker) hasRoomToReclaim() bool {
	var all, twice int64
	for _, s := range w.stacks {
		bytes := s.bytes()
		all += bytes
		if s.freedBy > w.committed {
			twice += bytes
		}
	}
	return twice <= all/3 || !w.isLarge()
}

func (w *Worker) stacksInUse() (n int) {
	for _, s := range w.stacks {
		if len(s.snapshot()) > 0 {
			n++
		}
	}
	return n
}

func (w *Worker) shapesOf(layers []*layer, now int64) []shape {
	shapes := make([]shape, len(layers))
	for i, l := range layers {
		s := &shapes[i]
		s.group, s.taken = max(l.after, w.collected), l.buffer != nil || l.merging
		for _, p := range l.pieces {
			s.bytes += p.Bytes
			s.entries += p.Entries
			s.isIndexed = s.isIndexed || !p.isInHashOrder()
			if p.Stale != 0 && p.Stale <= now {
				s.expired += p.Expiring
			}
			unused := p.file.size - p.file.used
			s.sparse = s.sparse || unused > p.file.size/3 && unused > w.limits.fileBytes/1024
		}
		s.hiding = min(l.hiding, s.entries)
	}
	return shapes
}

// beginRound takes a round's layers. The caller holds the lock.
func (w *Worker) beginRound(r round) {
	w.merges.next++
	if r.setsPace {
		w.pace.rounds++
	}
	w.merges.hasLong = w.merges.hasLong || r.isLong
	for _, m := range r.merges {
		if m.toBottom {
			m.stack.freedBy = math.MaxInt64
		}
		for _, l := range m.layers {
			l.merging = true
		}
	}
}

func (w *Worker) runRound(r round) error {
	// A merge that is large enough for steps is alone in its round.
	for first := r.merges[0]; len(first.layers) > 0; {
		first.planStep(2 * w.limits.fileBytes)
		if err := w.runStep(r); err != nil {
			return err
		}
	}
	w.endRound(r)
	return nil
}

// runStep writes and keeps the merged tables, and only then puts them in their stacks, so that no checkpoint waits for them.
func (w *Worker) runStep(r round) error {
	var written *output
	err := w.retry(w.ctx, "merging the state's files", func() (err error) {
		written, err = w.writeRound(r)
		if errors.As(err, new(readError)) {
			w.fail(err)
		}
		return err
	})
	if err != nil {
		return err
	}
	for _, f := range written.files { // one at a time, which leaves room for a checkpoint's
		kept, err := w.keepFile(w.ctx, f)
		if err != nil {
			return err
		}
		w.advance(r, kept.Size)
	}
	unused, freesNamed := w.install(r, written)
	w.discard(unused)
	if freesNamed {
		w.setup.Changed()
	}
	return nil
}

func (w *Worker) writeRound(r round) (*output, error) {
	walks := make([]walk, len(r.merges))
	for i, m := range r.merges {
		walks[i] = m.walk()
	}
	began := w.now()
	now := func() int64 { return began }
	var unreported int64
	return w.writeLayers(walks, func(i int, e *Entry) bool {
		unreported += int64(table.LeastSize(e))
		if unreported > w.limits.fileBytes/64 {
			w.advance(r, unreported)
			unreported = 0
		}
		// An entry that has expired must still hide the older ones, which may not have.
		e.Deleted = isGone(e, now)
		return !e.Deleted || !r.merges[i].toBottom
	})
}

// install returns the files that are no longer used, and whether a checkpoint has named any of them.
func (w *Worker) install(r round, written *output) (unused []*file, freesNamed bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for i, m := range r.merges {
		unused = append(unused, w.dropPieces(m.endStep(written.pieces(i)))...)
		if m.toBottom && len(m.layers) == 0 {
			m.stack.freedBy = w.collected + 1
		}
	}
	for _, f := range unused {
		freesNamed = freesNamed || f.named
	}
	return unused, freesNamed
}

func (w *Worker) endRound(r round) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if r.isLong {
		w.merges.hasLong = false
	}
	if r.setsPace {
		w.pace.endRound()
	}
	w.changed.Broadcast()
}
