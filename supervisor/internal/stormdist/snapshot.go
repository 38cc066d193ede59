package stormdist

import (
	"io/fs"
	"os"
	"path/filepath"

	"github.com/galestream/gale/internal/bundle"
	"github.com/galestream/gale/internal/launch"
)

// A snapshot is what the file system said of each path that a topology needs, or nil for one that was not there.
// Comparing it with the present finds damage without reading any file. What workers have added is no part of it.
type snapshot map[string]fs.FileInfo

func takeSnapshot(dir string) snapshot {
	names := []string{launch.CodeFile, launch.ConfFile, launch.JarFile, executableFile, launch.ResourcesDir}
	taken := snapshot{}
	for _, name := range append(names, resourcesOf(filepath.Join(dir, launch.JarFile))...) {
		path := filepath.Join(dir, name)
		taken[path], _ = os.Stat(path)
	}
	return taken
}

// resourcesOf returns nothing for a bundle that cannot be read. Mending that changes it, so the snapshot will not hold.
func resourcesOf(jarPath string) (names []string) {
	if !isRegular(jarPath) {
		return nil
	}
	jar, err := bundle.Open(jarPath)
	if err != nil {
		return nil
	}
	defer jar.Close()
	files, folders := jar.Resources()
	for _, name := range append(files, folders...) {
		names = append(names, filepath.Join(launch.ResourcesDir, name))
	}
	return names
}

// isRegular guards each opening of a file, since opening a pipe would block.
func isRegular(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

// holds reports whether every path is as it was.
func (s snapshot) holds() bool {
	for path, then := range s {
		now, _ := os.Stat(path)
		if !isUnchanged(then, now) {
			return false
		}
	}
	return true
}

func isUnchanged(then, now fs.FileInfo) bool {
	switch {
	case then == nil || now == nil:
		return then == nil && now == nil
	case then.IsDir(): // its time changes whenever a worker adds a file
		return then.Mode() == now.Mode()
	}
	return os.SameFile(then, now) && then.Mode() == now.Mode() && then.Size() == now.Size() && then.ModTime().Equal(now.ModTime())
}
