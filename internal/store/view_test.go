package store

import (
	"fmt"
	"testing"

	"github.com/galestream/gale/internal/manifest"
)

func TestAViewKeepsItsCheckpointThroughWritesAndMergesAndLetsOldFilesGo(t *testing.T) {
	const keys = 300
	r := newRig(t)
	r.start(1)
	w := r.workers[0]
	var view *View
	for round := range 8 {
		r.fill(round, keys/(1+round%3), fmt.Sprint("round ", round))
		must(t, r.write(Entry{Key: keyOf("a", round), Deleted: true}))
		r.checkpoint()
		view = w.NewView(view, map[Holding][]manifest.Table{{1, "a"}: r.committed.Components[component].Tables["a"]})

		for range 3 {
			r.fill(0, keys/2, "not committed")
		}
		r.awaitQuiet()
		for n := range keys + 1 {
			key := keyOf("a", n)
			r.expect(view.ScanKey(1, key), r.wasCommitted, key, func(e Entry) bool { return e.Hash == key.Hash })
		}
	}

	for _, f := range w.handles.opened {
		if w.files[f.name] != f && view.files[f.name] != f {
			t.Errorf("%s is still open, though neither the tasks nor the view use it", f.name)
		}
	}
}
