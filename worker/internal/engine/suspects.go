package engine

import (
	"encoding/binary"
	"maps"
	"sync"
	"sync/atomic"

	"github.com/zeebo/xxh3"

	"github.com/galestream/gale/internal/flow"
)

// What a rollback counts against the tuple that caused it. At poisonScore the tuple is poison.
const (
	// An error or a timeout in a task that has acked nothing in the run may be an outage's.
	scoreOfLoneFailure = 1
	scoreOfOwnFault    = 4
	poisonScore        = 10
	// scoreOfNewTime counts against all firings of a clock timer, when it fails at a time for which it had not before.
	scoreOfNewTime = 1
)

const (
	maxSuspects = 1024
	// suspectCommits is for how many commits a tuple is remembered, since its replay may go to another worker.
	suspectCommits = 100
)

// suspects are the tuples that have cost a worker rollbacks. They outlive runs. A tuple is known by its values, which is
// all that its replay shares with it.
type suspects struct {
	// poisoned counts those that are poison, which spares the feeds from looking while there are none.
	poisoned atomic.Int64

	mu      sync.Mutex
	known   map[fingerprint]*suspect
	commits int
}

type fingerprint struct {
	bolt *flow.Component
	hash xxh3.Uint128
}

type suspect struct {
	score  int
	reason string
	// forgetAt is a count of commits. setAsideAfter, unless nil, is the last barrier before the tuple went to FailuresTo.
	forgetAt      int
	setAsideAfter *int64
}

func fingerprintOf(bolt *flow.Component, t *flow.Tuple) fingerprint {
	data := []byte(t.Save())
	if timer := t.Timer(); timer != nil {
		data = append(data, timer.Key...) // a replay also has the key's earlier firings, which are not to blame
	}
	return fingerprint{bolt, xxh3.Hash128(data)}
}

// anyFiringOf stands for a key's clock timer whatever its time. That is the last resort for a timer that is set from the
// clock into the past: it rings before a checkpoint can have it, and so has a new time in each replay.
func anyFiringOf(bolt *flow.Component, t *flow.Tuple) (print fingerprint, isClockTimer bool) {
	timer := t.Timer()
	if timer == nil || !timer.IsByClock {
		return fingerprint{}, false
	}
	return fingerprint{bolt, xxh3.Hash128(binary.LittleEndian.AppendUint64([]byte(timer.Name), timer.Hash))}, true
}

func (s *suspects) knows(f fingerprint) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.known[f] != nil
}

// blame counts a rollback against a tuple, and reports whether that is now poison. Beyond maxSuspects, a new one takes
// the place of any other.
func (s *suspects) blame(f fingerprint, score int, reason string) (isPoison bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.known == nil {
		s.known = map[fingerprint]*suspect{}
	}
	if s.known[f] == nil {
		for other := range s.known {
			if len(s.known) < maxSuspects {
				break
			}
			delete(s.known, other)
		}
		s.known[f] = new(suspect)
	}
	found := s.known[f]
	found.score, found.reason, found.forgetAt = found.score+score, reason, s.commits+suspectCommits
	s.countPoisoned()
	return found.score >= poisonScore
}

func (s *suspects) countPoisoned() {
	var poisoned int64
	for _, found := range s.known {
		if found.score >= poisonScore {
			poisoned++
		}
	}
	s.poisoned.Store(poisoned)
}

// isPoison reports whether a tuple must not be executed again, and why.
func (s *suspects) isPoison(f fingerprint) (reason string, isPoison bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if found := s.known[f]; found != nil && found.score >= poisonScore {
		return found.reason, true
	}
	return "", false
}

// noteSetAside says that a tuple has gone to FailuresTo, after its task passed that barrier.
func (s *suspects) noteSetAside(f fingerprint, passed int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if found := s.known[f]; found != nil {
		found.setAsideAfter = &passed
	}
}

// committed forgets the tuples that will not be replayed.
func (s *suspects) committed(checkpoint int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.commits++
	maps.DeleteFunc(s.known, func(_ fingerprint, found *suspect) bool {
		return s.commits >= found.forgetAt || found.setAsideAfter != nil && *found.setAsideAfter < checkpoint
	})
	s.countPoisoned()
}

// beginRun expects the tuples that were set aside to come again, since that was rolled back.
func (s *suspects) beginRun() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, found := range s.known {
		found.setAsideAfter = nil
	}
}
