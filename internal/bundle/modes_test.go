package bundle_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/galestream/gale/internal/bundle"
)

func TestScriptsAndProgramsAreUnpackedExecutable(t *testing.T) {
	folder, dir := t.TempDir(), t.TempDir()
	files := map[string]string{"script": "#!/bin/sh\n", "program": "\x7fELF and so on", "data": "# a comment"}
	for name, text := range files {
		must(t, os.WriteFile(filepath.Join(folder, name), []byte(text), 0o644))
	}
	path := filepath.Join(t.TempDir(), "bundle.zip")
	must(t, bundle.Pack(path, bundle.Contents{Resources: folder}))
	b, err := bundle.Open(path)
	must(t, err)
	defer b.Close()

	must(t, b.ExtractResources(dir))
	for name := range files {
		info, err := os.Stat(filepath.Join(dir, name))
		must(t, err)
		if isExecutable := info.Mode()&0o100 != 0; isExecutable != (name != "data") {
			t.Errorf("%s has the mode %v", name, info.Mode())
		}
	}
	if changed := b.ChangedResources(dir); len(changed) > 0 {
		t.Errorf("%q count as changed once unpacked", changed)
	}
	// The folder is what an earlier release unpacked, and a supervisor repairs the files that are listed.
	if changed := b.ChangedResources(folder); !slices.Equal(changed, []string{"program", "script"}) {
		t.Errorf("%q would be repaired", changed)
	}
}
