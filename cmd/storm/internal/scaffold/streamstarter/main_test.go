package main

import (
	"testing"
	"time"

	"github.com/galestream/gale/galetest"
	"github.com/galestream/gale/topology/stream"
)

func TestEachSaleCountsOnceThroughACrash(t *testing.T) {
	// The test takes the places of the source and the sink.
	setup := galetest.Topology(revenue.With(params{Window: time.Hour})).Feed("sales").Capture("totals")
	setup.Test(t, func(t *testing.T, run *galetest.Run) {
		bread, cake := sale{"1", "bakery", 250, nine}, sale{"2", "bakery", 400, nine.Add(time.Minute)}
		galetest.Send(run, "sales", bread)
		run.Checkpoint()
		galetest.Send(run, "sales", cake)
		run.CrashWorker()
		galetest.Send(run, "sales", bread)
		run.Watermark("sales", nine.Add(time.Hour)) // the hour is over

		totals := galetest.Written[stream.Result[string, int64]](run, "totals")
		if len(totals) != 1 || totals[0].Key != "bakery" || totals[0].Value != 650 {
			t.Errorf("got %v; want 650 for the bakery", totals)
		}
	})
}
