package stats

import (
	"fmt"
	"regexp"
	"strings"
	"time"
	"unicode"

	"github.com/zeebo/xxh3"
)

// An ErrorReport is an error that a component, or the process that ran it, reported. It is stored in ZooKeeper, so fields
// are only added.
type ErrorReport struct {
	// Text, Time, Host and Port are those of the latest occurrence. Host and Port are the worker's slot.
	Text string    `json:"text"`
	Time time.Time `json:"time"`
	Host string    `json:"host"`
	Port int       `json:"port"`
	Repeats
}

// Repeats is what an [ErrorReport] says of all its occurrences. The first release stored none of it.
type Repeats struct {
	// Kind is the same for the reports that count as one error.
	Kind  string `json:"kind,omitempty"`
	Count int64  `json:"count,omitempty"`
	// Previous is the time of the last occurrence but one, if there was one.
	First    time.Time `json:"first,omitzero"`
	Previous time.Time `json:"previous,omitzero"`
	// Crash says that the error has a stack, or ended a process. No ordinary error takes the place of such a one.
	Crash bool `json:"crash,omitempty"`
	// Caught says that such an error was reported by code that went on, and did not end its task.
	Caught bool `json:"caught,omitempty"`
	// Headline says what happened, if the first line of the text does not do so by itself.
	Headline string `json:"headline,omitempty"`
	// Varies says that some of the occurrences had another text.
	Varies bool `json:"varies,omitempty"`
}

// Errors and warnings are known by these words, which workers and supervisors of any release write. So they never change.
const (
	// WorkerDeath starts a supervisor's report that a worker has died, and CannotWriteBatch a sink's that its store fails.
	WorkerDeath      = "the worker "
	CannotWriteBatch = "cannot write a batch"
	// RowsAreUndelivered is in the warning of a sink that is held up. If that is since its present batch is not getting
	// through, and not since its store is only slow, the warning has BatchIsStuck before the reason.
	RowsAreUndelivered = "rows are undelivered"
	BatchIsStuck       = RowsAreUndelivered + ": "
	// TriedForEver is in the warning of a task that has a [Blocker] which it retries in place.
	TriedForEver = "is tried for ever"
	// StuckInOneCall is in the first line of the report that has a stuck task's stack.
	StuckInOneCall = "stuck in one call"
	// firstReleaseLeadIn ends the first line of a worker's death from the first release, if what the worker wrote follows.
	firstReleaseLeadIn = ". Its last output:"
)

// Completed returns e as a single occurrence, unless it already has a count.
func (e ErrorReport) Completed() ErrorReport {
	if e.Count > 0 {
		return e
	}
	e.Count, e.First = 1, e.Time
	e.Crash = e.Crash || HasStack(e.Text)
	if headline, hasLeadIn := strings.CutSuffix(e.Summary(), firstReleaseLeadIn); hasLeadIn {
		e.Headline = headline
	}
	e.Kind = kindOf(xxh3.HashString(e.Text))
	if e.Crash {
		e.Kind = kindOf(siteOf(e.Text))
	}
	return e
}

// Join returns one report for the occurrences of two that are of one kind. If they are equally late, it has other's text.
func (e ErrorReport) Join(other ErrorReport) ErrorReport {
	if e.Count == 0 {
		return other
	}
	earlier, joined := e, other
	if e.Time.After(other.Time) {
		earlier, joined = other, e
	}
	joined.Count += earlier.Count
	joined.Varies = joined.Varies || earlier.Varies || joined.Summary() != earlier.Summary()
	if earlier.First.Before(joined.First) {
		joined.First = earlier.First
	}
	if earlier.Time.After(joined.Previous) {
		joined.Previous = earlier.Time
	}
	return joined
}

// Summary returns e in one line.
func (e ErrorReport) Summary() string {
	if e.Headline != "" {
		return e.Headline
	}
	line, _, _ := strings.Cut(e.Text, "\n")
	return line
}

// framePlace matches the file and the line of a frame in a Go stack.
var framePlace = regexp.MustCompile(`\n\t[^\n]+\.go:\d+`)

// HasStack reports whether a text has a goroutine's stack in it.
func HasStack(text string) bool {
	return strings.Contains(text, "\n\t") && framePlace.MatchString(text)
}

// siteOf tells crashes apart by where they happened, since their messages and addresses differ from one time to the next.
// Without a Go stack it goes by the first line and the last, which is where other languages put the exception.
func siteOf(text string) uint64 {
	if places := framePlace.FindAllString(text, -1); places != nil {
		return xxh3.HashString(strings.Join(places, ""))
	}
	lines := strings.Split(strings.TrimSpace(text), "\n")
	return shapeOf(lines[0] + "\n" + lines[len(lines)-1])
}

// shapeOf is the same for texts that differ only in words with digits, such as ids, offsets and addresses.
func shapeOf(text string) (shape uint64) {
	isGap := func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }
	for word := range strings.FieldsFuncSeq(text, isGap) {
		if !strings.ContainsFunc(word, unicode.IsDigit) {
			shape = xxh3.HashStringSeed(word, shape)
		}
	}
	return shape
}

func kindOf(hash uint64) string { return fmt.Sprintf("%016x", hash) }
