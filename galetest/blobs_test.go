package galetest_test

import (
	"context"
	"os"
	"reflect"
	"testing"

	"github.com/galestream/gale/galetest"
	"github.com/galestream/gale/topology"
)

// A blobBolt emits what its blob had when it was prepared, and whether that has been replaced.
type blobBolt struct {
	topology.BaseBasicBolt
	first topology.Blob
}

func (*blobBolt) Outputs() []topology.Stream { return topology.Fields("contents", "replaced") }

func (b *blobBolt) Prepare(_ context.Context, task *topology.Task) (err error) {
	b.first, err = task.Blob("data")
	return err
}

func (b *blobBolt) Execute(_ context.Context, _ *topology.Tuple, out *topology.BasicCollector) error {
	text, err := os.ReadFile(b.first.Path)
	out.Emit(string(text), b.first.IsReplaced())
	return err
}

func TestAnUpdateOfABlobIsSignalledOrRestartsTheWorker(t *testing.T) {
	for restarts, last := range map[bool][]any{false: {"one", true}, true: {"two", false}} {
		setup := galetest.BasicBolt(func() topology.BasicBolt { return new(blobBolt) }, "n").Blob("k", []byte("one")).
			Set("topology.blobstore.map", map[string]any{"k": map[string]any{"localname": "data", "workerRestart": restarts}})
		setup.Test(t, func(t *testing.T, run *galetest.Run) {
			run.UpdateBlob("k", []byte("one"))
			run.Emit(galetest.Input, 1)
			run.UpdateBlob("k", []byte("two"))
			run.Emit(galetest.Input, 2)
			if got, want := run.Emitted(galetest.Subject), [][]any{{"one", false}, last}; !reflect.DeepEqual(got, want) {
				t.Errorf("with workerRestart %t: got %v, want %v", restarts, got, want)
			}
		})
	}
}
