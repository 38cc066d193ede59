package bundle_test

import (
	"archive/zip"
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/galestream/gale/internal/bundle"
	"github.com/galestream/gale/internal/testenv"
)

var must = testenv.Must

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got error %v; want one with %q", err, part)
	}
}

type entry struct {
	name, text string
	mode       fs.FileMode
	claimed    uint64
}

// writeZip leaves out the checksums, which archive/zip then does not check.
func writeZip(t *testing.T, entries ...entry) string {
	t.Helper()
	var data bytes.Buffer
	archive := zip.NewWriter(&data)
	for _, e := range entries {
		size := uint64(len(e.text))
		header := &zip.FileHeader{Name: e.name, CompressedSize64: size, UncompressedSize64: max(size, e.claimed)}
		header.SetMode(e.mode)
		w, err := archive.CreateRaw(header)
		must(t, err)
		_, err = w.Write([]byte(e.text))
		must(t, err)
	}
	must(t, archive.Close())
	path := filepath.Join(t.TempDir(), "bundle.zip")
	must(t, os.WriteFile(path, data.Bytes(), 0o644))
	return path
}

func TestOpenRefusesWhatIsMalformed(t *testing.T) {
	for want, e := range map[string]entry{
		"has format 2":          {name: "gale.json", text: `{"version":2,"launch_version":1,"platforms":{}}`},
		"launch version 99":     {name: "gale.json", text: `{"version":1,"launch_version":99}`},
		"is damaged":            {name: "gale.json", text: `{"version":`},
		"lacks its versions":    {name: "gale.json", text: `{}`},
		"no such executable":    {name: "gale.json", text: `{"version":1,"launch_version":1,"platforms":["linux/arm64"]}`},
		"leads out of":          {name: "resources/../../marker"},
		"is a link":             {name: "resources/link", text: "..", mode: fs.ModeSymlink},
		"more than the limit o": {name: "resources/huge", claimed: bundle.MaxUnpackedBytes + 1},
	} {
		_, err := bundle.Open(writeZip(t, e))
		wantError(t, err, want)
	}
	path := writeZip(t, entry{name: "resources/a"})
	must(t, os.Truncate(path, 40))
	_, err := bundle.Open(path)
	wantError(t, err, "cut short")
	must(t, os.Truncate(path, bundle.MaxBytes+1))
	_, err = bundle.Open(path)
	wantError(t, err, "over the limit")
}

func TestAJarGivesResourcesButNoProgram(t *testing.T) {
	b, err := bundle.Open(writeZip(t, entry{name: "a/Main.class"}, entry{name: "resources/bolt.py", text: "pass"}))
	must(t, err)
	defer b.Close()
	wantError(t, b.CheckRunsOn(), "JVM jar")
	dir := t.TempDir()
	must(t, b.ExtractResources(dir))
	if files, _ := os.ReadDir(dir); len(files) != 1 || files[0].Name() != "bolt.py" {
		t.Errorf("unpacked %v", files)
	}
}

func TestPackedContentsComeBack(t *testing.T) {
	dir := t.TempDir()
	resources, script := filepath.Join(dir, "in"), filepath.Join(dir, "script")
	must(t, os.MkdirAll(filepath.Join(resources, "empty"), 0o755))
	must(t, os.WriteFile(script, []byte("#!/bin/sh"), 0o700))
	must(t, os.Symlink(script, filepath.Join(resources, "100% é.sh")))
	contents := bundle.Contents{Executables: map[string]string{"linux/arm64": script}, Resources: resources}
	path := filepath.Join(dir, "bundle")
	must(t, bundle.Pack(path, contents))

	b, err := bundle.Open(path)
	must(t, err)
	defer b.Close()
	must(t, b.CheckRunsOn())
	must(t, b.CheckRunsOn("linux/amd64", "linux/arm64"))
	wantError(t, b.CheckRunsOn("linux/amd64", "linux/amd64"), "`storm bundle PACKAGE_FOLDER --platform linux/amd64`")
	must(t, b.ExtractResources(filepath.Join(dir, "out")))
	if info, err := os.Lstat(filepath.Join(dir, "out", "100% é.sh")); err != nil || !info.Mode().IsRegular() || info.Mode()&0o100 == 0 {
		t.Errorf("the linked script came back as %v, %v", info, err)
	}
	_, err = os.Stat(filepath.Join(dir, "out", "empty"))
	must(t, err)

	before, _ := os.ReadFile(path)
	must(t, os.Symlink("nowhere", filepath.Join(resources, "dangling")))
	wantError(t, bundle.Pack(path, contents), "dangling")
	if after, _ := os.ReadFile(path); !bytes.Equal(before, after) {
		t.Error("a failed Pack changed the earlier bundle")
	}
}

func TestExtractionStaysInItsFolder(t *testing.T) {
	b, err := bundle.Open(writeZip(t, entry{name: "resources/link/marker", text: "x"}))
	must(t, err)
	defer b.Close()
	dir, outside := t.TempDir(), t.TempDir()
	must(t, os.Symlink(outside, filepath.Join(dir, "link")))
	wantError(t, b.ExtractResources(dir), "resources/link/marker")
	if files, _ := os.ReadDir(outside); len(files) > 0 {
		t.Errorf("wrote %v outside", files)
	}
}

func FuzzBundles(f *testing.F) {
	const manifest = `{"version":1,"launch_version":1,"platforms":{}}`
	f.Add(manifest, "resources/a/b", uint32(0o644), uint64(0), []byte(nil))
	f.Add(manifest, "resources/../../marker", uint32(0o644), uint64(0), []byte(nil))
	f.Add(manifest, "resources/link", uint32(fs.ModeSymlink), uint64(0), []byte(nil))
	f.Add(`{"version":1,"launch_version":1,"platforms":{"linux/amd64":"../marker"}}`, "../marker", uint32(0o755), uint64(1<<40), []byte{40, 1})
	// Damage is pairs of a place and what to flip there.
	f.Fuzz(func(t *testing.T, manifest, name string, mode uint32, claimed uint64, damage []byte) {
		if len(name) > 1000 || strings.HasSuffix(name, "/") {
			return // archive/zip does not write these
		}
		path := writeZip(t, entry{name: "gale.json", text: manifest}, entry{name, "text", fs.FileMode(mode), claimed})
		data, err := os.ReadFile(path)
		must(t, err)
		for ; len(damage) > 1; damage = damage[2:] {
			data[int(damage[0])*len(data)/256] ^= damage[1]
		}
		must(t, os.WriteFile(path, data, 0o600))
		b, err := bundle.Open(path)
		if err != nil {
			return
		}
		defer b.Close()
		outer := filepath.Dir(path)
		_ = b.ExtractResources(filepath.Join(outer, "inner", "resources"))
		_ = b.ExtractExecutable("linux/amd64", filepath.Join(outer, "inner", "program"))
		must(t, filepath.WalkDir(outer, func(found string, e fs.DirEntry, err error) error {
			if !e.IsDir() && found != path && (!e.Type().IsRegular() || !strings.HasPrefix(found, filepath.Join(outer, "inner")+"/")) {
				t.Errorf("it wrote %s, of the type %v", found, e.Type())
			}
			return err
		}))
	})
}
