//go:build linux && pipelines

package pipelines

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/galestream/gale/internal/testenv"
)

// An output is what one sink has written, as lines in any order.
type output struct {
	name string
	want []string
	read func() []string
	// isOverwritten says that it may hold other lines on its way to the wanted ones.
	isOverwritten bool
}

// A difference has a line once for each time that it is missing, or is there too often.
type difference struct{ missing, extra []string }

func compare(want, got []string) (d difference) {
	surplus := map[string]int{}
	for _, line := range got {
		surplus[line]++
	}
	for _, line := range want {
		surplus[line]--
	}
	for line, count := range surplus {
		d.extra = append(d.extra, slices.Repeat([]string{line}, max(0, count))...)
		d.missing = append(d.missing, slices.Repeat([]string{line}, max(0, -count))...)
	}
	slices.Sort(d.missing)
	slices.Sort(d.extra)
	return d
}

func (d difference) isNone() bool { return len(d.missing)+len(d.extra) == 0 }

func (d difference) String() string {
	some := func(lines []string) []string { return lines[:min(len(lines), 10)] }
	return fmt.Sprintf("%d lines are missing %q, and %d are repeated or wrong %q", len(d.missing), some(d.missing), len(d.extra), some(d.extra))
}

// awaitOutputs waits until each output is as wanted, and ends the test if one is not, or can no longer become so.
func awaitOutputs(t *testing.T, when string, outputs []*output) {
	t.Helper()
	deadline := time.Now().Add(patience)
	for _, o := range outputs {
		for time.Now().Before(deadline) {
			d := compare(o.want, o.read())
			if d.isNone() || len(d.extra) > 0 && !o.isOverwritten {
				break
			}
			time.Sleep(200 * time.Millisecond)
		}
	}
	checkOutputs(t, when, outputs)
}

// checkOutputs ends the test unless each output is as wanted now.
func checkOutputs(t *testing.T, when string, outputs []*output) {
	t.Helper()
	for _, o := range outputs {
		if len(o.want) == 0 {
			t.Errorf("%s, nothing is expected of %s, so the clicks do not test it", when, o.name)
		}
		d := compare(o.want, o.read())
		if !d.isNone() {
			t.Errorf("%s, %s should have %d lines: %v", when, o.name, len(o.want), d)
		}
	}
	if t.Failed() {
		t.FailNow()
	}
}

// follow returns a function that reads a topic to its end, and returns all the values that have been committed to it.
func (s *servers) follow(topic string) func() []string {
	t := s.t
	// A transaction's marker is the last thing in a partition, so only that shows that the end has been reached.
	client := s.connect(kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(),
		kgo.FetchMaxWait(500*time.Millisecond))
	var values []string
	next := map[int32]int64{}
	isAt := func(ends kadm.ListedOffsets) bool {
		for partition, end := range ends[topic] {
			if next[partition] < end.Offset {
				return false
			}
		}
		return true
	}
	return func() []string {
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		defer cancel()
		ends, err := s.admin.ListCommittedOffsets(ctx, topic)
		testenv.Must(t, errors.Join(err, ends.Error()))
		for !isAt(ends) {
			fetches := client.PollFetches(ctx)
			testenv.Must(t, fetches.Err())
			for _, r := range fetches.Records() {
				next[r.Partition] = r.Offset + 1
				if !r.Attrs.IsControl() {
					values = append(values, string(r.Value))
				}
			}
		}
		return values
	}
}

func TestTheCheckerNoticesEachKindOfWrongOutput(t *testing.T) {
	want := []string{"a", "b", "b"}
	for name, c := range map[string]struct{ got, missing, extra []string }{
		"in another order":        {got: []string{"b", "a", "b"}},
		"empty":                   {missing: want},
		"a line is lost":          {got: []string{"a", "b"}, missing: []string{"b"}},
		"a line is repeated":      {got: []string{"a", "a", "b", "b"}, extra: []string{"a"}},
		"a repeat hides the loss": {got: []string{"b", "b", "b"}, missing: []string{"a"}, extra: []string{"b"}},
		"a line is wrong":         {got: []string{"x", "b", "b"}, missing: []string{"a"}, extra: []string{"x"}},
	} {
		d := compare(want, c.got)
		if !slices.Equal(d.missing, c.missing) || !slices.Equal(d.extra, c.extra) || d.isNone() != (name == "in another order") {
			t.Errorf("%s: %v", name, d)
		}
	}
}
