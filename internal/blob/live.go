package blob

import (
	"fmt"
	"maps"
	"slices"
	"sync"
)

// A Copy is one version of a blob on a worker's disk.
type Copy struct {
	Path    string
	Version int64
	// Replaced closes when the worker has another version.
	Replaced chan struct{}
}

// Live has the copy that a worker's tasks should use of each blob, by local name. It is safe for concurrent use.
// The zero Live has none.
type Live struct {
	mu     sync.Mutex
	copies map[string]Copy
}

// Get returns the present copy. l may be nil.
func (l *Live) Get(name string) (Copy, error) {
	if l == nil {
		return Copy{}, fmt.Errorf("the topology has no blob %q: add it to topology.blobstore.map", name)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	current, isMapped := l.copies[name]
	if !isMapped {
		return Copy{}, fmt.Errorf("the topology has no blob %q: the local names in its topology.blobstore.map are %q", name, slices.Sorted(maps.Keys(l.copies)))
	}
	return current, nil
}

// Set makes the copy at path the present one, unless it is that already.
func (l *Live) Set(name, path string, version int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	former, hadOne := l.copies[name]
	if former.Path == path {
		return
	}
	if l.copies == nil {
		l.copies = map[string]Copy{}
	}
	l.copies[name] = Copy{Path: path, Version: version, Replaced: make(chan struct{})}
	if hadOne {
		close(former.Replaced)
	}
}
