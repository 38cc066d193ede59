package vault

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"github.com/gofrs/flock"

	"github.com/galestream/gale/internal/manifest"
)

const (
	recordVersion = 1

	lockFile   = "lock"
	recordFile = "state.json"
	filesDir   = "files"
	// OriginFile says what sort of topology committed last in the folder.
	OriginFile = "origin.json"
)

// A Local is the state of local mode: one copy of each file, and the record that ZooKeeper would have.
type Local struct {
	root string
	lock *flock.Flock

	mu     sync.Mutex
	record Record
}

// A Record says which checkpoint of a [Local] counts.
type Record struct {
	Version int `json:"version"`
	// ID is made at the first run.
	ID string `json:"id"`
	// Run is the number of the latest run, from 1.
	Run int64 `json:"run"`
	// Committed is nil until the first commit.
	Committed *manifest.Checkpoint `json:"committed,omitempty"`
}

// Folder creates dir if need be, and has it to itself until [Local.Close] or the end of the process.
func Folder(dir string) (*Local, error) {
	root, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	l := &Local{root: root, lock: flock.New(filepath.Join(root, lockFile))}
	if err := MakeDir(l.Dir()); err != nil {
		return nil, fmt.Errorf("cannot keep state in %s: %w", root, err)
	}
	isLocked, err := l.lock.TryLock()
	if err != nil {
		return nil, fmt.Errorf("cannot keep state in %s: %w", root, err)
	}
	if !isLocked {
		return nil, fmt.Errorf("another topology is keeping its state in %s: stop it, or give this one its own folder", root)
	}
	for _, dir := range []string{l.root, l.Dir()} {
		RemoveArriving(dir, 0)
	}
	return l, nil
}

// IsFolder reports whether a topology has kept its state in dir.
func IsFolder(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, recordFile))
	return err == nil
}

// Committed returns the last checkpoint, or nil, without starting a run.
func (l *Local) Committed() (*manifest.Checkpoint, error) {
	record, err := l.read()
	return record.Committed, err
}

// Close lets another process have the folder.
func (l *Local) Close() error { return l.lock.Close() }

// Dir is where the files are.
func (l *Local) Dir() string { return filepath.Join(l.root, filesDir) }

// Keep syncs and sums a complete file.
func (l *Local) Keep(_ context.Context, name string) (manifest.File, error) {
	file, f, err := openSummed(l.Dir(), name)
	if err != nil {
		return manifest.File{}, err
	}
	defer file.Close()
	return f, Sync(file.Name())
}

// Fetch only checks that f is there, since there is no other copy.
func (l *Local) Fetch(ctx context.Context, f manifest.File) error {
	if CheckName(f.Name) == nil && hasSize(filepath.Join(l.Dir(), f.Name), f.Size) {
		return nil
	}
	return l.Refetch(ctx, f)
}

// Refetch returns a [MissingError], unless f is whole after all.
func (l *Local) Refetch(_ context.Context, f manifest.File) error {
	if err := CheckName(f.Name); err != nil {
		return err
	}
	if err := Verify(filepath.Join(l.Dir(), f.Name), f); err != nil {
		f.Holders = nil
		reason := fmt.Sprintf("%v; local mode has only the copy in %s, so put that folder back from a backup, or delete it to start afresh", err, l.root)
		return &MissingError{File: f, Reasons: []string{reason}}
	}
	return nil
}

// Claim starts a run, whose number is in the record and is never used again.
func (l *Local) Claim() (Record, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	record, err := l.read()
	if err != nil {
		return Record{}, err
	}
	record.Run++
	return record, l.write(record)
}

// Commit makes c the checkpoint that later runs start from. After an error, the next [Local.Claim] tells whether it did.
func (l *Local) Commit(c manifest.Checkpoint) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.record.Run == 0 || c.Run != l.record.Run {
		return fmt.Errorf("run %d cannot commit, since the state is claimed by run %d", c.Run, l.record.Run)
	}
	record := l.record
	record.Committed = &c
	return l.write(record)
}

func (l *Local) read() (Record, error) {
	path := filepath.Join(l.root, recordFile)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return l.firstRecord(path)
	}
	if err != nil {
		return Record{}, err
	}
	var record Record
	if err := json.Unmarshal(data, &record); err != nil || record.Version < 1 {
		return Record{}, fmt.Errorf("%s is damaged: put the folder back from a backup, or delete it to start afresh", path)
	}
	if record.Version > recordVersion {
		return Record{}, fmt.Errorf("%s has version %d, and this program knows up to %d: rebuild it with a later Gale",
			path, record.Version, recordVersion)
	}
	return record, nil
}

// firstRecord refuses to start empty beside files, which would then be swept.
func (l *Local) firstRecord(path string) (Record, error) {
	files, err := ListDir(l.Dir())
	if err != nil {
		return Record{}, err
	}
	if len(files) > 0 {
		return Record{}, fmt.Errorf("%s has files, but %s is missing: put it back, or use an empty folder to start afresh", l.Dir(), path)
	}
	return Record{Version: recordVersion, ID: rand.Text()}, nil
}

func (l *Local) write(record Record) error {
	data, err := json.Marshal(record)
	if err != nil {
		return err
	}
	if err := WriteFile(filepath.Join(l.root, recordFile), bytes.NewReader(data)); err != nil {
		return fmt.Errorf("recording the state's checkpoint: %w", err)
	}
	l.record = record
	return nil
}

// SweepUncommitted deletes the tables of the runs after the last that has committed. No run may be writing.
func (l *Local) SweepUncommitted(committed *manifest.Checkpoint) error {
	files, err := ListDir(l.Dir())
	problems := []error{err}
	for _, file := range files {
		run, _, _, isTables := manifest.ParseFileName(file.Name)
		if isTables && (committed == nil || run > committed.Run) {
			problems = append(problems, os.Remove(filepath.Join(l.Dir(), file.Name)))
		}
	}
	return errors.Join(problems...)
}

// Sweep deletes the files that neither these manifests nor any later one can name.
func (l *Local) Sweep(committed *manifest.Manifest, pinned []*manifest.Manifest) error {
	files, err := ListDir(l.Dir())
	problems := []error{err}
	for _, file := range files {
		if manifest.IsGarbage(file.Name, committed, pinned) {
			problems = append(problems, os.RemoveAll(filepath.Join(l.Dir(), file.Name)))
		}
	}
	return errors.Join(problems...)
}
