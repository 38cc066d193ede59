package bundle

import "path/filepath"

// Resources lists what [Bundle.ExtractResources] unpacks, relative to the folder that it is given. The folders are
// those that the bundle has entries for, which may be empty.
func (b *Bundle) Resources() (files, folders []string) {
	for _, file := range b.archive.File {
		name, isResource := resourceName(file)
		switch {
		case !isResource:
		case file.Mode().IsDir():
			folders = append(folders, filepath.Clean(name))
		default:
			files = append(files, filepath.Clean(name))
		}
	}
	return files, folders
}
