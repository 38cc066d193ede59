package store

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/galestream/gale/internal/launch"
	"github.com/galestream/gale/internal/vault"
	"github.com/galestream/gale/zkstate"
)

var topologyFiles = []string{launch.CodeFile, launch.ConfFile, launch.JarFile}

// Dist has a folder for each [zkstate.Dist]: it is stormdist, or the contents of blobs. It is safe for concurrent use.
type Dist struct {
	dir string
	// files are the names of those that each folder has.
	files    []string
	log      *slog.Logger
	announce func(zkstate.Holdings)

	mu sync.Mutex
	// held has the ids of submissions under way, whose files are there before their records.
	held map[string]bool
	// sound has, by folder and name, the files that were found to be what they should.
	sound map[string]map[string]seal
}

// OpenDist uses dir. It calls announce, which must not block, whenever what it holds may have changed.
func OpenDist(dir string, log *slog.Logger, announce func(zkstate.Holdings)) (*Dist, error) {
	return openFolders(dir, topologyFiles, log, announce)
}

func openFolders(dir string, files []string, log *slog.Logger, announce func(zkstate.Holdings)) (*Dist, error) {
	d := &Dist{dir: dir, files: files, log: log, announce: announce, held: map[string]bool{}, sound: map[string]map[string]seal{}}
	return d, os.MkdirAll(dir, folderMode)
}

// update changes what is known, and announces the result.
func (d *Dist) update(change func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	change()
	holdings := zkstate.Holdings{Whole: []string{}}
	for _, id := range slices.Sorted(maps.Keys(d.sound)) {
		if len(d.sound[id]) < len(d.files) {
			continue
		}
		holdings.Whole = append(holdings.Whole, id)
		if d.held[id] {
			holdings.Offered = append(holdings.Offered, zkstate.Dist{ID: id, Files: sumsOf(d.sound[id])})
		}
	}
	d.announce(holdings)
}

// Hold hides a folder from [Dist.Settled], and offers it to the other nimbus daemons, until release is called.
func (d *Dist) Hold(id string) (release func()) {
	d.update(func() { d.held[id] = true })
	return func() { d.update(func() { delete(d.held, id) }) }
}

// Settled lists the folders whose submission has ended. One that has no record when the cluster is read afterwards
// will never get one.
func (d *Dist) Settled() ([]string, error) {
	entries, err := os.ReadDir(d.dir)
	d.mu.Lock()
	defer d.mu.Unlock()
	ids := slices.Collect(maps.Keys(d.sound)) // which may have vanished from the disk
	for _, entry := range entries {
		if d.sound[entry.Name()] == nil {
			ids = append(ids, entry.Name())
		}
	}
	return slices.DeleteFunc(ids, func(id string) bool { return d.held[id] }), ignoreAbsence(err)
}

// Write stores a topology's files durably, and returns the SHA-256 of each, by name.
// They count only once a record names them, so a folder that was cut short is never read.
func (d *Dist) Write(id, upload string, code, conf []byte) (map[string]string, error) {
	folder := filepath.Join(d.dir, id)
	if err := errors.Join(d.Remove(id), os.MkdirAll(folder, folderMode)); err != nil {
		return nil, err
	}
	err := errors.Join(
		linkOrCopy(upload, filepath.Join(folder, launch.JarFile)),
		writeFile(filepath.Join(folder, launch.CodeFile), copyOf(bytes.NewReader(code))),
		writeFile(filepath.Join(folder, launch.ConfFile), copyOf(bytes.NewReader(conf))),
		vault.SyncDir(folder), vault.SyncDir(d.dir))
	if err != nil {
		return nil, err
	}
	seals, err := d.sealFolder(id)
	return sumsOf(seals), err
}

// sealFolder reads the files that have just been written to a folder, which then counts as held.
func (d *Dist) sealFolder(id string) (map[string]seal, error) {
	seals := map[string]seal{}
	for _, name := range d.files {
		found, err := inspect(filepath.Join(d.dir, id, name), seal{})
		if err != nil {
			return nil, err
		}
		seals[name] = found
	}
	d.update(func() { d.sound[id] = maps.Clone(seals) })
	return seals, nil
}

// Open opens the file that Storm's blob key, {id}-{file}, names. Any other key gives [fs.ErrNotExist].
// Reading it to its end checks it: a file that has rotted gives an error there, and no longer counts as held.
func (d *Dist) Open(key string) (fs.File, error) {
	cut := strings.LastIndexByte(key, '-')
	id, name := key[:max(cut, 0)], key[cut+1:]
	if !namesFolder(id) || !slices.Contains(d.files, name) {
		return nil, fmt.Errorf("not a topology's file: %w", fs.ErrNotExist)
	}
	known := d.sealOf(id, name)
	file, err := os.Open(filepath.Join(d.dir, id, name))
	switch {
	case known.sum == "":
		return file, err
	case err != nil:
		d.forgetSeal(id, name)
		return nil, err
	}
	return checkedFile{file, sha256.New(), known.sum, func() { d.forgetSeal(id, name) }}, nil
}

func namesFolder(id string) bool {
	return id != "" && id != "." && id != ".." && !strings.ContainsAny(id, "/\x00")
}

// Remove deletes a folder.
func (d *Dist) Remove(id string) error {
	d.update(func() { delete(d.sound, id) })
	return os.RemoveAll(filepath.Join(d.dir, id))
}

// Revise is [Dist.Write] with the bundle of another folder.
func (d *Dist) Revise(id string, from zkstate.Dist, code, conf []byte) (map[string]string, error) {
	sums, err := d.Write(id, filepath.Join(d.dir, from.ID, launch.JarFile), code, conf)
	if err == nil && sums[launch.JarFile] != from.Files[launch.JarFile] {
		return nil, fmt.Errorf("its copy of the bundle of %s is damaged", from.ID)
	}
	return sums, err
}
