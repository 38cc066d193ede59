package file

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/zeebo/xxh3"
)

// A foundFile is one version of a file under one name.
type foundFile struct {
	path     string
	inode    inode
	size     int64
	modified time.Time
	// version changes when the file is written to or replaced, and not when it is renamed.
	version uint64
	// foundAt is when this version was first seen.
	foundAt time.Time
	// isExtra says that the pattern does not match the file, but a name that it had before it was rotated.
	isExtra bool
	// isRotated says that the listing also has the file whose place it once had.
	isRotated bool

	// head is the start of the text, if hasHead. It is empty if the file has no text yet.
	head    []byte
	hasHead bool
	// problem says why the file could not be read during this scan.
	problem error
	// copyOf is the version of the file that this one was last seen to be a copy of.
	copyOf uint64
}

type inode struct{ device, number uint64 }

func inodeOf(info fs.FileInfo) inode {
	stat := info.Sys().(*syscall.Stat_t)
	return inode{uint64(stat.Dev), stat.Ino} //nolint:unconvert // Dev is an int32 on macOS
}

// A listing is the files that a source has to do with, by path.
type listing map[string]*foundFile

// A lister makes one listing.
type lister struct {
	// previous keeps what has been learnt of the files that have not changed.
	previous, files listing
	byInode         map[inode]*foundFile
	now             time.Time
}

// listFiles finds the files of a name, a pattern or a folder, and perhaps what rotation has made of them.
func listFiles(pattern string, withRotated bool, previous listing) (listing, error) {
	l := &lister{previous: previous, files: listing{}, byInode: map[inode]*foundFile{}, now: time.Now()}
	err := l.addPattern(filepath.Clean(pattern), withRotated)
	if err != nil {
		return nil, err
	}
	for _, f := range l.files {
		original := unrotated(f.path)
		f.isRotated = f.isExtra || original != strings.TrimSuffix(f.path, ".gz") && l.files[original] != nil
	}
	return l.files, nil
}

func (l *lister) addPattern(pattern string, withRotated bool) error {
	info, err := os.Stat(pattern)
	exists := err == nil
	switch {
	case errors.Is(err, fs.ErrPermission):
		return err
	case exists && info.IsDir():
		return l.addFolder(pattern)
	case exists && !info.Mode().IsRegular():
		return fmt.Errorf("%s is a pipe or a device, which cannot be read again after a fault: pipe it to the program, and use file.Stdin", pattern)
	case exists && !withRotated:
		return l.add(pattern, false)
	}
	wanted := filepath.Base(pattern)
	matches := func(name string) bool {
		fits, _ := filepath.Match(wanted, name) // a name that is no valid pattern can still match itself
		return name == wanted || fits && !exists && (!isHidden(name) || isHidden(wanted))
	}
	for _, folder := range foldersOf(filepath.Dir(pattern)) {
		entries, err := readFolder(folder)
		if err != nil {
			return err
		}
		for _, entry := range entries {
			name := entry.Name()
			path := filepath.Join(folder, name)
			switch {
			case matches(name) && entry.IsDir():
				err = l.addFolder(path)
			case matches(name):
				err = l.add(path, false)
			case withRotated && slices.ContainsFunc(formerNames(name), matches):
				err = l.add(path, true)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// foldersOf returns the folder of that name, or else those that it matches as a pattern.
func foldersOf(pattern string) []string {
	_, err := os.Stat(pattern)
	if err == nil {
		return []string{pattern}
	}
	folders, _ := filepath.Glob(pattern) // a bad pattern matches nothing
	return slices.DeleteFunc(folders, func(folder string) bool {
		return isHidden(filepath.Base(folder)) && !isHidden(filepath.Base(pattern))
	})
}

func (l *lister) addFolder(folder string) error {
	entries, err := readFolder(folder)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		path := filepath.Join(folder, entry.Name())
		switch {
		case isHidden(entry.Name()):
		case entry.IsDir():
			err = l.addFolder(path)
		default:
			err = l.add(path, false)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func readFolder(folder string) ([]os.DirEntry, error) {
	entries, err := os.ReadDir(folder)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil, nil
	}
	return entries, err
}

// add lists a regular file once, however many names lead to it.
func (l *lister) add(path string, isExtra bool) error {
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil || !info.Mode().IsRegular() {
		return err
	}
	id := inodeOf(info)
	if first := l.byInode[id]; first != nil {
		first.isExtra = first.isExtra && isExtra
		return nil
	}
	facts := binary.BigEndian.AppendUint64(nil, id.number)
	facts = binary.BigEndian.AppendUint64(facts, uint64(info.Size()))
	facts = binary.BigEndian.AppendUint64(facts, uint64(info.ModTime().UnixNano()))
	version := xxh3.Hash(facts)
	f := l.previous[path]
	if f == nil || f.version != version || f.inode != id {
		f = &foundFile{path: path, inode: id, size: info.Size(), modified: info.ModTime(), version: version, foundAt: l.now}
	}
	f.isExtra, f.problem = isExtra, nil
	l.files[path], l.byInode[id] = f, f
	return nil
}

// isHidden is true for the names that programs give to markers, locks, backups and files that they are still writing.
func isHidden(name string) bool {
	return strings.HasPrefix(name, ".") || strings.HasPrefix(name, "_") || strings.HasPrefix(name, "~$") ||
		strings.HasSuffix(name, ".tmp") || strings.HasSuffix(name, "~")
}

var (
	// rotatedAtEnd matches app.log.1, app.log-20250131 and app.log.old.
	rotatedAtEnd = regexp.MustCompile(`^(.+?)(\.\d{1,4}|\.old|[-._]\d{4}-?\d\d-?\d\d[-T\d._]*)$`)
	// rotatedInside matches app-2025-01-31T09-30-00.000.log.
	rotatedInside = regexp.MustCompile(`^(.+?)[-._]\d{4}-?\d\d-?\d\d[-T\d._]*(\.[a-zA-Z]+)$`)
)

// unrotated returns the path that a file had before it was rotated and compressed, going by its name.
func unrotated(path string) string {
	folder, name := filepath.Split(strings.TrimSuffix(path, ".gz"))
	if parts := rotatedAtEnd.FindStringSubmatch(name); parts != nil {
		return folder + parts[1]
	}
	if parts := rotatedInside.FindStringSubmatch(name); parts != nil {
		return folder + parts[1] + parts[2]
	}
	return folder + name
}

// formerNames returns the paths that a file may have been made from, the latest first.
func formerNames(path string) []string {
	names := slices.Compact([]string{path, strings.TrimSuffix(path, ".gz"), unrotated(path)})
	return names[1:]
}

// compareFiles is the order of reading: rotated files from the oldest on, and then the others by name. Followed files
// all go by age, so that one which keeps growing holds up no other.
func compareFiles(a, b *foundFile, isFollowed bool) int {
	switch {
	case a.isRotated && !b.isRotated:
		return -1
	case b.isRotated && !a.isRotated:
		return 1
	case a.isRotated || isFollowed:
		return cmp.Or(a.modified.Compare(b.modified), strings.Compare(a.path, b.path))
	}
	return strings.Compare(a.path, b.path)
}

// hasChanged reports whether a file is no longer as it was listed.
func hasChanged(f *foundFile) bool {
	info, err := os.Stat(f.path)
	return err != nil || inodeOf(info) != f.inode || info.Size() != f.size || !info.ModTime().Equal(f.modified)
}
