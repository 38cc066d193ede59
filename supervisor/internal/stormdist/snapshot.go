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

// takeSnapshots returns one of the resource files, and one of all the rest, which includes their folders.
func takeSnapshots(dir string) (essentials, resources snapshot) {
	essentials, resources = snapshot{}, snapshot{}
	essentials.add(dir, launch.CodeFile, launch.ConfFile, launch.JarFile, launch.ResourcesDir)
	if needsExecutable(dir) {
		essentials.add(dir, executableFile)
	}
	files, folders := resourcesOf(filepath.Join(dir, launch.JarFile))
	essentials.add(filepath.Join(dir, launch.ResourcesDir), folders...)
	resources.add(filepath.Join(dir, launch.ResourcesDir), files...)
	return essentials, resources
}

func (s snapshot) add(dir string, names ...string) {
	for _, name := range names {
		path := filepath.Join(dir, name)
		s[path], _ = os.Stat(path)
	}
}

// needsExecutable is false for a graph that cannot be read. Mending that changes it, so the snapshot will not hold.
func needsExecutable(dir string) bool {
	if !isRegular(filepath.Join(dir, launch.CodeFile)) {
		return false
	}
	hasGo, _ := hasGoCode(dir)
	return hasGo
}

// resourcesOf returns nothing for a bundle that cannot be read. Mending that changes it, so the snapshot will not hold.
func resourcesOf(jarPath string) (files, folders []string) {
	if !isRegular(jarPath) {
		return nil, nil
	}
	jar, err := bundle.Open(jarPath)
	if err != nil {
		return nil, nil
	}
	defer jar.Close()
	files, _ = jar.Resources()
	return files, foldersOf(jar)
}

// isRegular guards each opening of a file, since opening a pipe would block.
func isRegular(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

// holds reports whether every path is there, and as it was.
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
	case then == nil || now == nil: // one that is missing both times may have been mended and lost again
		return false
	case then.IsDir(): // its time changes whenever a worker adds a file
		return then.Mode() == now.Mode()
	}
	return os.SameFile(then, now) && then.Mode() == now.Mode() && then.Size() == now.Size() && then.ModTime().Equal(now.ModTime())
}
