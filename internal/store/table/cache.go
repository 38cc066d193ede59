package table

import (
	"container/list"
	"slices"
	"sync"
	"sync/atomic"
)

// A section is some blocks of a table, and knows where their summary is.
type section struct {
	last Key
	span span

	summary atomic.Pointer[summary] // nil unless cached
	used    atomic.Bool             // since eviction last passed it
	place   *list.Element           // guarded by the cache's lock
}

// A summary is a section's filter, and the index of its blocks.
type summary struct {
	filter filter
	index  []byte // nil if the cache has kept only the filter
}

func (s *section) markUsed() {
	if !s.used.Load() {
		s.used.Store(true)
	}
}

// cost counts the bookkeeping too, since most of a small table's summary is that.
func (s *summary) cost() int64 { return int64(len(s.filter)+len(s.index)) + 128 }

// A Cache bounds the memory of the indexes and filters of many tables. It is safe for concurrent use, and a hit takes no lock.
//
// It gives up a section's index before its filter, since a look-up needs a filter of every layer and an index of only one.
type Cache struct {
	limit int64

	mu             sync.Mutex
	whole, filters queue
}

// A queue has sections that are cached alike. The next to be evicted is first.
type queue struct {
	sections list.List
	bytes    int64
}

func (q *queue) add(s *section, cached *summary) {
	s.summary.Store(cached)
	s.place = q.sections.PushBack(s)
	q.bytes += cached.cost()
}

// leastUsed returns a section that has not been used since it was last passed over, if there is such a one.
func (q *queue) leastUsed() *section {
	for range q.sections.Len() {
		oldest := q.sections.Front().Value.(*section)
		if wasUsed := oldest.used.Swap(false); !wasUsed {
			break
		}
		q.sections.MoveToBack(oldest.place)
	}
	return q.sections.Front().Value.(*section)
}

// NewCache returns a cache of at most that many bytes.
func NewCache(limit int64) *Cache { return &Cache{limit: limit} }

// Bytes returns how much c holds.
func (c *Cache) Bytes() int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.whole.bytes + c.filters.bytes
}

func (c *Cache) add(s *section, loaded *summary) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if s.place != nil {
		c.evict(s)
	}
	c.whole.add(s, loaded)
	for c.whole.bytes+c.filters.bytes > c.limit {
		if c.filters.bytes > c.limit*7/8 {
			c.evict(c.filters.leastUsed())
			continue
		}
		demoted := c.whole.leastUsed()
		alone := &summary{filter: slices.Clone(demoted.summary.Load().filter)}
		c.evict(demoted)
		c.filters.add(demoted, alone)
	}
}

func (c *Cache) forget(sections []*section) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, s := range sections {
		if s.place != nil {
			c.evict(s)
		}
	}
}

func (c *Cache) evict(s *section) {
	cached, q := s.summary.Load(), &c.whole
	if cached.index == nil {
		q = &c.filters
	}
	q.sections.Remove(s.place)
	q.bytes -= cached.cost()
	s.place = nil
	s.summary.Store(nil)
}
