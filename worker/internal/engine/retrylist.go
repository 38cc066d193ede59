package engine

import (
	"math"
	"slices"
	"time"

	"github.com/galestream/gale/internal/flow"
)

const (
	// A task takes no more input while this much awaits a retry. The rest of the batch in hand may come on top.
	maxRetries    = 1024
	maxRetryBytes = 8 << 20
	// The pause before another attempt doubles from firstRetryPause.
	firstRetryPause   = 10 * time.Millisecond
	longestRetryPause = 5 * time.Second
	// poisonStrikes is how many failures make a tuple poison, if its task acked others between them.
	poisonStrikes = 10
	// fewFailing is the most tuples whose failures look like their own fault, if the task has acked others since they began.
	fewFailing = 8
)

// A retry is a tuple that has failed without a trace, or that waits behind one of its key that has.
type retry struct {
	tuple *flow.Tuple
	// serial is that of the batch that the tuple came in, or 0 if that was in an earlier run.
	serial int64
	// key is "" unless the tuple must keep its order among those of its key.
	key      string
	isBehind bool

	due time.Duration
	// attempt is the copy that the bolt has now, or nil.
	attempt           *flow.Tuple
	failures, strikes int
	// firstAcks and acks are how many the task had made by the first failure, and by the last.
	firstAcks, acks int64
	// reason is the last failure's, and isPermanent its mark.
	reason      string
	isPermanent bool
	// isLogged says that the log has named the tuple.
	isLogged, isLoggedAsPoison bool
}

// fail counts a failure, when the task had made that many acks, and sets the time of the next attempt.
func (r *retry) fail(failure flow.Failure, acks int64, areFewFailing bool, now time.Duration) {
	if r.failures == 0 {
		r.firstAcks = acks
	}
	// No more acks can come once the input has ended, or the tuples behind r have filled the list. Then the earlier ones
	// must do as the sign that this is no outage.
	standsOut := areFewFailing && acks-r.firstAcks >= poisonStrikes
	if r.failures == 0 || acks > r.acks || standsOut {
		r.strikes++
	}
	const enoughDoublings = 16
	r.due = now + min(firstRetryPause<<min(r.failures, enoughDoublings), longestRetryPause)
	r.failures++
	r.attempt, r.acks, r.reason, r.isPermanent = nil, acks, failure.Message, failure.Permanent
}

func (r *retry) isPoison() bool { return r.isPermanent || r.strikes >= poisonStrikes }

// isStubborn reports whether the user should hear of r, whether or not it is poison.
func (r *retry) isStubborn() bool { return r.isPermanent || r.failures >= poisonStrikes }

// A retryList has one task's retries, in order of arrival.
type retryList struct {
	all   []*retry
	bytes int
	// keys counts the retries of each key.
	keys map[string]int
}

func (l *retryList) isFull() bool { return len(l.all) >= maxRetries || l.bytes >= maxRetryBytes }

func (l *retryList) areFewFailing() bool {
	failing := 0
	for _, r := range l.all {
		if r.failures > 0 {
			failing++
		}
	}
	return failing <= fewFailing
}

func (l *retryList) add(r *retry) {
	l.all = append(l.all, r)
	l.bytes += r.tuple.Size()
	if r.key == "" {
		return
	}
	if l.keys == nil {
		l.keys = map[string]int{}
	}
	r.isBehind = l.keys[r.key] > 0
	l.keys[r.key]++
}

// remove lets the next retry of r's key go.
func (l *retryList) remove(r *retry) {
	l.all = slices.DeleteFunc(l.all, func(other *retry) bool { return other == r })
	l.bytes -= r.tuple.Size()
	if r.key == "" {
		return
	}
	l.keys[r.key]--
	if l.keys[r.key] == 0 {
		delete(l.keys, r.key)
		return
	}
	l.find(func(other *retry) bool { return other.key == r.key }).isBehind = false
}

// find returns the first retry that matches, or nil.
func (l *retryList) find(matches func(*retry) bool) *retry {
	if i := slices.IndexFunc(l.all, matches); i >= 0 {
		return l.all[i]
	}
	return nil
}

// soonest returns the retry that may be attempted first, or nil.
func (l *retryList) soonest() (soonest *retry) {
	for _, r := range l.all {
		if r.attempt == nil && !r.isBehind && (soonest == nil || r.due < soonest.due) {
			soonest = r
		}
	}
	return soonest
}

// clearThrough returns the highest serial up to which no batch has left a retry.
func (l *retryList) clearThrough() int64 {
	through := int64(math.MaxInt64)
	for _, r := range l.all {
		through = min(through, r.serial-1)
	}
	return through
}
