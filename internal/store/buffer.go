package store

import (
	"slices"

	"github.com/galestream/gale/internal/store/table"
)

const (
	smallestChunk = 512
	largestChunk  = 256 << 10
	// entryOverhead is what an entry may cost beside its bytes: its slot, and its place in the indexes.
	entryOverhead = 48
)

// A buffer is a log of writes to one state, in the order in which they came. It has next to no pointers, so it costs the
// garbage collector nothing.
//
// Only the task appends, and it has stopped before another goroutine reads the log. The indexes are the task's alone. They
// are brought up to date only by a read, so a state that is only written pays nothing for them.
type buffer struct {
	chunks [][]byte
	slots  []slot
	bytes  int64
	// hiding counts the entries that may hide an older one.
	hiding int64

	latest  map[uint64]int // by fingerprint, the place in slots
	indexed int            // how many slots latest covers
	runs    [][]slot       // each is sorted, and less than half as long as the one before
	sorted  int            // how many slots runs cover
}

// A slot says where an entry is. It repeats the start of the key, by which nearly all comparisons are settled.
type slot struct {
	order, hash   uint64
	chunk, offset int32
}

// add copies e, and returns by how much the buffer has grown.
func (b *buffer) add(e *Entry) int64 {
	added := int64(entryOverhead)
	last := len(b.chunks) - 1
	if needed := table.MaxSize(e); last < 0 || cap(b.chunks[last])-len(b.chunks[last]) < needed {
		size := max(min(int(b.bytes/4), largestChunk), smallestChunk, needed)
		b.chunks = append(b.chunks, make([]byte, 0, size))
		added += int64(size)
		last++
	}
	offset := len(b.chunks[last])
	b.chunks[last] = table.Append(b.chunks[last], e)
	b.slots = append(b.slots, slot{e.Order, e.Hash, int32(last), int32(offset)})
	b.bytes += added
	return added
}

func (b *buffer) decode(s slot, e *Entry) { table.Decode(b.chunks[s.chunk][s.offset:], e) }

// get returns the last write to a key, which may be a tombstone.
func (b *buffer) get(key *Key, fingerprint uint64) (Entry, bool) {
	if b.latest == nil {
		b.latest = make(map[uint64]int, len(b.slots))
	}
	var e Entry
	for ; b.indexed < len(b.slots); b.indexed++ {
		b.decode(b.slots[b.indexed], &e)
		b.latest[table.Fingerprint(&e.Key)] = b.indexed
	}
	place, found := b.latest[fingerprint]
	// This goes round again only if two keys have one fingerprint.
	for ; found && place >= 0; place-- {
		b.decode(b.slots[place], &e)
		if table.Compare(&e.Key, key) == 0 {
			return e, true
		}
	}
	return Entry{}, false
}

// cursors returns a few cursors which together cover the log, the newest first. Later writes do not disturb them.
func (b *buffer) cursors() []cursor {
	if b.sorted < len(b.slots) {
		run := b.sort(b.slots[b.sorted:])
		for last := len(b.runs) - 1; last >= 0 && len(b.runs[last]) <= 2*len(run); last-- {
			run = b.mergeRuns(b.runs[last], run)
			b.runs = slices.Delete(b.runs, last, last+1)
		}
		b.runs, b.sorted = append(b.runs, run), len(b.slots)
	}
	var cursors []cursor
	for _, run := range slices.Backward(b.runs) {
		cursors = append(cursors, &bufferCursor{buffer: b, rest: run})
	}
	return cursors
}

func (b *buffer) mergeRuns(x, y []slot) []slot {
	merged := make([]slot, 0, len(x)+len(y))
	for len(x) > 0 && len(y) > 0 {
		if b.compare(x[0], y[0]) < 0 {
			merged, x = append(merged, x[0]), x[1:]
		} else {
			merged, y = append(merged, y[0]), y[1:]
		}
	}
	return append(append(merged, x...), y...)
}

// A bufferCursor walks sorted slots. It may meet a key more than once, the newest first.
type bufferCursor struct {
	buffer *buffer
	rest   []slot
	at     Entry
	// fetched is only there so that the reads of fetchAhead are not optimised away.
	fetched byte
}

// fetchedAhead is how many entries a cursor has the processor fetch at once.
const fetchedAhead = 16

// fetchAhead reads a byte of each of the next entries. They are all over the log, and this way their cache misses overlap.
func (c *bufferCursor) fetchAhead() {
	for _, s := range c.rest[:fetchedAhead] {
		c.fetched += c.buffer.chunks[s.chunk][s.offset]
	}
}

func (c *bufferCursor) entry() *Entry { return &c.at }

func (c *bufferCursor) seek(key *Key) (bool, error) {
	place, _ := slices.BinarySearchFunc(c.rest, key, func(s slot, key *Key) int {
		c.buffer.decode(s, &c.at)
		return table.Compare(&c.at.Key, key)
	})
	c.rest = c.rest[place:]
	return c.next()
}

func (c *bufferCursor) next() (bool, error) {
	if len(c.rest) == 0 {
		return false, nil
	}
	if len(c.rest)%fetchedAhead == 0 {
		c.fetchAhead()
	}
	c.buffer.decode(c.rest[0], &c.at)
	c.rest = c.rest[1:]
	return true, nil
}
