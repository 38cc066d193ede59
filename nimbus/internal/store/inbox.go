// Package store keeps nimbus's files: uploads in the inbox, each topology's stormdist folder, and blobs.
package store

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/galestream/gale/internal/config"
)

const (
	// partialSuffix marks an unfinished upload, so that a file at an upload's location is always whole.
	partialSuffix = ".part"

	// A bundle and its configuration may hold what other users of the machine should not read.
	folderMode, fileMode = 0o750, 0o640
)

var uploadName = regexp.MustCompile(`^stormjar-[0-9a-f-]{36}\.jar$`)

// An Inbox takes uploads. It is safe for concurrent use.
type Inbox struct {
	dir                string
	maxBytes           int64
	idleLimit, keepFor time.Duration
	// maxOpen is how many uploads may be unfinished. One more ends the one that has been idle longest.
	maxOpen int

	mu   sync.Mutex
	open map[string]*upload
}

type upload struct {
	// used is guarded by the inbox's lock, and the rest by mu.
	used time.Time

	mu   sync.Mutex
	file *os.File
	size int64
}

// OpenInbox uses the absolute path dir, and drops the uploads that an earlier process left unfinished.
func OpenInbox(dir string, conf config.Config) (*Inbox, error) {
	if err := os.MkdirAll(dir, folderMode); err != nil {
		return nil, err
	}
	in := &Inbox{
		dir: dir, maxBytes: int64(config.MaxUploadMB.Get(conf)) << 20, open: map[string]*upload{},
		idleLimit: config.UploadExpiration.Get(conf), keepFor: config.InboxExpiration.Get(conf), maxOpen: config.MaxOpenUploads.Get(conf),
	}
	return in, in.removeFiles(func(file fs.FileInfo) bool { return strings.HasSuffix(file.Name(), partialSuffix) })
}

// Begin starts an upload, and returns its location.
func (in *Inbox) Begin() (string, error) {
	// The folder may have been deleted since nimbus started.
	if err := os.MkdirAll(in.dir, folderMode); err != nil {
		return "", fmt.Errorf("nimbus cannot store an upload: %w", err)
	}
	location := filepath.Join(in.dir, "stormjar-"+uuid.NewString()+".jar")
	file, err := os.OpenFile(location+partialSuffix, os.O_WRONLY|os.O_CREATE|os.O_EXCL, fileMode)
	if err != nil {
		return "", fmt.Errorf("nimbus cannot store an upload: %w", err)
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	if len(in.open) >= in.maxOpen {
		in.dropLocked(slices.MinFunc(slices.Collect(maps.Keys(in.open)), func(a, b string) int {
			return in.open[a].used.Compare(in.open[b].used)
		}))
	}
	in.open[location] = &upload{used: time.Now(), file: file}
	return location, nil
}

// Append adds to an upload. One that fails is dropped.
func (in *Inbox) Append(location string, chunk []byte) error {
	return in.use(location, func(u *upload) error {
		u.size += int64(len(chunk))
		if u.size > in.maxBytes {
			return fmt.Errorf("it is over the limit of %d MB (%s)", in.maxBytes>>20, config.MaxUploadMB.Name)
		}
		_, err := u.file.Write(chunk)
		return err
	})
}

// Finish ends an upload, which can then be submitted any number of times until it expires.
func (in *Inbox) Finish(location string) error {
	defer in.drop(location)
	return in.use(location, func(u *upload) error {
		if err := errors.Join(u.file.Sync(), u.file.Close()); err != nil {
			return err
		}
		return os.Rename(u.file.Name(), location)
	})
}

// IsOpen reports whether an upload has been begun, and has not ended.
func (in *Inbox) IsOpen(location string) bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.open[location] != nil
}

// Discard removes an upload, whether or not it is finished. One that cannot be removed expires later.
func (in *Inbox) Discard(location string) {
	in.drop(location)
	if in.Check(location) == nil {
		_ = os.Remove(location)
	}
}

func (in *Inbox) use(location string, step func(*upload) error) error {
	in.mu.Lock()
	u := in.open[location]
	if u != nil {
		u.used = time.Now()
	}
	in.mu.Unlock()
	if u == nil {
		return fmt.Errorf("this nimbus has no open upload %.300q: it has finished or expired, was begun elsewhere, "+
			"or was the longest idle of more than %s. Upload again", location, config.MaxOpenUploads.Name)
	}
	u.mu.Lock()
	err := step(u)
	u.mu.Unlock()
	if err != nil {
		in.drop(location)
		return fmt.Errorf("nimbus cannot store the upload: %w", err)
	}
	return nil
}

func (in *Inbox) drop(location string) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.dropLocked(location)
}

func (in *Inbox) dropLocked(location string) {
	if u := in.open[location]; u != nil {
		delete(in.open, location)
		// Both fail for an upload that has just been finished. What else is left goes at the next start.
		_, _ = u.file.Close(), os.Remove(u.file.Name())
	}
}

// Check refuses any location but that of a finished upload to this inbox.
func (in *Inbox) Check(location string) error {
	if name := filepath.Base(location); uploadName.MatchString(name) && location == filepath.Join(in.dir, name) {
		if info, err := os.Lstat(location); err == nil && info.Mode().IsRegular() {
			return nil
		}
	}
	return fmt.Errorf("%.300q is not a finished upload to this nimbus, or has expired: upload the bundle again", location)
}

// Expire drops the uploads that have been idle, or finished, for too long.
func (in *Inbox) Expire(now time.Time) error {
	in.mu.Lock()
	for location, u := range in.open {
		if now.Sub(u.used) > in.idleLimit {
			in.dropLocked(location)
		}
	}
	in.mu.Unlock()
	return in.removeFiles(func(file fs.FileInfo) bool {
		return uploadName.MatchString(file.Name()) && now.Sub(file.ModTime()) > in.keepFor
	})
}

// Close drops the unfinished uploads.
func (in *Inbox) Close() {
	in.mu.Lock()
	defer in.mu.Unlock()
	for location := range in.open {
		in.dropLocked(location)
	}
}

func (in *Inbox) removeFiles(unwanted func(fs.FileInfo) bool) error {
	entries, err := os.ReadDir(in.dir)
	failures := []error{ignoreAbsence(err)}
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && unwanted(info) {
			failures = append(failures, os.Remove(filepath.Join(in.dir, entry.Name())))
		}
	}
	return errors.Join(failures...)
}
