// Package dirs makes the folders that belong to a supervisor, whatever has become of them.
package dirs

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

const (
	mode fs.FileMode = 0o755
	// ownerMay is what the supervisor needs of each of its folders.
	ownerMay fs.FileMode = 0o700
)

// MakeRoot creates the supervisor's folder if it is missing. It is closed to other users, since it holds secrets.
func MakeRoot(root string) error { return os.MkdirAll(root, 0o750) }

// Make creates the folder at path, which is below root, and its parents. Below root, where all is the supervisor's, it
// removes a file that is in the way and gives the owner back its permissions. It leaves links as they are, since an
// operator may have pointed one at a disk that is not mounted yet.
func Make(root, path string) error {
	below, err := filepath.Rel(root, path)
	if err != nil {
		return err
	}
	if err := MakeRoot(root); err != nil {
		return err
	}
	at := root
	for name := range strings.SplitSeq(below, string(filepath.Separator)) {
		at = filepath.Join(at, name)
		if err := clearWay(at); err != nil {
			return err
		}
	}
	return os.MkdirAll(path, mode)
}

func clearWay(path string) error {
	info, err := os.Lstat(path)
	switch {
	case err != nil || info.Mode()&fs.ModeSymlink != 0:
		return nil //nolint:nilerr // making the folder creates what is missing, and reports anything else
	case !info.IsDir():
		// Another slot may have put a folder there meanwhile, which unlinking spares and removing would not.
		_ = syscall.Unlink(path)
	case info.Mode()&ownerMay != ownerMay:
		return os.Chmod(path, info.Mode()|ownerMay)
	}
	return nil
}
