package export

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/galestream/gale/internal/manifest"
	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/internal/vault"
	"github.com/galestream/gale/thriftapi"
)

// A cluster holds one state in memory. The holder "rotten" has a damaged copy of each file.
type cluster struct {
	Nimbus
	files     map[string][]byte
	committed manifest.Checkpoint
	pins      int
}

func (c *cluster) Upload(_ context.Context, path string, _ func(int64, int64)) (string, error) {
	return path, nil
}
func (c *cluster) BeginStateImport(context.Context, string, bool) (int64, error) { return 9, nil }

func (c *cluster) ImportStateFile(_ context.Context, _, file, location string) (manifest.File, error) {
	data, err := os.ReadFile(location)
	if err != nil {
		return manifest.File{}, err
	}
	c.files[file] = data
	f, err := vault.Sum(file, bytes.NewReader(data))
	f.Holders = []string{"rotten", "sound"}
	return f, err
}

func (c *cluster) RestoreState(_ context.Context, _ string, source thriftapi.StateSource) (manifest.Checkpoint, error) {
	c.committed = *source.Imported
	return c.committed, nil
}

func (c *cluster) SaveState(context.Context, string, string) (manifest.Checkpoint, error) {
	c.pins++
	return c.committed, nil
}

func (c *cluster) DropState(context.Context, string, string, bool) error {
	c.pins--
	return nil
}

func (c *cluster) ReadStateFile(_ context.Context, _ string, f manifest.File, offset int64) ([]byte, error) {
	chunk := bytes.Clone(c.files[f.Name][offset:min(offset+7, f.Size)])
	if f.Holders[0] == "rotten" {
		chunk[0]++
	}
	return chunk, nil
}

func TestTheSampleIsRestoredUnderNewNamesAndExportedFromTheWholeCopy(t *testing.T) {
	c, dir := &cluster{files: map[string][]byte{}}, filepath.Join(t.TempDir(), "again")
	_, err := Restore(t.Context(), c, "t", "testdata/exported", Options{})
	testenv.Must(t, err)
	_, err = Write(t.Context(), c, "t", "", dir)
	testenv.Must(t, err)
	checkpoint, err := readIndex(dir)
	if err != nil {
		t.Fatal(err)
	}
	m, err := readChecked(dir, checkpoint)
	testenv.Must(t, err)
	table := m.Components["count"].Tables["n"][0]
	if m.Run != 9 || m.Number != 3 || table.File != "9-0-1.tables" || checkpoint.Origin.KeyFields["count"] != 1 || c.pins != 0 {
		t.Errorf("got %+v of %+v, and %d savepoints are left", m, checkpoint, c.pins)
	}
	if _, err := Write(t.Context(), c, "t", "", dir); err == nil || !strings.Contains(err.Error(), "not empty") {
		t.Errorf("an export over another gave %v", err)
	}

	testenv.Must(t, os.Truncate(filepath.Join(dir, table.File), 2))
	untouched := &cluster{files: map[string][]byte{}}
	if _, err := Restore(t.Context(), untouched, "t", dir, Options{}); err == nil || !strings.Contains(err.Error(), table.File) || len(untouched.files) > 0 {
		t.Errorf("a cut file gave %v, after %d uploads", err, len(untouched.files))
	}
}
