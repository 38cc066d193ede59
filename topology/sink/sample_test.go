package sink_test

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/galestream/gale/internal/program"
	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/sink"
	"github.com/galestream/gale/worker"
)

// sampleRow returns one of the rows in testdata/v1. That is a folder of local mode, left by a sink with two tasks whose store
// was down. It has the rows from 0 to 19, in batches that are closed and open, of one chunk and of two. Row 3 has been refused.
func sampleRow(n int64) entry { return entry{Key: strings.Repeat(fmt.Sprint("key", n%2), 2500), N: n} }

// A recorder notes the numbers of the rows in each batch, by writer and batch number.
type recorder struct {
	t       *testing.T
	batches *testenv.List[string]
}

func (r recorder) Write(_ context.Context, batch *sink.Batch[entry]) error {
	var numbers []int64
	for _, row := range batch.Rows() {
		numbers = append(numbers, row.N)
		if row != sampleRow(row.N) {
			r.t.Errorf("row %d has the key %.40q", row.N, row.Key)
		}
	}
	r.batches.Add(fmt.Sprint(batch.Writer, " ", batch.Number, " ", numbers))
	return nil
}

func startIn(t *testing.T, dir string, defined *topology.Topology) *worker.Local {
	t.Helper()
	plan, err := (*program.Bound)(defined).Plan()
	testenv.Must(t, err)
	local, err := worker.OpenLocal("sample", plan, plan.Defaults, slog.New(slog.DiscardHandler), worker.LocalOptions{StateDir: dir})
	testenv.Must(t, err)
	return local
}

// A store may have any of the batches already, so each must come with the writer and the number that it was given then.
func TestTheUndeliveredRowsOfVersion1AreDelivered(t *testing.T) {
	dir := t.TempDir()
	testenv.Must(t, os.CopyFS(dir, os.DirFS("testdata/v1")))
	synctest.Test(t, func(t *testing.T) {
		r := recorder{t, new(testenv.List[string])}
		for range 2 { // the second run finds nothing left
			local := startIn(t, dir, into(boltOf(r)))
			time.Sleep(time.Minute)
			testenv.Must(t, local.Close())
		}
		want := []string{
			"out-9acc5e275021c58cc863-1of2 1000001 [0 2 4 5 6 7 8]",
			"out-9acc5e275021c58cc863-2of2 1000001 [1 14]",
			"out-9acc5e275021c58cc863-1of2 1000002 [9 10 11 12 13 15 16 17]",
			"out-9acc5e275021c58cc863-1of2 1000003 [18 19]",
		}
		if diff := cmp.Diff(want, r.batches.All()); diff != "" {
			t.Errorf("the batches (-want +got):\n%s", diff)
		}
	})
}
