package stream

import (
	"errors"
	"time"
	"unsafe"

	"github.com/galestream/gale/internal/flow"
	"github.com/galestream/gale/internal/keyed"
	"github.com/galestream/gale/internal/program"
	"github.com/galestream/gale/internal/value"
	"github.com/galestream/gale/internal/windowing"
)

// This file keeps brief windows out of the state. While a job works through a backlog, most of its windows open and end
// between two checkpoints, and an entry and a timer for each key of each would be wasted. Their totals are held in panes
// instead, as before the shuffle, and only what is left at a barrier goes into the state.
//
// A key's window may therefore have a part in the state and a part here. If so its timer rings, and the two are merged.
// The keys that have no timer fire after the last timer of their window.

const (
	// What a task holds at most, for one operator. The rest goes into the state.
	maxBriefEntries = 64 << 10
	maxBriefBytes   = 8 << 20
	// Held windows fire within one call, so a task holds only as many totals as it could fire in longestFiring. Until it
	// knows how many those are, it holds firstBriefEntries.
	longestFiring     = time.Second
	firstBriefEntries = 256
	// Windows are brief if the watermark moves by this many of their lengths between two barriers.
	briefLengths = 2
)

// A briefTotal is one key's in a pane or a window.
type briefTotal[A any] struct {
	total A
	// hash is the one by which the key was routed.
	hash uint64
	// hasFired says that a timer has fired the key's window.
	hasFired bool
}

// briefWindows are those of one operator in one task. Totals must be flat, so that a copy shares nothing with its original.
type briefWindows[K comparable, A any] struct {
	task   *keyedTask[K]
	engine briefEngine[A]
	grid   *windowing.Grid
	merge  func(total *A, other A)
	emit   func(key *K, hash uint64, w windowing.Window, total A)

	// A pane is due when its last window ends.
	panes paneList[K, briefTotal[A]]
	// entries and bytes are those of all the panes.
	entries, bytes int
	// ended is the time by which all windows have fired.
	ended int64
	// ending has the totals of the window whose timers are ringing, or is nil. That window ends at endingAt.
	ending   *pane[K, briefTotal[A]]
	endingAt int64

	// endedAtBarrier is ended as it was at the last barrier. areBrief says that windows have been brief since then, or were before.
	endedAtBarrier int64
	areBrief       bool
	// It has taken firingTime to fire that many totals, so there is room for that many.
	fired      int64
	firingTime time.Duration
	room       int
	caution    *briefCaution

	// These are scratch space.
	trial  entry[K, briefTotal[A]]
	merged *pane[K, briefTotal[A]]
}

// A briefEngine keeps the windows that are in the state.
type briefEngine[A any] interface {
	IsAhead(at int64) bool
	AddPartial(key keyed.Key, at, span int64, partial A) (isLate bool, err error)
}

// A briefCaution outlives its task's runs. A panic in a user's merge ends the run, and cannot be blamed on one tuple. The
// next runs therefore leave all to the state, where a poison tuple or timer fails by itself.
type briefCaution struct {
	isMerging bool
	until     time.Time
}

func newBriefWindows[K comparable, A any](
	k *keyedTask[K], shape windowing.Shape, engine briefEngine[A], merge func(*A, A), emit func(*K, uint64, windowing.Window, A),
) *briefWindows[K, A] {
	caution := program.Lasting((*program.Task)(k.public), func() *briefCaution { return new(briefCaution) })
	if caution.isMerging {
		*caution = briefCaution{until: time.Now().Add(cautionTime)}
	}
	return &briefWindows[K, A]{
		task: k, engine: engine, grid: shape.Grid(), merge: merge, emit: emit, caution: caution, room: firstBriefEntries,
		ended: noTime, endedAtBarrier: noTime, merged: newPane[K, briefTotal[A]](),
	}
}

// around returns the handler of the windows in the state, with b told of its timers, its watermarks and its barriers.
func (b *briefWindows[K, A]) around(stored handler) handler {
	return handler{
		execute: func(in *flow.Tuple) error {
			timer := in.Timer()
			if timer == nil || timer.IsByClock {
				return stored.execute(in)
			}
			b.beforeTimer(timer.At.UnixMilli())
			b.caution.isMerging = true // if the timer were given up, the part of its window that is held would fire alone
			err := stored.execute(in)
			b.caution.isMerging = false
			return err
		},
		advance: func(watermark time.Time) time.Time {
			b.advance(watermark.UnixMilli())
			return stored.advance(watermark)
		},
		store: b.store,
	}
}

// haveBeenBrief reports whether windows have been brief since the last barrier, and may be held.
func (b *briefWindows[K, A]) haveBeenBrief() bool {
	if b.endedAtBarrier == noTime {
		return false
	}
	w := b.grid.Window(b.grid.FirstEnd(b.ended))
	isBrief := b.ended-b.endedAtBarrier >= briefLengths*(w.End-w.Start)
	return isBrief && !time.Now().Before(b.caution.until)
}

// hold takes the partial total of the tuple in hand, which came in that many bytes. If it reports false, the total belongs in the state.
func (b *briefWindows[K, A]) hold(total A, size int) bool {
	k := b.task
	if b.entries >= b.room || b.bytes >= maxBriefBytes || !b.areBrief || !b.engine.IsAhead(k.at) {
		return false
	}
	from, to := b.grid.PaneBounds(k.at)
	p := b.panes.open(from, to, b.grid.LastEnd(k.at))
	if p == nil {
		return false
	}

	k.keys.Decode(k.key.Bytes(), &b.trial.key)
	b.trial.value = briefTotal[A]{total: total, hash: k.key.Hash}
	if b.add(p, &b.trial) {
		b.entries++
		size += int(unsafe.Sizeof(b.trial))
	}
	// A merge may keep the texts of both totals.
	p.bytes += size
	b.bytes += size
	return true
}

// add merges a total into a pane, and reports whether its key is new there.
func (b *briefWindows[K, A]) add(p *pane[K, briefTotal[A]], e *entry[K, briefTotal[A]]) (isNew bool) {
	hash := b.task.keys.Hash(&e.key)
	found := p.find(e.key, hash)
	if found == nil {
		p.add(e, hash, b.task.keys)
		return true
	}
	b.caution.isMerging = true
	b.merge(&found.value.total, e.value.total)
	b.caution.isMerging = false
	return false
}

// beforeTimer is called before the timer of a window's end rings.
func (b *briefWindows[K, A]) beforeTimer(end int64) {
	if b.ending != nil && b.endingAt == end {
		return
	}
	b.fireThrough(end - 1)
	if len(b.panes.all) > 0 && b.nextEnd() == end {
		b.beginEnding()
	}
}

// complete is given the total that the state has for a key's window, whose timer is ringing. It adds what is held.
func (b *briefWindows[K, A]) complete(key *K, total *A) {
	if b.ending == nil {
		return
	}
	if found := b.ending.find(*key, b.task.keys.Hash(key)); found != nil {
		b.merge(total, found.value.total)
		found.value.hasFired = true
	}
}

// advance takes the task's watermark. The timers up to it have rung.
func (b *briefWindows[K, A]) advance(watermark int64) {
	b.fireThrough(watermark)
	if b.endedAtBarrier == noTime {
		b.endedAtBarrier = watermark
	}
	b.areBrief = b.areBrief || b.haveBeenBrief()
}

// fireThrough fires all that is held of the windows which end by a time.
func (b *briefWindows[K, A]) fireThrough(reached int64) {
	for len(b.panes.all) > 0 && b.nextEnd() <= reached && b.task.ctx.Err() == nil {
		began := time.Now()
		if b.ending == nil {
			b.beginEnding()
		}
		b.fired += int64(len(b.ending.entries))
		b.finishEnding()
		b.firingTime += time.Since(began)
		b.room = briefRoom(b.fired, b.firingTime)
	}
	b.ended = max(b.ended, reached)
}

// briefRoom returns how many totals may be held, if it has taken that long to fire that many.
func briefRoom(fired int64, took time.Duration) int {
	inTime := float64(fired) * float64(longestFiring) / float64(max(took, time.Microsecond))
	return int(min(max(inTime, 1), maxBriefEntries))
}

// nextEnd returns the end of the first window that has a pane, of which there must be one.
func (b *briefWindows[K, A]) nextEnd() int64 {
	return b.grid.FirstEnd(max(b.panes.all[0].from, b.ended))
}

// beginEnding gathers the totals of the next window.
func (b *briefWindows[K, A]) beginEnding() {
	b.endingAt = b.nextEnd()
	count := 1
	for count < len(b.panes.all) && b.panes.all[count].from < b.endingAt {
		count++
	}
	if first := b.panes.all[0]; count == 1 && first.due == b.endingAt {
		b.ending = first // no later window needs it
		return
	}
	b.ending = b.merged
	for _, p := range b.panes.all[:count] {
		for i := range p.entries {
			b.add(b.merged, &p.entries[i])
		}
	}
}

// finishEnding fires the keys for which no timer has rung, and forgets the panes that are in no later window.
func (b *briefWindows[K, A]) finishEnding() {
	w := b.grid.Window(b.endingAt)
	for i := 0; i < len(b.ending.entries) && b.task.ctx.Err() == nil; i++ {
		if e := &b.ending.entries[i]; !e.value.hasFired {
			b.task.countCall()
			b.emit(&e.key, e.value.hash, w, e.value.total)
		}
	}
	b.merged.empty()
	b.ending, b.ended = nil, w.End
	b.panes.removeIf(func(p *pane[K, briefTotal[A]]) bool {
		if p.due > w.End {
			return false
		}
		b.entries -= len(p.entries)
		b.bytes -= p.bytes
		return true
	})
}

var errBarrierAmidTimers = errors.New("a barrier came between the timers of one window")

// store moves all that is held into the state.
func (b *briefWindows[K, A]) store() error {
	if b.ending != nil {
		return errBarrierAmidTimers
	}
	b.caution.isMerging = true
	for _, p := range b.panes.all {
		for i := range p.entries {
			if err := b.storeEntry(&p.entries[i], p.from); err != nil {
				return err
			}
		}
	}
	b.caution.isMerging = false
	b.panes.removeIf(func(*pane[K, briefTotal[A]]) bool { return true })
	b.entries, b.bytes = 0, 0
	b.areBrief, b.endedAtBarrier = b.haveBeenBrief(), b.ended
	if !b.areBrief {
		b.panes, b.merged = paneList[K, briefTotal[A]]{}, newPane[K, briefTotal[A]]() // their memory is no longer needed
	}
	return nil
}

// storeEntry cannot find a total late, since its pane's last window has not ended.
func (b *briefWindows[K, A]) storeEntry(e *entry[K, briefTotal[A]], at int64) error {
	k := b.task
	k.encoded = k.keys.Append(k.encoded[:0], &e.key)
	k.keyBytes = value.AppendKey(k.keyBytes[:0], k.encoded)
	_, err := b.engine.AddPartial(keyed.NewKey(k.state, e.value.hash, k.keyBytes), at, 0, e.value.total)
	return err
}
