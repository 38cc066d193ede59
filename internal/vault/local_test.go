package vault_test

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/galestream/gale/internal/manifest"
	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/internal/vault"
)

var must = testenv.Must

func open(t *testing.T, dir string) *vault.Local {
	t.Helper()
	local, err := vault.Folder(dir)
	must(t, err)
	t.Cleanup(func() { _ = local.Close() })
	return local
}

func keep(t *testing.T, local *vault.Local, name string) manifest.File {
	t.Helper()
	must(t, os.WriteFile(filepath.Join(local.Dir(), name), []byte("the bytes of "+name), 0o600))
	f, err := local.Keep(t.Context(), name)
	must(t, err)
	return f
}

func expectError(t *testing.T, err error, mention string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), mention) {
		t.Errorf("got the error %v, want one that mentions %q", err, mention)
	}
}

func TestAFolderResumesFromItsCommitAndSweepsTheRest(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "not", "yet")
	local := open(t, dir)
	first, err := local.Claim()
	must(t, err)
	keep(t, local, manifest.FileName(1, 1, 1))
	live, unfinished := keep(t, local, manifest.FileName(1, 1, 2)), keep(t, local, manifest.FileName(1, 1, 3))
	stored, err := vault.StoreManifest(t.Context(), local, &manifest.Manifest{
		Version: manifest.Version, Run: 1, Number: 7, Files: []manifest.File{live}, Writers: map[int]manifest.Serials{1: {Next: 3}},
	})
	must(t, err)
	must(t, local.Commit(manifest.Checkpoint{Run: first.Run, Number: 7, Manifest: stored}))
	must(t, os.WriteFile(filepath.Join(local.Dir(), vault.ArrivingPrefix+"1"), nil, 0o600))

	_, err = vault.Folder(dir)
	expectError(t, err, "another topology is keeping its state in")
	must(t, local.Close())

	local = open(t, dir)
	second, err := local.Claim()
	must(t, err)
	if first.Run != 1 || first.Committed != nil || second.Run != 2 || second.ID != first.ID || second.Committed == nil {
		t.Fatalf("the claims gave %+v and %+v", first, second)
	}
	expectError(t, local.Commit(manifest.Checkpoint{Run: 1, Number: 8}), "claimed by run 2")
	m, err := vault.LoadManifest(t.Context(), local, second.Committed.Manifest)
	must(t, err)
	must(t, local.Sweep(m, nil))
	left, err := filepath.Glob(filepath.Join(local.Dir(), "*"))
	must(t, err)
	for i := range left {
		left[i] = filepath.Base(left[i])
	}
	if want := []string{live.Name, unfinished.Name, stored.Name}; !slices.Equal(left, want) {
		t.Errorf("the folder has %v, want %v", left, want)
	}
}

func TestADamagedFolderNeverStartsEmpty(t *testing.T) {
	dir := t.TempDir()
	local := open(t, dir)
	_, err := local.Claim()
	must(t, err)
	f, err := vault.StoreManifest(t.Context(), local, &manifest.Manifest{Version: manifest.Version, Run: 1, Number: 1})
	must(t, err)
	for _, size := range []int64{f.Size, f.Size - 1, f.Size + 1, 0} {
		must(t, os.WriteFile(filepath.Join(local.Dir(), f.Name), make([]byte, size), 0o600))
		_, err := vault.LoadManifest(t.Context(), local, f)
		if _, isMissing := errors.AsType[*vault.MissingError](err); !isMissing {
			t.Errorf("%d wrong bytes gave %v", size, err)
		}
	}

	record := filepath.Join(dir, "state.json")
	for text, mention := range map[string]string{"": "is damaged", "{}": "is damaged", `{"version":2}`: "a later Gale"} {
		must(t, os.WriteFile(record, []byte(text), 0o600))
		_, err := local.Claim()
		expectError(t, err, mention)
	}
	must(t, os.Remove(record))
	_, err = local.Claim()
	expectError(t, err, "state.json is missing")
}

func TestTheSampleRecordOpensWhole(t *testing.T) {
	sample, err := os.ReadFile("testdata/state.json")
	must(t, err)
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "state.json"), sample, 0o600))
	record, err := open(t, dir).Claim()
	must(t, err)
	record.Run--
	written, err := json.Marshal(record)
	must(t, err)
	if string(written) != strings.TrimSpace(string(sample)) {
		t.Errorf("the sample reads as %s", written)
	}
}
