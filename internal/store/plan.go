package store

import "slices"

const (
	// tier is how many layers of like size are worth a merge.
	tier = 6
	// crowd is how many neighbouring layers are too many, whatever their sizes. It is well below maxLayers divided by the
	// number of groups that a stack can have, so a writer that waits always has a merge to wait for.
	crowd = 15
)

// A shape is what planning knows of a layer.
type shape struct {
	bytes, entries int64
	// hiding counts the entries that may hide an older one.
	hiding int64
	// expired estimates the bytes that have.
	expired int64
	// group is the same in layers between which no checkpoint is still to be collected.
	group int64
	// taken is set in a buffer, and in a layer that is being merged.
	taken bool
	// sparse is set if the layer keeps alive a file of which much is no longer used.
	sparse bool
	// isIndexed is set if it has an index by time, so that it cannot be merged in steps.
	isIndexed bool
}

// A window is the layers from first up to, but not including, end. Layers are counted from the newest.
type window struct{ first, end int }

// A policy decides which layers of a stack to merge next.
type policy struct {
	// slack is how many bytes may be wasted in any stack, so that a small one is not rewritten at each checkpoint.
	slack int64
	// small is the size below which layers count as alike.
	small int64
	// large is the size from which a merge in steps frees most of its input before it ends.
	large int64
	// most limits the bytes of a merge.
	most int64
	// mayReclaim allows merging a whole stack for the space that this frees.
	mayReclaim bool
}

// choose returns the most urgent merge, if there is one.
func (p policy) choose(layers []shape) (window, bool) {
	stretches := freeStretches(layers)
	var candidates []window
	if last := len(stretches) - 1; p.mayReclaim && last >= 0 && stretches[last].end == len(layers) {
		if p.isWasteful(layers[stretches[last].first:]) {
			candidates = append(candidates, stretches[last])
		}
	}
	for _, stretch := range stretches {
		candidates = append(candidates, p.tiers(layers, stretch)...)
		if stretch.end-stretch.first > crowd {
			candidates = append(candidates, lightest(layers, stretch))
		}
	}
	for i, l := range layers {
		if l.sparse && !l.taken {
			candidates = append(candidates, window{i, i + 1})
		}
	}
	for _, candidate := range candidates {
		if candidate.bytes(layers) <= p.most {
			return candidate, true
		}
	}
	return window{}, false
}

func (w window) bytes(layers []shape) int64 {
	var sum int64
	for _, l := range layers[w.first:w.end] {
		sum += l.bytes
	}
	return sum
}

// freeStretches returns the longest windows within which any neighbours may be merged.
func freeStretches(layers []shape) []window {
	var stretches []window
	for i, l := range layers {
		switch {
		case l.taken:
		case i > 0 && !layers[i-1].taken && layers[i-1].group == l.group:
			stretches[len(stretches)-1].end++
		default:
			stretches = append(stretches, window{i, i + 1})
		}
	}
	return stretches
}

// isWasteful reports whether what may be dead in the oldest layers is more than a third of what is live. So they take at most
// 1⅓ times the live state, and 2⅓ while they are merged. Large ones need less room for that, and may waste three quarters.
func (p policy) isWasteful(layers []shape) bool {
	oldest := layers[len(layers)-1]
	older, waste := oldest, oldest.expired
	for _, l := range slices.Backward(layers[:len(layers)-1]) {
		// A small tombstone may hide a large value.
		waste += l.expired + l.hiding*max(l.meanEntry(), older.meanEntry(), oldest.meanEntry())
		older.bytes += l.bytes
		older.entries += l.entries
		older.isIndexed = older.isIndexed || l.isIndexed
	}
	live := older.bytes - waste
	if live > p.large && !older.isIndexed {
		return waste > live*3/4
	}
	return waste > max(live, 0)/3+p.slack
}

func (s shape) meanEntry() int64 { return s.bytes / max(s.entries, 1) }

// tiers returns the windows in which no layer is larger than the newer ones together.
func (p policy) tiers(layers []shape, stretch window) []window {
	var found []window
	for first := stretch.first; first+tier <= stretch.end; first++ {
		sum, end := layers[first].bytes, first+1
		for end < stretch.end && layers[end].bytes <= max(sum+sum/4, p.small) {
			sum += layers[end].bytes
			end++
		}
		if end-first >= tier {
			found = append(found, window{first, end})
		}
	}
	return found
}

// lightest returns the tier of neighbours that has the fewest bytes.
func lightest(layers []shape, stretch window) window {
	best := window{stretch.first, stretch.first + tier}
	for first := stretch.first; first+tier <= stretch.end; first++ {
		if w := (window{first, first + tier}); w.bytes(layers) < best.bytes(layers) {
			best = w
		}
	}
	return best
}
