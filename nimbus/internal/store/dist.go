package store

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/galestream/gale/internal/launch"
)

// Dist is the stormdist folder, with a folder for each topology. It is safe for concurrent use.
type Dist struct {
	dir string

	mu sync.Mutex
	// held has the ids of submissions under way, whose files are there before their records.
	held map[string]bool
}

// OpenDist uses dir.
func OpenDist(dir string) (*Dist, error) {
	return &Dist{dir: dir, held: map[string]bool{}}, os.MkdirAll(dir, folderMode)
}

// Hold hides a topology's folder from [Dist.Settled] until release is called.
func (d *Dist) Hold(id string) (release func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.held[id] = true
	return func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		delete(d.held, id)
	}
}

// Settled lists the folders whose submission has ended. One that has no record when the cluster is read afterwards
// will never get one.
func (d *Dist) Settled() ([]string, error) {
	entries, err := os.ReadDir(d.dir)
	d.mu.Lock()
	defer d.mu.Unlock()
	var ids []string
	for _, entry := range entries {
		if !d.held[entry.Name()] {
			ids = append(ids, entry.Name())
		}
	}
	return ids, err
}

// Write stores a topology's files durably, and returns the SHA-256 of each, by name.
// They count only once a record names them, so a folder that was cut short is never read.
func (d *Dist) Write(id, upload string, code, conf []byte) (map[string]string, error) {
	folder := filepath.Join(d.dir, id)
	if err := errors.Join(os.RemoveAll(folder), os.MkdirAll(folder, folderMode)); err != nil {
		return nil, err
	}
	err := errors.Join(
		linkOrCopy(upload, filepath.Join(folder, launch.JarFile)),
		writeFile(filepath.Join(folder, launch.CodeFile), bytes.NewReader(code)),
		writeFile(filepath.Join(folder, launch.ConfFile), bytes.NewReader(conf)),
		syncFolder(folder), syncFolder(d.dir))
	if err != nil {
		return nil, err
	}
	sums := map[string]string{}
	for _, name := range topologyFiles {
		if sums[name], err = checksum(filepath.Join(folder, name)); err != nil {
			return nil, err
		}
	}
	return sums, nil
}

var topologyFiles = []string{launch.JarFile, launch.CodeFile, launch.ConfFile}

// Open opens the file that Storm's blob key, {topology-id}-{file}, names. Any other key gives [fs.ErrNotExist].
func (d *Dist) Open(key string) (fs.File, error) {
	cut := strings.LastIndexByte(key, '-')
	id, name := key[:max(cut, 0)], key[cut+1:]
	if id == "" || strings.ContainsAny(id, "/.\x00") || !slices.Contains(topologyFiles, name) {
		return nil, fmt.Errorf("not a topology's file: %w", fs.ErrNotExist)
	}
	return os.Open(filepath.Join(d.dir, id, name))
}

// Remove deletes a topology's folder.
func (d *Dist) Remove(id string) error {
	return os.RemoveAll(filepath.Join(d.dir, id))
}

// linkOrCopy copies only on a file system without hard links.
func linkOrCopy(from, to string) error {
	if os.Link(from, to) == nil {
		return nil
	}
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	return writeFile(to, source)
}

func writeFile(path string, contents io.Reader) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, fileMode)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, contents)
	return errors.Join(err, file.Sync(), file.Close())
}

func syncFolder(path string) error {
	folder, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

func checksum(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	hash := sha256.New()
	_, err = io.Copy(hash, file)
	return hex.EncodeToString(hash.Sum(nil)), err
}
