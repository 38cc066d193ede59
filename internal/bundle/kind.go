package bundle

import (
	"bytes"
	"errors"
	"io"
	"os"
)

// A Kind is one of the forms in which a user can give a program.
type Kind int

// The kinds. What is neither a folder nor a zip counts as an executable, which [Inspect] then judges.
const (
	Archive Kind = iota + 1
	Bare
	Folder
)

// KindOf tells by its contents, not its name, what is at path.
func KindOf(path string) (Kind, error) {
	info, err := os.Stat(path)
	if err != nil {
		return 0, err
	}
	if info.IsDir() {
		return Folder, nil
	}
	file, err := os.Open(path)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	magic := make([]byte, 2)
	if _, err := file.ReadAt(magic, 0); err != nil && !errors.Is(err, io.EOF) {
		return 0, err
	}
	if bytes.Equal(magic, []byte("PK")) {
		return Archive, nil
	}
	return Bare, nil
}
