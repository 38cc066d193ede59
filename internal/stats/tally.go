package stats

import (
	"slices"
	"time"

	"github.com/zeebo/xxh3"
)

const (
	// tallyKinds is how many ordinary errors, and how many crashes, a [Tally] tells apart at once.
	tallyKinds = 8
	// tallyVariants is how many errors of one shape it tells apart. So a few status codes are counted each by itself, and
	// a text with an id in it does not fill the tally.
	tallyVariants = 3
	// tallyMemory is how long a kind keeps its place without occurring.
	tallyMemory = time.Minute
	// otherKinds stands for all the errors that found no place.
	otherKinds = 0
)

// A Tally counts every error of one component, in bounded memory, until the counts are taken to be stored. It is not safe
// for concurrent use.
type Tally struct {
	ordinary, crashes []*tallied
}

type tallied struct {
	kind, shape uint64
	seen        time.Time
	// untaken has a Count of 0 if all occurrences have been taken.
	untaken ErrorReport
}

// Add counts one occurrence. A text with a stack is kept among the crashes, even if it has not ended its task.
func (t *Tally) Add(text string, hasEndedTask bool, now time.Time) {
	isCaught := !hasEndedTask && HasStack(text)
	isCrash := hasEndedTask || isCaught
	var entry *tallied
	if isCrash {
		site := siteOf(text)
		entry = place(&t.crashes, site, site, now)
	} else {
		entry = place(&t.ordinary, xxh3.HashString(text), shapeOf(text), now)
	}
	entry.seen = now
	isShared := !isCrash && (entry.kind == entry.shape || entry.kind == otherKinds)
	once := Repeats{Count: 1, First: now, Crash: isCrash, Caught: isCaught, Varies: isShared}
	entry.untaken = entry.untaken.Join(ErrorReport{Text: text, Time: now, Repeats: once})
}

// place returns the entry that counts an error: its own, or else that of its shape, or else that of all others.
func place(entries *[]*tallied, kind, shape uint64, now time.Time) *tallied {
	*entries = slices.DeleteFunc(*entries, func(e *tallied) bool { return e.untaken.Count == 0 && now.Sub(e.seen) > tallyMemory })
	variants := 0
	for _, e := range *entries {
		if e.kind == kind {
			return e
		}
		if e.shape == shape {
			variants++
		}
	}
	if variants >= tallyVariants {
		kind = shape
	}
	i := slices.IndexFunc(*entries, func(e *tallied) bool { return e.kind == kind })
	if i < 0 && len(*entries) >= tallyKinds {
		kind, shape = otherKinds, otherKinds
		i = slices.IndexFunc(*entries, func(e *tallied) bool { return e.kind == otherKinds })
	}
	if i >= 0 {
		return (*entries)[i]
	}
	entry := &tallied{kind: kind, shape: shape}
	*entries = append(*entries, entry)
	return entry
}

// Take returns a report for each kind that has occurred since the last call, the latest last.
func (t *Tally) Take() (reports []ErrorReport) {
	for _, e := range slices.Concat(t.ordinary, t.crashes) {
		if e.untaken.Count > 0 {
			e.untaken.Kind = kindOf(e.kind)
			reports = append(reports, e.untaken)
			e.untaken = ErrorReport{}
		}
	}
	slices.SortStableFunc(reports, func(a, b ErrorReport) int { return a.Time.Compare(b.Time) })
	return reports
}
