// Package tally judges the state of the fault suite's stateful topology. It computes with plain maps what that state
// must be, and compares that with the files of a checkpoint.
package tally

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// The rules that the topology and the direct computation share. The primes keep their cycles out of step.
const (
	// Message n belongs to account n % Accounts, toggles that account's flag n % Flags, and ends in bucket n % Buckets.
	Accounts = 101
	Flags    = 53
	Buckets  = 11

	// An account's list is cleared at each message whose count is a multiple of ListLength.
	ListLength = 7
)

// Digest folds an account's next message into those before it. The result depends on their order.
func Digest(before, number int64) int64 { return (before*31 + number) % 1_000_000_007 }

// A State is all the entries of a checkpoint, as JSON by "component/state/key". A map's pair adds "/subkey", a list's
// items are joined by spaces, and a timer is "set".
type State map[string]string

const (
	positionEntry = "source/position/next"
	heldPrefix    = "hold/held/"
)

// Position is the number of messages that the spout says the state covers.
func (s State) Position() int64 {
	position, _ := strconv.ParseInt(s[positionEntry], 10, 64) // Check reports one that is missing or malformed
	return position
}

// OldestHeld is the lowest message whose timer has not rung, or else the position.
func (s State) OldestHeld() int64 {
	oldest := s.Position()
	for name := range s {
		key, isHeld := strings.CutPrefix(name, heldPrefix)
		if number, err := strconv.ParseInt(key, 10, 64); isHeld && err == nil {
			oldest = min(oldest, number)
		}
	}
	return oldest
}

// Check fails unless s is exactly the effect of the messages below its position, each once and in order. Only the moment
// at which a timer rings is left open: a message is either still held with its timer, or counted in its bucket.
func (s State) Check() error { return s.compare(s.expected()) }

// CheckLarge is [State.Check] for a run with pages.
func (s State) CheckLarge() error {
	want := s.expected()
	want.addPages(s.Position())
	return s.compare(want)
}

func (s State) expected() State {
	return Compute(s.Position(), func(number int64) bool { return s[fmt.Sprint(heldPrefix, number)] != "" })
}

func (s State) compare(want State) error {
	all := maps.Clone(want)
	maps.Copy(all, s)
	var wrong []string
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if s[name] != want[name] {
			wrong = append(wrong, fmt.Sprintf("%s is %q, and should be %q", name, s[name], want[name]))
		}
	}
	if len(wrong) == 0 {
		return nil
	}
	const shown = 5
	return fmt.Errorf("the state after %d messages is wrong in %d of %d entries: %s",
		s.Position(), len(wrong), len(all), strings.Join(wrong[:min(shown, len(wrong))], "; "))
}

// Compute returns the state after the messages below position, of which some are still held.
func Compute(position int64, isHeld func(number int64) bool) State {
	s := State{positionEntry: fmt.Sprint(position)}
	for account := range int64(Accounts) {
		s.addAccount(account, position)
	}
	var counts, sums [Buckets]int64
	for number := range position {
		if isHeld(number) {
			s[fmt.Sprint(heldPrefix, number)] = fmt.Sprint(number)
			s[fmt.Sprintf("hold/%s/%d", [...]string{"clock", "event"}[number%2], number)] = "set"
			continue
		}
		counts[number%Buckets]++
		sums[number%Buckets] += number
	}
	for bucket, count := range counts {
		if count > 0 {
			s[fmt.Sprint("sink/rung/", bucket)] = fmt.Sprintf(`{"Count":%d,"Sum":%d}`, count, sums[bucket])
		}
	}
	return s
}

func (s State) addAccount(account, position int64) {
	var messages []string
	var digest int64
	var toggles, lastToggle [Flags]int64
	for number := account; number < position; number += Accounts {
		messages = append(messages, fmt.Sprint(number))
		digest = Digest(digest, number)
		toggles[number%Flags]++
		lastToggle[number%Flags] = number
	}
	count := len(messages)
	if count > 0 {
		s[fmt.Sprint("account/total/", account)] = fmt.Sprintf(`{"Count":%d,"Digest":%d}`, count, digest)
	}
	if left := count % ListLength; left > 0 {
		s[fmt.Sprint("account/recent/", account)] = strings.Join(messages[count-left:], " ")
	}
	for flag, times := range toggles {
		if times%2 == 1 {
			s[fmt.Sprintf("account/flags/%d/%d", account, flag)] = fmt.Sprint(lastToggle[flag])
		}
	}
}
