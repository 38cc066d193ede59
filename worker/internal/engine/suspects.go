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
	switch timer := t.Timer(); {
	case timer == nil:
	case timer.IsByClock:
		data = binary.LittleEndian.AppendUint64([]byte(timer.Name), timer.Hash) // its time may differ in a replay
	default:
		data = append(data, timer.Key...) // a replay also has the key's earlier firings, which are not to blame
	}
	return fingerprint{bolt, xxh3.Hash128(data)}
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
