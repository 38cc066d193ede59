package blob

import (
	"archive/tar"
	"archive/zip"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"regexp"
	"strings"
)

// archiveEnding finds an archive's kind in its key, as Storm does.
var archiveEnding = regexp.MustCompile(`(?i)[._](jar|zip|tar|tgz|tar\.gz|tar_gz)$`)

// maxLinkBytes bounds the target of a link in a zip, which stores it as the entry's contents.
const maxLinkBytes = 4096

// An entry is a file, a folder or a link in an archive.
type entry struct {
	name string
	mode fs.FileMode
	// target is set for a symbolic link, and sameAs for a hard one.
	target, sameAs string
	contents       io.Reader
}

// readArchive calls visit with each entry of the file at path, whose kind is in key.
func readArchive(path, key string, visit func(entry) error) error {
	kind := strings.ToLower(archiveEnding.FindStringSubmatch(key)[1])
	if kind == "zip" || kind == "jar" {
		return readZip(path, visit)
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	if kind == "tar" {
		return readTar(file, visit)
	}
	plain, err := gzip.NewReader(file)
	if err != nil {
		return err
	}
	if err := readTar(plain, visit); err != nil {
		return err
	}
	// The checksum comes after the tar's padding, and is compared only when it is reached.
	const maxPadding = 1 << 20
	_, err = io.Copy(io.Discard, io.LimitReader(plain, maxPadding))
	return err
}

func readTar(source io.Reader, visit func(entry) error) error {
	archive := tar.NewReader(source)
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		e := entry{name: header.Name, mode: header.FileInfo().Mode(), contents: archive}
		switch header.Typeflag {
		case tar.TypeXGlobalHeader: // such as the commit that git archive notes
			continue
		case tar.TypeSymlink:
			e.target = header.Linkname
		case tar.TypeLink:
			e.sameAs = header.Linkname
		}
		if err := visit(e); err != nil {
			return fmt.Errorf("%.300q: %w", e.name, err)
		}
	}
}

func readZip(path string, visit func(entry) error) error {
	archive, err := zip.OpenReader(path)
	if err != nil {
		return err
	}
	defer archive.Close()
	for _, file := range archive.File {
		if err := readZipped(file, visit); err != nil {
			return fmt.Errorf("%.300q: %w", file.Name, err)
		}
	}
	return nil
}

func readZipped(file *zip.File, visit func(entry) error) error {
	contents, err := file.Open()
	if err != nil {
		return err
	}
	defer contents.Close()
	e := entry{name: file.Name, mode: file.Mode(), contents: contents}
	if e.mode&fs.ModeSymlink != 0 {
		target, err := io.ReadAll(io.LimitReader(contents, maxLinkBytes))
		if err != nil {
			return err
		}
		e.target = string(target)
	}
	return visit(e)
}
