package testenv

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// Root returns the folder of Gale's clone.
func Root() string {
	_, here, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(here), "..", "..")
}

// SamplePath returns where a file or a folder is kept that a release has stored, such as "v1/records/gale.json".
func SamplePath(name string) string {
	return filepath.Join(Root(), "testdata", name)
}

// Sample reads the file at [SamplePath].
func Sample(t testing.TB, name string) []byte {
	t.Helper()
	data, err := os.ReadFile(SamplePath(name))
	Must(t, err)
	return data
}

// OpenedWhole fails t unless record, written again, has every value of the JSON sample that it was read from.
func OpenedWhole(t testing.TB, name string, record any) {
	t.Helper()
	parse := func(data []byte) (tree any) {
		decoder := json.NewDecoder(bytes.NewReader(data))
		decoder.UseNumber()
		Must(t, decoder.Decode(&tree))
		return tree
	}
	written, err := json.Marshal(record)
	Must(t, err)
	want, got := parse(Sample(t, name)), parse(written)
	dropGained(got, want)
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s does not open whole (-sample +read):\n%s", name, diff)
	}
}

// dropGained removes the fields that a record has gained since its sample was stored.
func dropGained(record, sample any) {
	switch record := record.(type) {
	case map[string]any:
		fields, _ := sample.(map[string]any)
		for name, value := range record {
			if stored, existed := fields[name]; existed {
				dropGained(value, stored)
			} else {
				delete(record, name)
			}
		}
	case []any:
		items, _ := sample.([]any)
		for i := range min(len(record), len(items)) {
			dropGained(record[i], items[i])
		}
	}
}
