package bundle

import (
	"archive/zip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// ExtractExecutable writes the program for platform to path, replacing any file there, even one that is running.
func (b *Bundle) ExtractExecutable(platform, path string) error {
	if err := b.CheckRunsOn(platform); err != nil {
		return err
	}
	source, err := b.archive.Open(executableName(platform))
	if err != nil {
		return err
	}
	defer source.Close()

	// A child forked meanwhile would inherit the open file, and running it would then fail with "text file busy".
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	partial, err := os.CreateTemp(filepath.Dir(path), ".extract-*")
	if err != nil {
		return err
	}
	defer os.Remove(partial.Name())
	_, err = io.Copy(partial, source)
	if err = errors.Join(err, partial.Chmod(0o755), partial.Close()); err != nil {
		return fmt.Errorf("unpacking the program for %s: %w", platform, err)
	}
	return os.Rename(partial.Name(), path)
}

// ExtractResources creates dir and unpacks into it what is below resources/. Nothing is written outside dir.
// A failure leaves part of the files, so unpack into a folder that is renamed afterwards.
func (b *Bundle) ExtractResources(dir string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, file := range b.archive.File {
		if name, isResource := resourceName(file); isResource {
			if err := extractResource(root, filepath.Clean(name), file); err != nil {
				return fmt.Errorf("unpacking %q: %w", file.Name, err)
			}
		}
	}
	return nil
}

func extractResource(root *os.Root, name string, file *zip.File) error {
	if file.Mode().IsDir() {
		return root.MkdirAll(name, 0o755)
	}
	if err := root.MkdirAll(filepath.Dir(name), 0o755); err != nil {
		return err
	}
	source, err := file.Open()
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, unpackedMode(file))
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	return errors.Join(err, target.Close())
}

// programStarts are the first bytes of a script, of a Linux program, and of a Mac's for one processor or for several.
var programStarts = []string{"#!", "\x7fELF", "\xcf\xfa\xed\xfe", "\xca\xfe\xba\xbe"}

// unpackedMode makes a script or a program executable whatever its entry says, since jar, Maven and the zip tools of
// Windows do not record that.
func unpackedMode(file *zip.File) fs.FileMode {
	source, err := file.Open()
	if err != nil {
		return plainMode(file.Mode()) // Unpacking it gives the error.
	}
	defer source.Close()
	first, _ := io.ReadAll(io.LimitReader(source, 4))
	if slices.ContainsFunc(programStarts, func(start string) bool { return strings.HasPrefix(string(first), start) }) {
		return 0o755
	}
	return plainMode(file.Mode())
}

// plainMode keeps only whether a file is executable.
func plainMode(mode fs.FileMode) fs.FileMode {
	if mode&0o111 != 0 {
		return 0o755
	}
	return 0o644
}
