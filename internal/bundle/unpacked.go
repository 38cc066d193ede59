package bundle

import (
	"archive/zip"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"slices"
)

// ExecutableIsAt reports whether path holds what [Bundle.ExtractExecutable] would write there.
func (b *Bundle) ExecutableIsAt(platform, path string) bool {
	return slices.ContainsFunc(b.archive.File, func(file *zip.File) bool {
		return file.Name == executableName(platform) && isUnpacked(file, path)
	})
}

// ChangedResources lists, relative to dir, the resource files that are missing there or differ from the bundle's.
func (b *Bundle) ChangedResources(dir string) []string {
	var changed []string
	for _, file := range b.archive.File {
		if name, isResource := resourceName(file); isResource && !file.Mode().IsDir() && !isUnpacked(file, filepath.Join(dir, name)) {
			changed = append(changed, filepath.Clean(name))
		}
	}
	slices.Sort(changed)
	return slices.Compact(changed)
}

func isUnpacked(entry *zip.File, path string) bool {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() || uint64(info.Size()) != entry.UncompressedSize64 ||
		plainMode(info.Mode()) < unpackedMode(entry) {
		return false
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	sum := crc32.NewIEEE()
	_, err = io.Copy(sum, file)
	return err == nil && sum.Sum32() == entry.CRC32
}
