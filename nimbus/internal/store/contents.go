package store

import (
	"errors"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/galestream/gale/internal/vault"
	"github.com/galestream/gale/zkstate"
)

// OpenContents is [OpenDist] for the contents of blobs, whose folders have one file each.
func OpenContents(dir string, log *slog.Logger, announce func(zkstate.Holdings)) (*Dist, error) {
	return openFolders(dir, []string{zkstate.BlobFile}, log, announce)
}

// ContentsPath returns where a folder's contents are, if they are here.
func (d *Dist) ContentsPath(id string) string { return filepath.Join(d.dir, id, zkstate.BlobFile) }

// WriteContents is [Dist.Write] for a new folder of a blob's contents. It returns their SHA-256 and their size.
func (d *Dist) WriteContents(id, upload string) (sum string, size int64, _ error) {
	folder := filepath.Join(d.dir, id)
	if err := os.MkdirAll(folder, folderMode); err != nil {
		return "", 0, err
	}
	err := errors.Join(linkOrCopy(upload, d.ContentsPath(id)), vault.SyncDir(folder), vault.SyncDir(d.dir))
	if err != nil {
		return "", 0, err
	}
	seals, err := d.sealFolder(id)
	return seals[zkstate.BlobFile].sum, seals[zkstate.BlobFile].size, err
}
