package worker

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/state"
)

func TestWaitingForTheStoreIsNoTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pages := state.NewList[string]("pages")
		var written testenv.List[int64]
		const count = 2
		r := startRig(t, func(b *topology.Builder) {
			b.Set(config.WorkerMemoryMB.Name, 64)
			b.Checkpoints(time.Hour)
			(&tape{count: count, pause: time.Millisecond}).addPositioned(b, "numbers")
			b.BasicBolt("hoard", topology.Func(func(_ context.Context, in *topology.Tuple, _ *topology.BasicCollector) error {
				for range 30 { // more than fits in memory, so the task waits within this call
					pages.Append(state.KeyOf(in), strings.Repeat("x", 1<<20))
				}
				written.Add(in.Int(1))
				return nil
			})).FieldsGrouping("numbers", "key").Keeps(pages)
		})
		files, away := filepath.Join(r.StateDir(), "files"), filepath.Join(r.StateDir(), "away")
		testenv.Must(t, os.Rename(files, away))
		time.Sleep(10 * time.Minute)
		if problems := r.checkpoints().Problems; len(problems) == 0 || written.Len() == count {
			t.Fatalf("the task did not wait: it has executed %d tuples, and the problems are %q", written.Len(), problems)
		}
		r.expectRollbacks(0, 0)

		testenv.Must(t, os.Rename(away, files))
		r.awaitEnd()
		if written.Len() != count {
			t.Errorf("%d tuples were executed, want each of %d once", written.Len(), count)
		}
	})
}
