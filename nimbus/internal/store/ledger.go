package store

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/galestream/gale/internal/vault"
	"github.com/galestream/gale/zkstate"
)

// A Ledger keeps a copy of each blob's record on disk, from which a ZooKeeper that has lost them gets them back.
// It is safe for concurrent use.
type Ledger struct {
	dir string

	mu      sync.Mutex
	records map[string]zkstate.Blob
}

// OpenLedger reads the records in dir. It skips a damaged one, which [Ledger.Keep] writes again.
func OpenLedger(dir string, log *slog.Logger) (*Ledger, error) {
	l := &Ledger{dir: dir, records: map[string]zkstate.Blob{}}
	entries, err := os.ReadDir(dir)
	if ignoreAbsence(err) != nil {
		return nil, err
	}
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		if strings.HasSuffix(path, partialSuffix) {
			_ = os.Remove(path) // failing that, the record's next write replaces it
			continue
		}
		data, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		var record zkstate.Blob
		if json.Unmarshal(data, &record) != nil || l.pathOf(record.Key) != path {
			log.Warn("ignoring a damaged record of a blob", "file", path)
			continue
		}
		l.records[record.Key] = record
	}
	return l, nil
}

// pathOf does not use the key itself, since some file systems take two keys for one name.
func (l *Ledger) pathOf(key string) string {
	return filepath.Join(l.dir, fmt.Sprintf("%x.json", sha256.Sum256([]byte(key))))
}

// Records returns all the records, by key.
func (l *Ledger) Records() map[string]zkstate.Blob {
	l.mu.Lock()
	defer l.mu.Unlock()
	return maps.Clone(l.records)
}

// Newest returns record, or the ledger's record of key if that is newer.
func (l *Ledger) Newest(key string, record zkstate.Blob) zkstate.Blob {
	l.mu.Lock()
	defer l.mu.Unlock()
	if own := l.records[key]; own.Serial > record.Serial {
		return own
	}
	return record
}

// Keep stores a record durably, unless it has that one or a newer one.
func (l *Ledger) Keep(record zkstate.Blob) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	path, own := l.pathOf(record.Key), l.records[record.Key]
	_, absence := os.Stat(path)
	if own.Serial > record.Serial || own.Serial == record.Serial && absence == nil {
		return nil
	}
	data, err := json.Marshal(record)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(l.dir, folderMode); err != nil {
		return err
	}
	if err := writeFile(path+partialSuffix, copyOf(bytes.NewReader(data))); err != nil {
		return err
	}
	if err := errors.Join(os.Rename(path+partialSuffix, path), vault.SyncDir(l.dir)); err != nil {
		return err
	}
	l.records[record.Key] = record
	return nil
}

// Forget removes what it has of a record's key, unless that is newer.
func (l *Ledger) Forget(record zkstate.Blob) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.records[record.Key].Serial > record.Serial {
		return nil
	}
	delete(l.records, record.Key)
	return ignoreAbsence(os.Remove(l.pathOf(record.Key)))
}
