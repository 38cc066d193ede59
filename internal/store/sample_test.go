package store

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/galestream/gale/internal/manifest"
)

// sampleEntries are what testdata/v1 holds. It was written by two tasks and then by three, with a key since deleted.
func sampleEntries() model {
	m := model{}
	for n := range 120 {
		e := Entry{Key: keyOf("a", n/2), Value: fmt.Appendf(nil, "%-100d", n)}
		switch n % 6 {
		case 1:
			e.Subkey = []byte("subkey")
		case 3:
			e.Order = uint64(n) << 40
		case 5:
			e.Subkey, e.Expires = []byte("expires in 2200"), 7258118400000
		}
		m[textOf(e.Key)] = e
	}
	return m
}

func TestVersion1Opens(t *testing.T) {
	dir := filepath.Join("testdata", "v1")
	stored, err := os.ReadFile(filepath.Join(dir, manifest.Name(2, 2)))
	must(t, err)
	m, err := manifest.Decode(stored)
	must(t, err)

	r := newRoomyRig(t)
	must(t, os.CopyFS(r.disks.copies, os.DirFS(dir)))
	r.run, r.committed, r.wasCommitted = m.Run, m, sampleEntries()
	r.checkStored(m, r.wasCommitted)
	r.start(4)
	r.checkAll()
	reader := r.reader(m)
	for _, want := range r.live {
		r.checkGet(want.Key)
		got, found, err := reader.Get(want.Key)
		if err != nil || !found || describe(got) != describe(want) {
			t.Errorf("a Reader got %s, %t, %v; want %s", describe(got), found, err, describe(want))
		}
	}
}
