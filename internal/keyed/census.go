package keyed

import (
	"bytes"
	"sync/atomic"
	"time"

	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/stats"
	"github.com/galestream/gale/internal/store"
)

// A census reads only the start of a state. Keys are in order of their hashes, so how far into the task's range the
// first few hundred reach tells how many there are in all, within about 4%.
const (
	censusKeys    = 600
	censusEntries = 4096
	censusBytes   = 1 << 20
	// The pause after a census is censusPause, or censusThrift times what the census took if that is longer.
	censusPause  = 2 * time.Second
	censusThrift = 1000
)

// A census counts a task's keys, when somebody asks. Only the task's own goroutine may read its store.
type census struct {
	isWanted atomic.Bool
	latest   atomic.Pointer[stats.Keys]
	// nextAt is the earliest time for another, in Unix nanoseconds.
	nextAt atomic.Int64
}

// Keys returns the result of the latest census, or nil. If it wants another, the task should be woken, so that it calls
// [Task.Work]. Any goroutine may ask.
func (t *Task) Keys() (latest *stats.Keys, wantsAnother bool) {
	wantsAnother = len(t.states) > 0 && time.Now().UnixNano() >= t.census.nextAt.Load()
	if wantsAnother {
		t.census.isWanted.Store(true)
	}
	return t.census.latest.Load(), wantsAnother
}

// takeCensus counts the keys that have been written, in whichever state has most.
func (t *Task) takeCensus() {
	t.census.isWanted.Store(false)
	start := time.Now()
	most := &stats.Keys{}
	for _, c := range t.states {
		isUncountedTimer := c.follower != nil && !c.countsKeys
		if isUncountedTimer || graph.IsSinkState(c.Name()) {
			continue
		}
		keys, err := t.countKeys(c.Name())
		if err != nil {
			most = nil // the task's own reads report what is wrong with the store
			break
		}
		if keys.Count > most.Count {
			most = &keys
		}
	}
	t.census.latest.Store(most)
	t.census.nextAt.Store(start.Add(max(censusPause, censusThrift*time.Since(start))).UnixNano())
}

func (t *Task) countKeys(state string) (keys stats.Keys, _ error) {
	own := t.setup.Range
	var last store.Key
	entries, size := 0, 0
	for entry, err := range t.store.Scan(store.Key{State: state, Hash: own.First}) {
		if err != nil {
			return keys, err
		}
		if entry.Order != 0 {
			break // a timer's index follows, which has the same keys again
		}
		if keys.Count == 0 || entry.Hash != last.Hash || !bytes.Equal(entry.Key.Key, last.Key) {
			keys.Count++
		}
		last = entry.Key
		entries, size = entries+1, size+len(entry.Value)
		if keys.Count > censusKeys || entries > censusEntries || size > censusBytes {
			keys.IsEstimate = true
			break
		}
	}
	if keys.IsEstimate && keys.Count > 1 && last.Hash > own.First {
		reached := float64(last.Hash-own.First) / float64(own.Last-own.First)
		keys.Count = max(keys.Count, int64(float64(keys.Count-1)/reached))
	}
	return keys, nil
}

// CountingKeys makes a census count the keys whose timer is set. It is for a timer that may be all that a key has. Others
// are left out, since a windowed key has one for each of its windows.
func (tm Timer) CountingKeys() Timer {
	tm.hidden.countsKeys = true
	return tm
}
