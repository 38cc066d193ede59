// Package note carries what the probe's tasks observe to the test that runs them, through a file.
package note

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"slices"
	"time"
)

// A Note is one observation. Who is the component, and Index the task's place in it.
type Note struct {
	Who   string
	Index int
	PID   int
	Time  time.Time

	// Number, Key and SenderPID describe the tuple that was received, if any.
	Number    int
	Key       string
	SenderPID int
}

// Append stamps n with this process and moment, and adds it to the file. Many processes may append at once.
func Append(path string, n Note) error {
	n.PID, n.Time = os.Getpid(), time.Now()
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(json.NewEncoder(file).Encode(n), file.Close())
}

// A Reader follows a file of notes, which need not exist yet.
type Reader struct {
	Path string

	notes   []Note
	decoded int
}

// Read returns all the notes that are complete so far. It decodes each only once, since tests poll.
func (r *Reader) Read() ([]Note, error) {
	data, err := os.ReadFile(r.Path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for line := range bytes.Lines(data[r.decoded : bytes.LastIndexByte(data, '\n')+1]) {
		var n Note
		if err := json.Unmarshal(line, &n); err != nil {
			return nil, err
		}
		r.notes, r.decoded = append(r.notes, n), r.decoded+len(line)
	}
	return slices.Clone(r.notes), nil
}
