package store

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/galestream/gale/internal/blob"
	"github.com/galestream/gale/internal/vault"
	"github.com/galestream/gale/zkstate"
)

// A seal is a file's SHA-256, and how the file looked when it had that.
type seal struct {
	sum            string
	size, modified int64
}

func sumsOf(seals map[string]seal) map[string]string {
	sums := make(map[string]string, len(seals))
	for name, s := range seals {
		sums[name] = s.sum
	}
	return sums
}

// inspect reads a file only if it no longer looks as it did.
func inspect(path string, before seal) (seal, error) {
	file, err := os.Open(path)
	if err != nil {
		return seal{}, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return seal{}, err
	}
	now := seal{before.sum, info.Size(), info.ModTime().UnixNano()}
	if now == before && now.sum != "" {
		return now, nil
	}
	digest := sha256.New()
	_, err = io.Copy(digest, file)
	now.sum = hex.EncodeToString(digest.Sum(nil))
	return now, err
}

func (d *Dist) sealOf(id, name string) seal {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.sound[id][name]
}

// forgetSeal makes the next [Dist.Check] read a file.
func (d *Dist) forgetSeal(id, name string) {
	d.update(func() { delete(d.sound[id], name) })
}

// ForgetMissing stops counting as held the files that are gone from the disk, and reports whether there were any.
func (d *Dist) ForgetMissing() (found bool) {
	d.mu.Lock()
	held := make(map[string][]string, len(d.sound))
	for id, seals := range d.sound {
		held[id] = slices.Collect(maps.Keys(seals))
	}
	d.mu.Unlock()
	for id, names := range held {
		for _, name := range names {
			if _, err := os.Stat(filepath.Join(d.dir, id, name)); err != nil {
				d.forgetSeal(id, name)
				found = true
			}
		}
	}
	return found
}

// Lacks reports whether a folder has been checked, and is not whole.
func (d *Dist) Lacks(id string) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.sound[id] != nil && len(d.sound[id]) < len(d.files)
}

// Has reports whether a folder has been checked, and is whole.
func (d *Dist) Has(id string) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return len(d.sound[id]) == len(d.files)
}

// Check returns the names of the files that a folder lacks, and deletes those that do not have their SHA-256.
func (d *Dist) Check(dist zkstate.Dist) (missing []string, _ error) {
	if !namesFolder(dist.ID) {
		return nil, fmt.Errorf("%.300q cannot name a folder", dist.ID)
	}
	seals := map[string]seal{}
	for _, name := range d.files {
		path := filepath.Join(d.dir, dist.ID, name)
		found, err := inspect(path, d.sealOf(dist.ID, name))
		if err == nil && found.sum == dist.Files[name] {
			seals[name] = found
			continue
		}
		if err == nil {
			d.log.Warn("deleting a damaged file, to copy it from another nimbus", "file", path)
			err = os.Remove(path)
		}
		if ignoreAbsence(err) != nil {
			d.log.Warn("cannot use a stored file", "error", err)
		}
		missing = append(missing, name)
	}
	d.mu.Lock()
	isKnown := d.sound[dist.ID] != nil && maps.Equal(d.sound[dist.ID], seals)
	d.mu.Unlock()
	if !isKnown {
		d.update(func() { d.sound[dist.ID] = seals })
	}
	return missing, nil
}

// Receive stores a file that [Dist.Check] found missing, if what download writes has the right SHA-256.
func (d *Dist) Receive(dist zkstate.Dist, name string, download func(io.Writer) error) error {
	folder := filepath.Join(d.dir, dist.ID)
	path := filepath.Join(folder, name)
	if err := os.MkdirAll(folder, folderMode); err != nil {
		return err
	}
	defer os.Remove(path + partialSuffix)
	if err := writeFile(path+partialSuffix, download); err != nil {
		return err
	}
	received, err := inspect(path+partialSuffix, seal{})
	if err != nil {
		return err
	}
	if received.sum != dist.Files[name] {
		return fmt.Errorf("its SHA-256 is %s, and should be %s", received.sum, dist.Files[name])
	}
	if err := errors.Join(os.Rename(path+partialSuffix, path), vault.SyncDir(folder), vault.SyncDir(d.dir)); err != nil {
		return err
	}
	d.update(func() {
		if seals := d.sound[dist.ID]; seals != nil {
			seals[name] = received
		}
	})
	return nil
}

// A checkedFile fails at its end if what was read does not have the SHA-256 sum.
type checkedFile struct {
	fs.File
	digest  hash.Hash
	sum     string
	damaged func()
}

// BlobVersion is the version that a download announces.
func (f checkedFile) BlobVersion() int64 { return blob.VersionOf(f.sum) }

func (f checkedFile) Read(p []byte) (int, error) {
	n, err := f.File.Read(p)
	f.digest.Write(p[:n])
	if errors.Is(err, io.EOF) && hex.EncodeToString(f.digest.Sum(nil)) != f.sum {
		f.damaged()
		err = errors.New("this nimbus's copy is damaged")
	}
	return n, err
}
