package store

import (
	"errors"
	"io"
	"io/fs"
	"os"
)

// linkOrCopy copies only on a file system without hard links.
func linkOrCopy(from, to string) error {
	if os.Link(from, to) == nil {
		return nil
	}
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	return writeFile(to, copyOf(source))
}

func copyOf(contents io.Reader) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := io.Copy(w, contents)
		return err
	}
}

func writeFile(path string, fill func(io.Writer) error) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, fileMode)
	if err != nil {
		return err
	}
	return errors.Join(fill(file), file.Sync(), file.Close())
}

func ignoreAbsence(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
