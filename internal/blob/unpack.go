package blob

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// Limits bound what an archive may unpack to.
type Limits struct {
	Entries int
	Bytes   int64
}

// DefaultLimits are those of every supervisor, and of local mode.
var DefaultLimits = Limits{Entries: 200_000, Bytes: 8 << 30}

// ErrBadArchive means that the fault is in a blob's contents, so that trying again cannot help.
var ErrBadArchive = errors.New("cannot be unpacked")

var errOutside = errors.New("it leads outside the archive's folder")

// Files are read-only, since topologies share them.
const (
	folderMode  fs.FileMode = 0o755
	fileMode    fs.FileMode = 0o444
	programMode fs.FileMode = 0o555
)

// Install turns the file at source into what m's link leads to, at the new path target: it moves the file there, or
// unpacks it. It writes nothing outside target, and no link that it leaves leads outside. After a failure, part of
// target remains.
func (m Mapping) Install(ctx context.Context, source, target string, limits Limits) error {
	if !m.Unpacks() {
		return errors.Join(os.Chmod(source, fileMode), os.Rename(source, target))
	}
	if err := os.Mkdir(target, folderMode); err != nil {
		return err
	}
	root, err := os.OpenRoot(target)
	if err != nil {
		return err
	}
	defer root.Close()
	u := &unpacker{root: root, left: allowance{limits: limits}}
	err = readArchive(source, m.Key, func(e entry) error {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		return u.add(ctx, e)
	})
	if err == nil {
		err = u.checkLinks()
	}
	return blame(ctx, err)
}

// isMachinesFault reports whether err may pass, as a full disk does.
func isMachinesFault(err error) bool {
	cause, isSystems := errors.AsType[syscall.Errno](err)
	if !isSystems {
		return false
	}
	switch cause {
	case syscall.EEXIST, syscall.ENOTDIR, syscall.EISDIR, syscall.ENOTEMPTY, syscall.ELOOP, syscall.ENAMETOOLONG, syscall.EINVAL:
		return false // entries that clash, or names that no file can have
	}
	return true
}

// An unpacker writes the entries of one archive.
type unpacker struct {
	root  *os.Root
	left  allowance
	links []string
}

func (u *unpacker) add(ctx context.Context, e entry) error {
	if err := u.left.admit(e); err != nil {
		return err
	}
	name := filepath.Clean(e.name)
	if e.mode.IsDir() {
		return u.root.MkdirAll(name, folderMode)
	}
	if err := u.root.MkdirAll(filepath.Dir(name), folderMode); err != nil {
		return err
	}
	// Of two entries with one name the later counts, as when a file is appended to a tar.
	if err := u.root.Remove(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	switch {
	case e.sameAs != "":
		return u.addHardLink(name, e.sameAs)
	case e.mode&fs.ModeSymlink != 0:
		u.links = append(u.links, name)
		return u.root.Symlink(e.target, name)
	}
	return u.addFile(ctx, name, e)
}

func (u *unpacker) addFile(ctx context.Context, name string, e entry) error {
	mode := fileMode
	if e.mode&0o111 != 0 {
		mode = programMode
	}
	file, err := u.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	return errors.Join(u.left.copy(ctx, file, e.contents), file.Close())
}

func (u *unpacker) addHardLink(name, sameAs string) error {
	// A symbolic link would mean something else in another folder, and so escape the check of links.
	info, err := u.root.Lstat(sameAs)
	if err != nil || !info.Mode().IsRegular() {
		return fmt.Errorf("it is a hard link to %.300q, which is no earlier file of the archive", sameAs)
	}
	return u.root.Link(sameAs, name)
}

// checkLinks follows each link once all are there, since one can lead outside by way of another.
func (u *unpacker) checkLinks() error {
	for _, name := range u.links {
		_, err := u.root.Stat(name)
		if err != nil {
			return fmt.Errorf("%.300q: it is a link to nothing within the archive", name)
		}
	}
	return nil
}
