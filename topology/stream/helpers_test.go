package stream_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/galestream/gale/galetest"
	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/stream"
	"github.com/galestream/gale/topology/window"
)

type event struct {
	ID, Key string
	At      time.Time
	// amount is unexported, and must cross tasks all the same.
	amount int64
}

const disorder = 5 * time.Second

var epoch = time.Date(2024, 3, 1, 0, 0, 0, 0, time.UTC)

func at(seconds int) time.Time { return epoch.Add(time.Duration(seconds) * time.Second) }
func keyOf(e event) string     { return e.Key }
func timeOf(e event) time.Time { return e.At }
func amountOf(e event) int64   { return e.amount }

// seededEvents are out of order by less than the disorder, so none is late.
func seededEvents(random *rand.Rand, prefix string, n int) (events []event) {
	for i := range n {
		events = append(events, event{
			ID: fmt.Sprint(prefix, i), Key: fmt.Sprint("k", random.IntN(7)), At: at(i/2 - random.IntN(5)), amount: random.Int64N(100),
		})
	}
	return events
}

func define(build func(b *topology.Builder)) *topology.Topology {
	return topology.Define("test", func(b *topology.Builder, _ struct{}) error {
		build(b)
		return nil
	}).With(struct{}{})
}

// fed is a source that the test replaces.
func fed[T any](b *topology.Builder, id string) *stream.Stream[T] {
	return stream.From(b, id, stream.Slice[T](nil))
}

func timed(b *topology.Builder, id string) *stream.Stream[event] {
	return fed[event](b, id).Timed(timeOf, disorder, window.DropLate())
}

// asText ends a stream in a sink of lines, which a model can predict whatever the records' type.
func asText[T any](s *stream.Stream[T], id string) {
	stream.Map(s, func(record T) string { return fmt.Sprint(record) }).Print(id)
}

// sendThroughFaults sends each source's events in turns, with seeded checkpoints, crashes and rescales of the components.
func sendThroughFaults(run *galetest.Run, random *rand.Rand, inputs map[string][]event, components ...string) {
	const turns = 8
	for turn := range turns {
		for _, source := range []string{"in", "other"} {
			if events := inputs[source]; events != nil {
				galetest.Send(run, source, events[len(events)*turn/turns:len(events)*(turn+1)/turns]...)
			}
		}
		switch random.IntN(5) {
		case 0:
			run.Checkpoint()
		case 1:
			run.CrashTask()
		case 2:
			run.CrashWorker()
		case 3:
			run.Rescale(components[random.IntN(len(components))], 1+random.IntN(4))
		}
	}
}

func eachSeed(t *testing.T, setup galetest.Setup, test func(t *testing.T, run *galetest.Run, random *rand.Rand)) {
	for seed := range testenv.Seeds(uint64(3)) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			setup.Test(t, func(t *testing.T, run *galetest.Run) {
				test(t, run, rand.New(rand.NewPCG(seed, 17)))
				for _, err := range run.Errors() {
					t.Log(err)
				}
			})
		})
	}
}

func wantInOrder[T comparable](t *testing.T, what string, got, want []T) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("%s: got %d records, want %d\n got %.1500s\nwant %.1500s", what, len(got), len(want), fmt.Sprint(got), fmt.Sprint(want))
	}
}

func wantInAnyOrder[T cmp.Ordered](t *testing.T, what string, got, want []T) {
	t.Helper()
	if len(want) == 0 {
		t.Errorf("%s: the model has no results, so the test shows nothing", what)
	}
	wantInOrder(t, what, slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want)))
}

func groupBy[K comparable, T any](records []T, keyOf func(T) K) map[K][]T {
	groups := map[K][]T{}
	for _, record := range records {
		groups[keyOf(record)] = append(groups[keyOf(record)], record)
	}
	return groups
}

func sumOf(events []event) (sum int64) {
	for _, e := range events {
		sum += e.amount
	}
	return sum
}
