package stream_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/galestream/gale/galetest"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/stream"
	"github.com/galestream/gale/topology/window"
)

// The test's clock starts in the year 2000.
var (
	longAgo  = time.Date(1990, 1, 1, 0, 0, 0, 0, time.UTC)
	farAhead = time.Date(2062, 1, 1, 0, 0, 0, 0, time.UTC)
)

func eventAt(start time.Time, minute int) event {
	return event{At: start.Add(time.Duration(minute) * time.Minute)}
}

// countMinutes writes each minute's count as "YEAR/MINUTE=COUNT".
func countMinutes(in *stream.Stream[event]) {
	counts := stream.Count(wholeStream(in.Timed(timeOf, 0, window.DropLate())), "count", window.Tumbling(time.Minute))
	stream.Map(counts, func(r stream.Result[struct{}, int64]) string {
		return fmt.Sprintf("%d/%d=%d", r.Start.UTC().Year(), r.Start.UTC().Minute(), r.Value)
	}).Print("out")
}

func wantOneReportOfAWrongClock(t *testing.T, run *galetest.Run) {
	t.Helper()
	reported := fmt.Sprint(run.Errors())
	if strings.Count(reported, "ahead of the clock") != 1 || !strings.Contains(reported, "2062-01-01T") {
		t.Errorf("the errors are %s", reported)
	}
}

func TestATimeFromAWrongClockMakesNoRecordLate(t *testing.T) {
	job := define(func(b *topology.Builder) { countMinutes(fed[event](b, "in")) })
	for name, between := range map[string]func(*galetest.Run){"while running": func(*galetest.Run) {}, "after a restart": (*galetest.Run).CrashWorker} {
		t.Run(name, func(t *testing.T) {
			galetest.Topology(job).Feed("in").Capture("out").Test(t, func(t *testing.T, run *galetest.Run) {
				galetest.Send(run, "in", eventAt(longAgo, 0))
				run.Checkpoint()
				between(run)
				galetest.Send(run, "in", eventAt(farAhead, 0), eventAt(farAhead, 1))
				galetest.Send(run, "in", eventAt(longAgo, 0), eventAt(longAgo, 1), eventAt(longAgo, 2))
				wantInOrder(t, "counts", galetest.Written[string](run, "out"), []string{"1990/0=2", "1990/1=1"})
				wantOneReportOfAWrongClock(t, run)
			})
		})
	}
}

func TestASliceThatBeginsWithAWrongTimeLosesNoRecord(t *testing.T) {
	events := []event{eventAt(farAhead, 0)}
	for range 1000 {
		events = append(events, eventAt(longAgo, 0))
	}
	job := define(func(b *topology.Builder) {
		slowly := func(event) { time.Sleep(time.Millisecond) } // so that watermarks are asked for on the way
		countMinutes(stream.From(b, "in", stream.Slice(events)).Peek(slowly))
	})
	galetest.Topology(job).Capture("out").Test(t, func(t *testing.T, run *galetest.Run) {
		run.Advance(5 * time.Second)
		wantInOrder(t, "counts", galetest.Written[string](run, "out"), []string{"1990/0=1000", "2062/0=1"})
		wantOneReportOfAWrongClock(t, run)
	})
}
