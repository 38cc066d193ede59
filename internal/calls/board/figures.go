package board

import (
	"errors"
	"maps"
	"strings"
	"time"

	"github.com/galestream/gale/internal/calls"
)

// maxTallies bounds the functions that are counted under their own names.
const maxTallies = 1000

// latencyBounds are in seconds.
var latencyBounds = []float64{0.0005, 0.001, 0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 30}

var outcomeNames = map[calls.Kind]string{
	calls.ShuttingDown: "shutting_down", calls.TimedOut: "timed_out", calls.NotServed: "not_served", calls.Overloaded: "overloaded",
}

// A Tally has the figures of one function.
type Tally struct {
	// Outcomes counts the calls that have ended, by how.
	Outcomes map[string]uint64
	// Answered calls took Seconds in all, and Within counts those that took up to each bound.
	Answered uint64
	Seconds  float64
	Within   map[float64]uint64
	// Offers is how many tasks serve the function now, and Waiting how many calls are in its queue.
	Offers, Waiting int
}

func outcomeOf(err error) string {
	failure, isFailure := errors.AsType[*calls.Error](err)
	switch {
	case err == nil:
		return "ok"
	case !isFailure:
		return "cancelled"
	case outcomeNames[failure.Kind] != "":
		return outcomeNames[failure.Kind]
	default:
		return "failed"
	}
}

func (b *Board) count(name string, err error, took time.Duration) {
	b.mu.Lock()
	defer b.mu.Unlock()
	tally := b.tally(name)
	tally.Outcomes[outcomeOf(err)]++
	if err != nil {
		return
	}
	tally.Answered++
	tally.Seconds += took.Seconds()
	for _, bound := range latencyBounds {
		if took.Seconds() <= bound {
			tally.Within[bound]++
		}
	}
}

// tally gives a name its own figures only once it is served, so that callers' slips cannot fill the table. All others
// share the empty name.
func (b *Board) tally(name string) *Tally {
	if b.tallies[name] == nil && (!b.isServed(name) || len(b.tallies) >= maxTallies) {
		name = ""
	}
	if b.tallies[name] == nil {
		b.tallies[name] = &Tally{Outcomes: map[string]uint64{}, Within: map[float64]uint64{}}
		for _, bound := range latencyBounds {
			b.tallies[name].Within[bound] = 0
		}
	}
	return b.tallies[name]
}

func (b *Board) isServed(name string) bool {
	f := b.functions[name]
	return f != nil && !strings.HasPrefix(name, privatePrefix) && (len(f.offers) > 0 || f.awaitedUntil.After(b.warmAt))
}

// Figures returns a copy of each function's tally, and the number of calls in progress.
func (b *Board) Figures() (tallies map[string]Tally, inProgress int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for name := range b.functions {
		if b.isServed(name) {
			b.tally(name)
		}
	}
	tallies = map[string]Tally{}
	for name, kept := range b.tallies {
		tally := *kept
		tally.Outcomes, tally.Within = maps.Clone(kept.Outcomes), maps.Clone(kept.Within)
		if f := b.functions[name]; f != nil {
			tally.Offers, tally.Waiting = len(f.offers), f.queue.Len()
		}
		tallies[name] = tally
	}
	return tallies, len(b.calls)
}
