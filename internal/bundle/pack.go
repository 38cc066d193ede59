package bundle

import (
	"archive/zip"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/galestream/gale/internal/launch"
)

// Contents is what goes into a bundle.
type Contents struct {
	// Executables maps each platform to the path of its program.
	Executables map[string]string
	// LaunchVersion is that of the programs; 0 means this code's.
	LaunchVersion int
	// Resources is the folder to pack as resources/, if any. Links in it are followed.
	Resources string
}

// Platforms returns, in order, those that have an executable.
func (c *Contents) Platforms() []string { return slices.Sorted(maps.Keys(c.Executables)) }

// Pack writes a bundle to path, or leaves path as it was. It takes the executables as they are: [Contents.Add] checks them.
// The same contents give the same bytes. Nothing is compressed, which would take longer than the upload saves.
func Pack(path string, contents Contents) error {
	partial, err := os.CreateTemp(filepath.Dir(path), ".bundle-*")
	if err != nil {
		return err
	}
	defer os.Remove(partial.Name())
	if err := errors.Join(contents.write(partial), partial.Chmod(0o644), partial.Close()); err != nil {
		return err
	}
	packed, err := Open(partial.Name())
	if err != nil {
		return err
	}
	packed.Close()
	return os.Rename(partial.Name(), path)
}

func (c *Contents) write(w io.Writer) error {
	archive := zip.NewWriter(w)
	manifest := Manifest{
		Version:       Version,
		LaunchVersion: cmp.Or(c.LaunchVersion, launch.Version),
		Platforms:     c.Platforms(),
	}
	entry, err := createEntry(archive, manifestName, 0o644)
	if err != nil {
		return err
	}
	if err := json.NewEncoder(entry).Encode(manifest); err != nil {
		return err
	}
	for _, platform := range manifest.Platforms {
		if err := addFile(archive, executableName(platform), c.Executables[platform], 0o755); err != nil {
			return err
		}
	}
	if c.Resources != "" {
		if err := addFolder(archive, resourcesPrefix, c.Resources); err != nil {
			return err
		}
	}
	return archive.Close()
}

func addFolder(archive *zip.Writer, prefix, dir string) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	if _, err := createEntry(archive, prefix, fs.ModeDir|0o755); err != nil {
		return err
	}
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		info, err := os.Stat(path)
		switch {
		case err != nil:
		case info.IsDir():
			err = addFolder(archive, prefix+entry.Name()+"/", path)
		case info.Mode().IsRegular():
			err = addFile(archive, prefix+entry.Name(), path, plainMode(info.Mode()))
		default:
			err = fmt.Errorf("%s is neither a file nor a folder, so a bundle cannot hold it", path)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func addFile(archive *zip.Writer, name, path string, mode fs.FileMode) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	entry, err := createEntry(archive, name, mode)
	if err != nil {
		return err
	}
	_, err = io.Copy(entry, file)
	return err
}

func createEntry(archive *zip.Writer, name string, mode fs.FileMode) (io.Writer, error) {
	header := &zip.FileHeader{Name: name, Method: zip.Store}
	header.SetMode(mode)
	return archive.CreateHeader(header)
}
