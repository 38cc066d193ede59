package blob

import (
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"strings"
)

// SpareVersions is how many replaced versions of a blob stay on a worker's disk, for tasks that are still reading them.
const SpareVersions = 2

// A blob's link leads to CACHE/FOLDER/KEY. The folder's name starts with the SHA-256 of the contents, which is how a
// worker learns the version. Bundles carry their own copy of that rule, so it never changes.

// FolderOf names the folder for m's blob, when its contents have the given SHA-256.
func (m Mapping) FolderOf(sum string) string {
	name := fmt.Sprintf("%s-%.8x", sum, sha256.Sum256([]byte(m.Key)))
	if m.Unpacks() {
		name += "-unpacked"
	}
	return name
}

// FamilyOf returns the part of a folder's name that all versions of its blob share.
func FamilyOf(folder string) string {
	_, family, _ := strings.Cut(folder, "-")
	return family
}

// FolderIn returns the name of the folder that a link's target is in.
func FolderIn(target string) string { return filepath.Base(filepath.Dir(target)) }

// VersionAt returns the version of the blob at a link's target.
func VersionAt(target string) int64 { return VersionOf(FolderIn(target)) }
