package keeper

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/galestream/gale/internal/manifest"
	"github.com/galestream/gale/internal/vault"
)

// A shelf holds the files of many states: it is a supervisor's own folder, or a shared store. Callers check the names.
type shelf interface {
	// put stores content durably as f, in place of any file of that name. If content is not f, it changes nothing.
	put(ctx context.Context, state vault.State, f manifest.File, content io.Reader) error
	// sync makes sure that a file which is there outlasts a power cut.
	sync(state vault.State, name string) error
	// open returns [fs.ErrNotExist] if there is no such file.
	open(ctx context.Context, state vault.State, name string) (io.ReadSeekCloser, error)
	list(ctx context.Context, state vault.State) ([]vault.Held, error)
	// listAll may include states that have no files.
	listAll(ctx context.Context) (map[vault.State][]vault.Held, error)
	remove(ctx context.Context, state vault.State, name string) error
	// tidy clears away what list does not show: what killed writers left and, for a dropped state, its empty folder.
	tidy(state vault.State, isDropped bool)
}

// topOfShelf stands for a state in a call about a file that belongs to none.
var topOfShelf vault.State

// sumOf reads a file of a shelf.
func sumOf(ctx context.Context, s shelf, state vault.State, name string) (manifest.File, error) {
	file, err := s.open(ctx, state, name)
	if err != nil {
		return manifest.File{}, err
	}
	defer file.Close()
	return vault.Sum(name, file)
}

func isSame(a, b manifest.File) bool { return a.Size == b.Size && a.SHA256 == b.SHA256 }

// abandonedAfter is longer than any writer waits for its next byte, and too short for a crash loop to fill the disk.
const abandonedAfter = 2 * readTimeout

// A disk is a shelf in a folder, with each file at {name}/{id}/{file}.
type disk struct {
	root string
	// isMounted says that root is not this node's to create. If it is missing, so is the file system that it is on.
	isMounted bool
}

func (d disk) path(state vault.State, name string) string {
	return filepath.Join(state.DirIn(d.root), name)
}

func (d disk) checkRoot() error {
	if !d.isMounted {
		return nil
	}
	if _, err := os.Stat(d.root); err != nil {
		// It is not wrapped, so that nobody takes a missing store for a missing file.
		return fmt.Errorf("the folder of gale.state.url must exist, so mount or create it: %s", err.Error())
	}
	return nil
}

func (d disk) put(_ context.Context, state vault.State, f manifest.File, content io.Reader) error {
	if err := d.checkRoot(); err != nil {
		return err
	}
	return vault.WriteFile(d.path(state, f.Name), vault.Checked(content, f))
}

func (d disk) sync(state vault.State, name string) error { return vault.Sync(d.path(state, name)) }

func (d disk) open(_ context.Context, state vault.State, name string) (io.ReadSeekCloser, error) {
	if err := d.checkRoot(); err != nil {
		return nil, err
	}
	return os.Open(d.path(state, name))
}

func (d disk) list(_ context.Context, state vault.State) ([]vault.Held, error) {
	if err := d.checkRoot(); err != nil {
		return nil, err
	}
	return vault.ListDir(state.DirIn(d.root))
}

func (d disk) listAll(ctx context.Context) (map[vault.State][]vault.Held, error) {
	if err := d.checkRoot(); err != nil {
		return nil, err
	}
	names, err := folders(d.root)
	if err != nil {
		return nil, err
	}
	all := map[vault.State][]vault.Held{}
	for _, name := range names {
		ids, err := folders(filepath.Join(d.root, name))
		if err != nil {
			return nil, err
		}
		for _, id := range ids {
			state := vault.State{Name: name, ID: id}
			all[state], err = d.list(ctx, state)
			if err != nil {
				return nil, err
			}
		}
	}
	return all, nil
}

// folders returns those in dir that could be a state's.
func folders(dir string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	// The state folder may be a disk of its own, whose lost+found only root can read.
	if err != nil && !errors.Is(err, fs.ErrNotExist) && filepath.Base(dir) != "lost+found" {
		return nil, err
	}
	var names []string
	for _, entry := range entries {
		if entry.IsDir() && vault.CheckName(entry.Name()) == nil {
			names = append(names, entry.Name())
		}
	}
	return names, nil
}

func (d disk) remove(_ context.Context, state vault.State, name string) error {
	return os.RemoveAll(d.path(state, name))
}

// tidy leaves the name's folder, in which a worker may be creating that of the next state.
func (d disk) tidy(state vault.State, isDropped bool) {
	vault.RemoveArriving(state.DirIn(d.root), abandonedAfter)
	if isDropped {
		_ = os.Remove(state.DirIn(d.root)) // unless something is left in it
	}
}
