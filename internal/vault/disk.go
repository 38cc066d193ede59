package vault

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/galestream/gale/internal/manifest"
)

// ArrivingPrefix starts the name of a file until it is whole and synced.
const ArrivingPrefix = ".arriving-"

// ErrDamaged says that bytes do not have the size and the SHA-256 that they should.
var ErrDamaged = errors.New("the copy is cut or corrupt")

// MakeDir creates a folder and its parents, so that they outlast a power cut. They are closed to other users.
func MakeDir(dir string) error {
	info, err := os.Stat(dir)
	if err == nil && info.IsDir() {
		return nil
	}
	parent := filepath.Dir(dir)
	if errors.Is(err, fs.ErrNotExist) && parent != dir {
		if err := MakeDir(parent); err != nil {
			return err
		}
	}
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return err
	}
	return SyncDir(parent)
}

// Sync makes a file and its name outlast a power cut. If the disk fails to, the error is [manifest.ErrUnsynced].
func Sync(path string) error {
	if err := syncPath(path); err != nil {
		return err
	}
	return SyncDir(filepath.Dir(path))
}

func syncPath(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := file.Sync(); err != nil {
		return fmt.Errorf("%w: %w", manifest.ErrUnsynced, err)
	}
	return nil
}

// SyncDir makes the names in a folder outlast a power cut. It succeeds on a file system that cannot sync folders, as some
// network ones cannot.
func SyncDir(dir string) error {
	err := syncPath(dir)
	if errors.Is(err, syscall.EINVAL) || errors.Is(err, errors.ErrUnsupported) {
		return nil
	}
	return err
}

// WriteFile puts all of content at path, in place of any file there, or else changes nothing. It syncs what it wrote.
func WriteFile(path string, content io.Reader) error {
	dir := filepath.Dir(path)
	if err := MakeDir(dir); err != nil {
		return err
	}
	arriving, err := os.CreateTemp(dir, ArrivingPrefix)
	if err != nil {
		return err
	}
	defer os.Remove(arriving.Name())
	defer arriving.Close()
	if _, err := io.Copy(arriving, content); err != nil {
		return err
	}
	if err := arriving.Sync(); err != nil {
		return err
	}
	if err := os.Rename(arriving.Name(), path); err != nil {
		return err
	}
	return SyncDir(dir)
}

// Sum describes content as a file of the given name, without holders.
func Sum(name string, content io.Reader) (manifest.File, error) {
	sum := sha256.New()
	size, err := io.Copy(sum, content)
	return manifest.File{Name: name, Size: size, SHA256: hex.EncodeToString(sum.Sum(nil))}, err
}

// Verify returns [ErrDamaged] if the file at path is not f.
func Verify(path string, f manifest.File) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = io.Copy(io.Discard, Checked(file, f))
	return err
}

func hasSize(path string, size int64) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && info.Size() == size
}

// Checked returns a reader of content that fails with [ErrDamaged] unless content is f. It withholds the last bytes of
// damaged content, so that a reader that stops at f's size finds out too.
func Checked(content io.Reader, f manifest.File) io.Reader {
	return &checked{content: content, want: f, sum: sha256.New()}
}

type checked struct {
	content io.Reader
	want    manifest.File
	sum     hash.Hash
	size    int64
}

func (c *checked) Read(p []byte) (int, error) {
	n, err := c.content.Read(p)
	c.sum.Write(p[:n])
	c.size += int64(n)
	switch {
	case c.size > c.want.Size:
		return 0, fmt.Errorf("%w: it has more than %d bytes", ErrDamaged, c.want.Size)
	case c.size < c.want.Size && errors.Is(err, io.EOF):
		return 0, fmt.Errorf("%w: it has %d of %d bytes", ErrDamaged, c.size, c.want.Size)
	case c.size == c.want.Size && hex.EncodeToString(c.sum.Sum(nil)) != c.want.SHA256:
		return 0, fmt.Errorf("%w: its SHA-256 is wrong", ErrDamaged)
	}
	return n, err
}

// ListDir returns the files in a state's folder, in order of name, without those that are still arriving.
// A folder that does not exist has none.
func ListDir(dir string) ([]Held, error) {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	files := []Held{}
	for _, entry := range entries {
		info, err := entry.Info()
		if err == nil && info.Mode().IsRegular() && CheckName(entry.Name()) == nil { // or else it has just been swept
			files = append(files, Held{Name: entry.Name(), Size: info.Size()})
		}
	}
	return files, nil
}

// openSummed opens a complete file of a state's folder. The caller closes it.
func openSummed(dir, name string) (*os.File, manifest.File, error) {
	if err := CheckName(name); err != nil {
		return nil, manifest.File{}, err
	}
	file, err := os.Open(filepath.Join(dir, name))
	if err != nil {
		return nil, manifest.File{}, err
	}
	f, err := Sum(name, file)
	if err != nil {
		_ = file.Close()
		return nil, manifest.File{}, err
	}
	return file, f, nil
}

// RemoveArriving deletes what killed writers left in dir: the arriving files that have not grown for the given time.
func RemoveArriving(dir string, idle time.Duration) {
	entries, _ := os.ReadDir(dir) // whoever uses the folder reports its faults
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), ArrivingPrefix) {
			continue
		}
		info, err := entry.Info()
		if err == nil && time.Since(info.ModTime()) >= idle {
			_ = os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
}
