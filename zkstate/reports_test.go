package zkstate

import (
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/galestream/gale/internal/stats"
)

func TestWorkersAddUpOneErrorAndNoFloodCrowdsOutAPanic(t *testing.T) {
	conf := startZooKeeper(t)
	leader, c := lead(t, conf), connect(t, conf)
	must(t, leader.Create(t.Context(), oneWorker("t", 1, 1), nil))
	report := func(text string, second int64) {
		if err := c.ReportError(t.Context(), "t", "bolt", stats.ErrorReport{Text: text, Time: time.Unix(second, 0)}); err != nil {
			t.Error(err)
		}
	}
	report("panic: no\n\nmain.f()\n\t/src/main.go:7", 1)
	for i := range 2 * ErrorsKept {
		report(fmt.Sprint("error ", i), 2)
	}
	var workers sync.WaitGroup
	for worker := range int64(4) {
		workers.Go(func() {
			for i := range int64(10) {
				report("the store is down", 100+10*worker+i)
			}
		})
	}
	workers.Wait()

	all, err := c.Errors(t.Context(), "t", 100)
	must(t, err)
	reports := all["bolt"]
	if e := reports[0]; e.Count != 40 || e.First.Unix() != 100 || e.Previous.Unix() != 138 || e.Time.Unix() != 139 {
		t.Errorf("the latest is %+v", e)
	}
	if e := reports[len(reports)-1]; !e.Crash || e.Count != 1 || len(reports) > ErrorsKept+1 {
		t.Errorf("the oldest of %d is %+v", len(reports), e)
	}
}
