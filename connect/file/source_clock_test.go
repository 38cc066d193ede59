package file

import (
	"slices"
	"testing"
	"time"

	"github.com/galestream/gale/galetest"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/stream"
	"github.com/galestream/gale/topology/window"
)

func TestWrongTimesJustAfterARestartMakeNoRecordLate(t *testing.T) {
	folder := newInputFolder(t)
	folder.write("a.csv", "note,at\na,100\n")
	job := topology.Define("readings", func(b *topology.Builder, _ struct{}) error {
		readings := stream.From(b, "in", Follow(folder.dir, CSV[meterReading]())).
			Timed(func(m meterReading) time.Time { return unixTime(m.At) }, 0, window.DropLate())
		counts := stream.Count(stream.KeyBy(readings, func(meterReading) string { return "" }), "count", window.Tumbling(time.Minute))
		stream.Map(counts, func(r stream.Result[string, int64]) int64 { return r.Value }).Print("out")
		return nil
	})
	galetest.Topology(job.With(struct{}{})).Capture("out").Test(t, func(t *testing.T, run *galetest.Run) {
		run.Advance(2 * time.Second)
		run.Checkpoint()
		run.CrashWorker()
		for _, lines := range []string{"wrong,2900000000\nwrong,2900000001\n", "a,101\na,200\n"} {
			folder.append("a.csv", lines)
			run.Advance(2 * time.Second)
		}
		if got := galetest.Written[int64](run, "out"); !slices.Equal(got, []int64{2}) {
			t.Errorf("the counts are %v", got)
		}
		if reported := run.Errors(); len(reported) != 1 {
			t.Errorf("the errors are %v", reported)
		}
	})
}

func TestUnderATrueClockOneLineFromTheFutureGivesNoWatermark(t *testing.T) {
	judge := timeJudge{check: new(stream.ClockCheck)}
	var input inputTime
	now := time.Now()
	for line, isBelieved := range []bool{false, true} {
		judge.note(nil, &input, place{"a.csv", int64(line)}, now.AddDate(30, 0, line))
		if watermark := judge.watermark(input.latest, 0); watermark.IsZero() == isBelieved {
			t.Errorf("after %d lines the watermark is %v", line+1, watermark)
		}
	}
}
