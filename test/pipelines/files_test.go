//go:build linux && pipelines

package pipelines

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/parquet-go/parquet-go"

	"github.com/galestream/gale/internal/testenv"
)

// A fileReader is another program, which reads each file of a sink once, as soon as it sees it.
type fileReader struct {
	dir   string
	parse func(content []byte) ([]string, error)

	mu       sync.Mutex
	seen     map[string][]byte
	lines    []string
	problems []error
}

func newFileReader(dir string, parse func([]byte) ([]string, error)) *fileReader {
	return &fileReader{dir: dir, parse: parse, seen: map[string][]byte{}}
}

// poll reads the new files, and returns the lines of all so far.
func (r *fileReader) poll() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	err := filepath.WalkDir(r.dir, func(path string, entry fs.DirEntry, err error) error {
		_, isKnown := r.seen[path]
		switch {
		case path == r.dir && errors.Is(err, fs.ErrNotExist):
			return nil
		case err != nil:
			return err
		case entry.Name() == ".gale":
			return filepath.SkipDir
		case entry.IsDir() || isKnown:
			return nil
		}
		return r.readFile(path)
	})
	if err != nil {
		r.problems = append(r.problems, err)
	}
	return r.lines
}

func (r *fileReader) readFile(path string) error {
	content, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	r.seen[path] = content
	lines, err := r.parse(content)
	if err != nil {
		return fmt.Errorf("%s was not whole: %w", path, err)
	}
	r.lines = append(r.lines, lines...)
	return nil
}

// check reports each file that could not be read when it was first seen, or has changed since.
func (r *fileReader) check() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	problems := slices.Clone(r.problems)
	for path, first := range r.seen {
		now, err := os.ReadFile(path)
		if err != nil || !bytes.Equal(now, first) {
			problems = append(problems, errors.Join(fmt.Errorf("%s has changed since it was first seen", path), err))
		}
	}
	return errors.Join(problems...)
}

func parseJSONLines(content []byte) ([]string, error) {
	text, isEnded := strings.CutSuffix(string(content), "\n")
	if !isEnded {
		return nil, errors.New("its last line has no end")
	}
	return strings.Split(text, "\n"), nil
}

func parseCSV(content []byte) (lines []string, _ error) {
	records, err := csv.NewReader(bytes.NewReader(content)).ReadAll()
	if err != nil {
		return nil, err
	}
	if len(records) < 2 || !slices.Equal(records[0], []string{"name", "slot", "amount"}) {
		return nil, errors.New("it lacks its header or its rows")
	}
	for _, cells := range records[1:] {
		lines = append(lines, strings.Join(cells, "|"))
	}
	return lines, nil
}

func parseParquet(content []byte) ([]string, error) {
	rows, err := parquet.Read[row](bytes.NewReader(content), int64(len(content)))
	return linesOf(rows, row.cells), err
}

func TestTheReaderOfFilesNoticesHalfOfOne(t *testing.T) {
	const whole = "one\ntwo\n"
	for length := range len(whole) + 1 {
		reader := newFileReader(t.TempDir(), parseJSONLines)
		path := filepath.Join(reader.dir, "rows.jsonl")
		testenv.Must(t, os.WriteFile(path, []byte(whole[:length]), 0o600))
		reader.poll()
		testenv.Must(t, os.WriteFile(path, []byte(whole), 0o600))
		err := reader.check()
		if (err == nil) != (length == len(whole)) {
			t.Errorf("having seen %d of %d bytes, got %v", length, len(whole), err)
		}
	}
}
