package table

import (
	"container/list"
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
	index  []byte
}

// cost counts the bookkeeping too, since most of a small table's summary is that.
func (s *section) cost() int64 { return s.span.size + 128 }

// A Cache bounds the memory of the indexes and filters of many tables. It is safe for concurrent use, and a hit takes no lock.
type Cache struct {
	limit int64

	mu       sync.Mutex
	bytes    int64
	sections list.List // the next to be evicted is first
}

// NewCache returns a cache of at most that many bytes.
func NewCache(limit int64) *Cache { return &Cache{limit: limit} }

// Bytes returns how much c holds.
func (c *Cache) Bytes() int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.bytes
}

func (c *Cache) add(s *section, loaded *summary) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if s.place != nil {
		return
	}
	s.summary.Store(loaded)
	s.place = c.sections.PushBack(s)
	c.bytes += s.cost()
	for reprieves := c.sections.Len(); c.bytes > c.limit; reprieves-- {
		oldest := c.sections.Front().Value.(*section)
		wasUsed := oldest.used.Swap(false)
		if wasUsed && reprieves > 0 {
			c.sections.MoveToBack(oldest.place)
		} else {
			c.evict(oldest)
		}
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
	c.sections.Remove(s.place)
	c.bytes -= s.cost()
	s.place = nil
	s.summary.Store(nil)
}
