package file_test

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/galestream/gale/connect/file"
	"github.com/galestream/gale/galetest"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/sink"
	"github.com/galestream/gale/topology/stream"
)

type remark struct {
	ID     uint64    `csv:"id"`
	Text   string    `csv:"text"`
	Amount float64   `csv:"amount"`
	At     time.Time `csv:"at"`
	Rating *int      `csv:"rating"`
}

func TestWhatASinkWritesIsReadBack(t *testing.T) {
	var want []remark
	for i, text := range []string{"=1+1", "'=1", "-5", "+49 30", "", " a;b,\"c\"\nd ", "żółw", "\tx"} {
		want = append(want, remark{1<<63 + uint64(i), text, -1250000.125 * float64(i), time.Date(2026, 3, 1+i/3, 1, 2, 3, 4, time.UTC), nil})
	}
	want[1].Rating = new(0)
	byDay := file.ByDay(func(r remark) time.Time { return r.At })
	for name, kind := range map[string]struct {
		write func(file.Target, ...file.Folder[remark]) func() sink.Sink[remark]
		read  file.Format[remark]
	}{
		"CSV":        {file.CSVSink[remark], file.CSV[remark]()},
		"JSON Lines": {file.JSONLinesSink[remark], file.JSONLines[remark]()},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			writing := topology.Define("write", func(b *topology.Builder, _ struct{}) error {
				stream.From(b, "in", stream.Slice([]remark{})).To("out", kind.write(file.Target{Dir: dir}, byDay))
				return nil
			})
			galetest.Topology(writing.With(struct{}{})).Feed("in").Test(t, func(_ *testing.T, run *galetest.Run) {
				galetest.Send(run, "in", want[:4]...)
				run.Checkpoint()
				galetest.Send(run, "in", want[4:]...)
				run.CrashWorker()
				run.Advance(2 * time.Minute)
			})
			reading := topology.Define("read", func(b *topology.Builder, _ struct{}) error {
				stream.From(b, "in", file.Read(dir, kind.read)).Print("out")
				return nil
			})
			galetest.Topology(reading.With(struct{}{})).Capture("out").Test(t, func(t *testing.T, run *galetest.Run) {
				run.Advance(10 * time.Second)
				byID := cmpopts.SortSlices(func(a, b remark) bool { return a.ID < b.ID })
				if diff := cmp.Diff(want, galetest.Written[remark](run, "out"), byID); diff != "" {
					t.Error(diff)
				}
			})
		})
	}
}
