package windowing

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/galestream/gale/internal/keyed"
)

// An event is a record, or a watermark, or the moment at which all early results are due, or an end of the input.
type event struct {
	isWatermark, isEarly, isEnd bool
	key, id                     int
	at                          int64
}

func randomEvents(random *rand.Rand, start, unit int64) (events []event) {
	now := start
	for id := range 400 {
		now += unit * random.Int64N(3) / 2
		if random.IntN(60) == 0 {
			now += 40 * unit // longer than any window
		}
		behind := random.Int64N(1 + unit*[]int64{2, 6, 30}[random.IntN(3)])
		events = append(events, event{key: random.IntN(1 + random.IntN(6)), id: id, at: now - behind})
		switch random.IntN(12) {
		case 0, 1, 2:
			events = append(events, event{isWatermark: true, at: now - 3*unit})
		case 3:
			events = append(events, event{isEarly: true})
		}
	}
	return append(events, event{isWatermark: true, at: now + 1000*unit})
}

func line(key int, w Window, ids []int) string { return fmt.Sprint(key, w, ids) }

func lateLine(id int) string { return fmt.Sprint("late ", id) }

type span struct{ start, end int64 }

// spansOf tries every window near a position.
func spansOf(shape Shape, position int64) (spans []span) {
	if shape.Kind == Daily {
		year, month, day := time.UnixMilli(position).In(shape.Zone).Date()
		midnight := func(day int) int64 { return time.Date(year, month, day, 0, 0, 0, 0, shape.Zone).UnixMilli() }
		return []span{{midnight(day), midnight(day + 1)}}
	}
	for end := position + 1; end <= position+shape.Length; end++ {
		if end%shape.Slide == 0 {
			spans = append(spans, span{end - shape.Length, end})
		}
	}
	return spans
}

// modelOfGrid keeps every window for ever, with the ids of its records.
func modelOfGrid(shape Shape, events []event) (lines []string) {
	type keyedSpan struct {
		key int
		span
	}
	members, changed, counts := map[keyedSpan][]int{}, map[keyedSpan]bool{}, map[int]int64{}
	fire := func(w keyedSpan, timing Timing) {
		lines = append(lines, line(w.key, Window{w.start, w.end, timing}, members[w]))
		delete(changed, w)
	}
	watermark := int64(noWatermark)
	closed := map[int]int64{}
	hasEnded := func(w keyedSpan) bool {
		closedAt, isClosed := closed[w.key]
		return w.end <= watermark || isClosed && w.end <= closedAt
	}
	for _, e := range events {
		switch {
		case e.isEnd:
			for _, w := range slices.SortedFunc(maps.Keys(members), func(a, b keyedSpan) int { return cmp.Compare(a.end, b.end) }) {
				if !hasEnded(w) {
					fire(w, OnTime)
					closed[w.key] = w.end
				}
			}
		case e.isEarly:
			for w := range changed {
				fire(w, Early)
			}
		case e.isWatermark && shape.ByEventTime:
			for w := range members {
				if !hasEnded(w) && w.end <= e.at {
					fire(w, OnTime)
				}
			}
			watermark = e.at
		case !e.isWatermark:
			if shape.Kind == Counted {
				e.at = counts[e.key]
				counts[e.key]++
			}
			isLate, isFirstOpen := true, true
			for _, s := range spansOf(shape, e.at) {
				w := keyedSpan{e.key, s}
				if s.end+shape.Lateness <= watermark || shape.Lateness == 0 && hasEnded(w) {
					continue
				}
				isLate, members[w] = false, append(members[w], e.id)
				switch {
				case hasEnded(w):
					fire(w, Correction)
				case shape.Kind == Counted && s.end == counts[e.key]:
					fire(w, OnTime)
					isFirstOpen = false
				case isFirstOpen && shape.Early > 0:
					changed[w], isFirstOpen = true, false
				}
			}
			if isLate {
				lines = append(lines, lateLine(e.id))
			}
			if shape.Kind == Counted && shape.Slide == shape.Length && counts[e.key] == shape.Length {
				counts[e.key] = 0
				delete(members, keyedSpan{e.key, span{0, shape.Length}})
			}
		}
	}
	return lines
}

// modelOfSessions keeps only records, and works their sessions out anew for every event.
func modelOfSessions(shape Shape, events []event) (lines []string) {
	var kept []event
	hasEnded, isUntold := map[int]bool{}, map[int]bool{}
	type group struct {
		span
		key int
		ids []int
	}
	sessions := func() (all []group) {
		slices.SortFunc(kept, func(a, b event) int { return cmp.Or(a.key-b.key, cmp.Compare(a.at, b.at)) })
		for _, e := range kept {
			if len(all) == 0 || all[len(all)-1].key != e.key || all[len(all)-1].end <= e.at {
				all = append(all, group{span: span{start: e.at}, key: e.key})
			}
			last := &all[len(all)-1]
			last.end, last.ids = e.at+shape.Length, append(last.ids, e.id)
		}
		return all
	}
	fire := func(s group, timing Timing) {
		if timing == OnTime && slices.ContainsFunc(s.ids, func(id int) bool { return hasEnded[id] }) {
			timing = Correction
		}
		lines = append(lines, line(s.key, Window{s.start, s.end, timing}, slices.Sorted(slices.Values(s.ids))))
		for _, id := range s.ids {
			hasEnded[id], isUntold[id] = hasEnded[id] || timing != Early, false
		}
	}
	watermark := int64(noWatermark)
	for _, e := range events {
		if !e.isEarly && !e.isWatermark {
			kept, isUntold[e.id] = append(kept, e), true
		}
		before := watermark
		if e.isWatermark {
			watermark = e.at
		}
		for _, s := range sessions() {
			hasRecord := !e.isEarly && !e.isWatermark && slices.Contains(s.ids, e.id)
			hasExpired := s.end+shape.Lateness <= watermark
			switch {
			case hasRecord && hasExpired:
				lines = append(lines, lateLine(e.id))
			case hasRecord && s.end <= watermark:
				fire(s, Correction)
			case before < s.end && s.end <= watermark:
				fire(s, OnTime)
			case e.isEarly && shape.Early > 0 && slices.ContainsFunc(s.ids, func(id int) bool { return isUntold[id] }):
				fire(s, Early)
			}
			if hasExpired {
				kept = slices.DeleteFunc(kept, func(e event) bool { return slices.Contains(s.ids, e.id) })
			}
		}
	}
	return lines
}

// partials gives each record to an engine as a total.
type partials struct{ *Engine[int, []int] }

func (p partials) Add(key keyed.Key, at int64, record int) (isLate bool, err error) {
	return p.AddPartial(key, at, 0, []int{record})
}

// rigOfLayout keeps the ids of each window's records in one of four ways. Firings change what they are given, as users may.
func rigOfLayout(t *testing.T, layout string, shape Shape, memory int64, lines *[]string) *rig {
	//nolint:unparam // it must have that type
	fire := func(key keyed.Key, w Window, ids []int) error {
		if layout == "merged" || layout == "partials" {
			slices.Sort(ids)
		}
		*lines = append(*lines, line(numberOf(key), w, ids))
		clear(ids)
		return nil
	}
	if layout == "records" {
		records := NewRecords[int]("w", shape)
		return newRig(t, memory, records.States(), func(task *keyed.Task) instance {
			return records.Open(task, func(key keyed.Key, w Window, ids iter.Seq[int]) error { return fire(key, w, slices.Collect(ids)) })
		})
	}
	fold := Fold[int, []int]{TryAdd: func(ids []int, id int) ([]int, error) { return append(ids, id), nil }}
	if layout != "folded" {
		fold = Fold[int, []int]{
			Add: func(ids *[]int, id int) { *ids = append(*ids, id) },
			Merge: func(ids *[]int, other []int) {
				*ids = append(*ids, other...)
				clear(other)
			},
		}
	}
	totals := NewTotals("w", shape, fold)
	return newRig(t, memory, totals.States(), func(task *keyed.Task) instance {
		if layout == "partials" {
			return partials{totals.Open(task, fire)}
		}
		return totals.Open(task, fire)
	})
}

// play goes through events, with checkpoints and with crashes that change the number of tasks. A crash undoes results too.
func play(r *rig, random *rand.Rand, events []event, lines *[]string) {
	var now, saved struct {
		next, lines int
		watermark   int64
	}
	now.watermark, saved.watermark = noWatermark, noWatermark
	for now.next < len(events) {
		switch e := events[now.next]; {
		case e.isWatermark:
			now.watermark = e.at
			r.advance(e.at)
		case e.isEarly:
			r.ring(keyed.ByClock, time.Now().Add(time.Hour))
		case e.isEnd:
			r.endAndResume(now.watermark, 1+random.IntN(4))
			saved = now
			saved.next, saved.lines = now.next+1, len(*lines)
		case r.add(e.key, e.at, e.id):
			*lines = append(*lines, lateLine(e.id))
		}
		now.next, now.lines = now.next+1, len(*lines)

		switch random.IntN(200) {
		case 0, 1, 2:
			r.checkpoint()
			saved = now
		case 3:
			now, *lines = saved, (*lines)[:saved.lines]
			r.restart(1 + random.IntN(4))
			if now.watermark != noWatermark {
				r.advance(now.watermark)
			}
		}
	}
}

func TestEveryLayoutMatchesABruteForceModelThroughCrashesAndRescales(t *testing.T) {
	berlin, err := time.LoadLocation("Europe/Berlin")
	if err != nil {
		t.Fatal(err)
	}
	shapes := []Shape{{Kind: Daily, Zone: berlin}, {Kind: Session, Length: 2}, {Kind: Session, Length: 5}}
	for _, size := range [][2]int64{{1, 1}, {5, 5}, {6, 2}, {7, 3}, {20, 1}, {19, 3}} {
		shapes = append(shapes, Shape{Kind: Timed, Length: size[0], Slide: size[1]}, Shape{Kind: Counted, Length: size[0], Slide: size[1]})
	}
	seed := uint64(0)
	for _, shape := range shapes {
		for _, layout := range []string{"folded", "merged", "partials", "records"} {
			if layout == "folded" && shape.Kind == Session {
				continue
			}
			for _, isPlain := range []bool{true, false} {
				seed++
				start, unit := int64(-100), int64(1)
				if shape.Kind == Daily {
					start, unit = time.Date(2026, 3, 15, 0, 0, 0, 0, time.UTC).UnixMilli(), 3*60*60*1000
				}
				shape.ByEventTime, shape.Early, shape.Lateness = shape.Kind != Counted, 0, 0
				if !isPlain {
					shape.Early = 1
				}
				if !isPlain && shape.ByEventTime {
					shape.Lateness = 8 * unit
				}
				t.Run(fmt.Sprint(shape, "/", layout, "/", seed), func(t *testing.T) {
					random := rand.New(rand.NewPCG(seed, 1))
					compareWithModel(t, shape, layout, random, randomEvents(random, start, unit))
				})
			}
		}
	}
}

func compareWithModel(t *testing.T, shape Shape, layout string, random *rand.Rand, events []event) {
	var got []string
	r := rigOfLayout(t, layout, shape, []int64{ample, 32 << 10}[random.IntN(2)], &got)
	r.program.IsChecked = true
	r.restart(2)
	play(r, random, events, &got)

	model := modelOfGrid
	if shape.Kind == Session {
		model = modelOfSessions
	}
	want := model(shape, events)
	slices.Sort(got)
	slices.Sort(want)
	if len(want) < 20 || len(got) != len(want) {
		t.Errorf("got %d results; want %d, and at least 20", len(got), len(want))
	}
	for i := range min(len(got), len(want)) {
		if got[i] != want[i] {
			t.Fatalf("got %s; want %s", got[i], want[i])
		}
	}
	if left := r.storedEntries(); shape.ByEventTime && len(left) > 0 {
		t.Errorf("all windows have expired, but the state still has %v", left)
	}
}
