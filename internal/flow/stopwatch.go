package flow

import (
	"sync"
	"time"
)

// A Stopwatch adds up spans of time, which may overlap. Its times come from [Layout.Now].
type Stopwatch struct {
	mu      sync.Mutex
	running int
	// sum is the ends less the starts.
	sum time.Duration
}

// Start begins a span.
func (s *Stopwatch) Start(now time.Duration) { s.change(1, -now) }

// Stop ends a span.
func (s *Stopwatch) Stop(now time.Duration) { s.change(-1, now) }

func (s *Stopwatch) change(spans int, sum time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.running, s.sum = s.running+spans, s.sum+sum
}

// Read returns the total, with the spans that have not ended counted up to now, and whether there are any of those.
func (s *Stopwatch) Read(now time.Duration) (total time.Duration, running bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return max(0, s.sum+time.Duration(s.running)*now), s.running > 0
}
