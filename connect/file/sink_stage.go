package file

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
)

// A stage is a hidden folder in which one attempt writes a batch's files. They are named by their place in its plan.
type stage struct {
	id   stageID
	dir  string
	plan stagePlan
}

// A stagePlan has the path of each file below the sink's folder, with slashes.
type stagePlan struct {
	Files []string `json:"files"`
}

const stagePlanName = "plan.tmp"

func (s *stage) pathOf(place int) string { return filepath.Join(s.dir, strconv.Itoa(place)+".tmp") }

// add writes a file that is to be published at target.
func (s *stage) add(target string, write func(io.Writer) error) error {
	place := len(s.plan.Files)
	s.plan.Files = append(s.plan.Files, target)
	return writeSynced(s.pathOf(place), write)
}

// seal makes the stage survive a crash of the machine.
func (s *stage) seal() error {
	err := writeSynced(filepath.Join(s.dir, stagePlanName), func(w io.Writer) error { return json.NewEncoder(w).Encode(s.plan) })
	if err != nil {
		return err
	}
	return syncFolders(s.dir, filepath.Dir(s.dir))
}

// publish moves a committed stage's files to their places, and removes it. Any number of processes may do that, at once
// or one after another: a file that is no longer in the stage has been published, wherever it is by now.
func (s *stage) publish(root string) error {
	text, err := os.ReadFile(filepath.Join(s.dir, stagePlanName))
	if errors.Is(err, fs.ErrNotExist) {
		return s.remove() // the plan goes only after the last file
	}
	if err != nil {
		return err
	}
	err = json.Unmarshal(text, &s.plan)
	if err != nil {
		return fmt.Errorf("%s is damaged: %w", filepath.Join(s.dir, stagePlanName), err)
	}
	// No file may be seen before the commit is on disk, or a crash of the machine could have it written again.
	err = syncFolders(filepath.Dir(s.dir))
	if err != nil {
		return err
	}
	changed := map[string]bool{".": true}
	for place, target := range s.plan.Files {
		target = filepath.FromSlash(target)
		if !filepath.IsLocal(target) {
			return fmt.Errorf("%s is damaged: it names %q", filepath.Join(s.dir, stagePlanName), target)
		}
		err := moveOnce(s.pathOf(place), filepath.Join(root, target))
		if err != nil {
			return err
		}
		for dir := filepath.Dir(target); !changed[dir]; dir = filepath.Dir(dir) {
			changed[dir] = true
		}
	}
	for _, dir := range slices.Sorted(maps.Keys(changed)) {
		err := syncFolders(filepath.Join(root, dir))
		if err != nil && !errors.Is(err, fs.ErrNotExist) { // a reader may have taken the whole folder
			return err
		}
	}
	return s.remove()
}

func (s *stage) remove() error {
	beforeDiskStep("remove")
	return os.RemoveAll(s.dir)
}

// moveOnce succeeds if from is gone. A rename's own error does not say whether the file or the folder was missing.
func moveOnce(from, to string) error {
	isGone := func() bool {
		_, err := os.Lstat(from)
		return errors.Is(err, fs.ErrNotExist)
	}
	if isGone() {
		return nil
	}
	beforeDiskStep("make the folder")
	err := os.MkdirAll(filepath.Dir(to), 0o777)
	if err != nil {
		return err
	}
	beforeDiskStep("publish")
	err = os.Rename(from, to)
	if err != nil && !isGone() {
		return err
	}
	return nil
}

func writeSynced(path string, write func(io.Writer) error) error {
	beforeDiskStep("write")
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	defer f.Close() // Sync has reported whatever Close could
	err = write(f)
	if err != nil {
		return err
	}
	return syncFile(f)
}

// syncFolders passes over a file system that cannot sync folders, as some network ones cannot.
func syncFolders(dirs ...string) error {
	for _, dir := range dirs {
		beforeDiskStep("sync")
		f, err := os.Open(dir)
		if err != nil {
			return err
		}
		err = errors.Join(syncFile(f), f.Close())
		cannotSync := errors.Is(err, syscall.EINVAL) || errors.Is(err, errors.ErrUnsupported)
		if err != nil && !cannotSync {
			return err
		}
	}
	return nil
}

// Tests replace these, to stop a writer or run another between any two changes to the disk, and to see what is synced.
var (
	beforeDiskStep = func(string) {}
	syncFile       = (*os.File).Sync
)
