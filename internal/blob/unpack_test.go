package blob

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// file describes one whose contents are its name.
func file(name string) tar.Header {
	return tar.Header{Typeflag: tar.TypeReg, Name: name, Size: int64(len(name)), Mode: 0o755}
}

func link(kind byte, name, target string) tar.Header {
	return tar.Header{Typeflag: kind, Name: name, Linkname: target}
}

func tarOf(t *testing.T, headers ...tar.Header) []byte {
	var packed bytes.Buffer
	archive := tar.NewWriter(&packed)
	for _, header := range headers {
		must(t, archive.WriteHeader(&header))
		_, err := io.WriteString(archive, header.Name[:header.Size])
		must(t, err)
	}
	must(t, archive.Close())
	return packed.Bytes()
}

func gzipOf(t *testing.T, plain []byte) []byte {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_, err := writer.Write(plain)
	must(t, errors.Join(err, writer.Close()))
	return packed.Bytes()
}

func zipOf(t *testing.T, name string) []byte {
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	entry, err := archive.Create(name)
	must(t, err)
	_, err = io.WriteString(entry, name)
	must(t, errors.Join(err, archive.Close()))
	return packed.Bytes()
}

// install unpacks contents, and checks that nothing has appeared beside the target.
func install(t *testing.T, key string, contents []byte) (target string, _ error) {
	t.Helper()
	dir := t.TempDir()
	source, target := filepath.Join(dir, "source"), filepath.Join(dir, "target")
	must(t, os.WriteFile(source, contents, 0o600))
	err := Mapping{Key: key, Uncompress: true}.Install(t.Context(), source, target, Limits{Entries: 6, Bytes: 30})
	if beside, _ := os.ReadDir(dir); len(beside) != 2 {
		t.Errorf("the folder has %v", beside)
	}
	return target, err
}

func TestEachKindOfArchiveIsKnownByItsKey(t *testing.T) {
	plain := tarOf(t, file("a/b"))
	for key, contents := range map[string][]byte{
		"k.tar": plain, "k_tar": plain, "k.tar.gz": gzipOf(t, plain), "k_tar_gz": gzipOf(t, plain), "k.TGZ": gzipOf(t, plain),
		"k.zip": zipOf(t, "a/b"), "k_jar": zipOf(t, "a/b"),
	} {
		target, err := install(t, key, contents)
		must(t, err)
		if text, err := os.ReadFile(filepath.Join(target, "a/b")); string(text) != "a/b" {
			t.Errorf("%s: got %q, %v", key, text, err)
		}
	}
}

func TestLinksWithinAnArchiveAndItsProgramsWork(t *testing.T) {
	target, err := install(t, "k.tar", tarOf(t,
		tar.Header{Typeflag: tar.TypeDir, Name: "./"}, link(tar.TypeSymlink, "bin/soft", "../lib/a"), file("lib/a"), link(tar.TypeLink, "hard", "lib/a")))
	must(t, err)
	for _, name := range []string{"bin/soft", "hard"} {
		info, err := os.Stat(filepath.Join(target, name))
		must(t, err)
		if info.Size() != 5 || info.Mode()&0o700 != 0o500 {
			t.Errorf("%s has %d bytes and the mode %v", name, info.Size(), info.Mode())
		}
	}
}

func TestAnArchiveCannotLeaveItsFolderOrItsLimits(t *testing.T) {
	wrongChecksum := gzipOf(t, tarOf(t, file("a")))
	wrongChecksum[len(wrongChecksum)-8]++
	for name, c := range map[string]struct {
		key      string
		contents []byte
		want     string
	}{
		"a parent":          {"k.tar", tarOf(t, file("../x")), "outside"},
		"a parent in a zip": {"k.zip", zipOf(t, "../x"), "outside"},
		"a link up":         {"k.tar", tarOf(t, link(tar.TypeSymlink, "up", ".."), file("up/x")), "outside"},
		"a link by a link":  {"k.tar", tarOf(t, link(tar.TypeSymlink, "a", "."), link(tar.TypeSymlink, "a/up", "..")), "nothing within"},
		"a file by those":   {"k.tar", tarOf(t, link(tar.TypeSymlink, "a", "."), link(tar.TypeSymlink, "a/up", ".."), file("up/x")), "up/x"},
		"a hard link up":    {"k.tar", tarOf(t, link(tar.TypeLink, "x", "../source")), "no earlier file"},
		"a pipe":            {"k.tar", tarOf(t, tar.Header{Typeflag: tar.TypeFifo, Name: "p"}), "not a file"},
		"a file as folder":  {"k.tar", tarOf(t, file("a"), file("a/b")), "a/b"},
		"many entries":      {"k.tar", tarOf(t, file("a"), file("b"), file("c"), file("d"), file("e"), file("f"), file("g")), "at most 6 entries"},
		"many bytes":        {"k.tar", tarOf(t, file("sixteen-letters1"), file("sixteen-letters2")), "may unpack to at most"},
		"text":              {"k.zip", []byte("text"), "not a valid zip"},
		"a wrong checksum":  {"k.tgz", wrongChecksum, "checksum"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := install(t, c.key, c.contents)
			expectError(t, err, c.want)
			if !errors.Is(err, ErrBadArchive) {
				t.Errorf("%v would be tried again", err)
			}
		})
	}
}
