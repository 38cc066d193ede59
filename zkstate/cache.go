package zkstate

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/go-zookeeper/zk"
)

// A cache keeps what a session has read until the watch on it fires. Readers simply read everything again after any
// change, and only what changed costs a request. The library cannot remove a watch and keeps each one that has not
// fired, so the cache also sees to it that there is one per path.
type cache struct {
	announceChange func(path string)

	mu      sync.Mutex
	entries map[watch]*entry
	armed   map[watch]bool
}

type watch struct {
	path     string
	children bool
}

type entry struct {
	// link is the one that read the value. After a reconnection it is read again, under the watch that it has.
	link  *link
	ready chan struct{}
	value any
	err   error
}

// A fetch reads a value. If arm is true it also sets a watch, and says whether it could.
type fetch func(arm bool) (value any, armed bool, err error)

func newCache(announceChange func(path string)) *cache {
	return &cache{announceChange: announceChange, entries: map[watch]*entry{}, armed: map[watch]bool{}}
}

// load returns the entry for w, and starts to fetch it if need be.
func (c *cache) load(l *link, w watch, read fetch) *entry {
	c.mu.Lock()
	defer c.mu.Unlock()
	if e := c.entries[w]; e != nil && e.link == l {
		return e
	}
	e, arm := &entry{link: l, ready: make(chan struct{})}, !c.armed[w]
	c.entries[w], c.armed[w] = e, true
	go func() { // ends with the session at the latest
		defer close(e.ready)
		var armed bool
		e.value, armed, e.err = read(arm)
		switch {
		case arm && !armed:
			c.disarm(w)
		case e.err != nil:
			c.forget(w)
		case arm && c.dropSuccessor(w, e):
			c.announceChange(w.path)
		}
	}()
	return e
}

// dropSuccessor drops an entry that replaced e while e was setting the watch: it may have been read before that was set.
func (c *cache) dropSuccessor(w watch, e *entry) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if current := c.entries[w]; current == e || current == nil {
		return false
	}
	delete(c.entries, w)
	return true
}

func (c *cache) watchFired(event zk.Event) {
	data, children := watch{path: event.Path}, watch{path: event.Path, children: true}
	switch event.Type {
	case zk.EventNodeCreated, zk.EventNodeDataChanged:
		c.disarm(data)
	case zk.EventNodeChildrenChanged:
		c.disarm(children)
	default:
		c.disarm(data, children)
	}
}

// disarm takes watches on one path.
func (c *cache) disarm(watches ...watch) {
	c.mu.Lock()
	for _, w := range watches {
		delete(c.entries, w)
		delete(c.armed, w)
	}
	c.mu.Unlock()
	c.announceChange(watches[0].path)
}

// forget drops values, and leaves their watches as they are.
func (c *cache) forget(watches ...watch) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, w := range watches {
		delete(c.entries, w)
	}
}

func await[T any](ctx context.Context, e *entry) (T, error) {
	var none T
	if err := e.link.wait(ctx, e.ready); err != nil {
		return none, err
	}
	if e.err != nil {
		return none, classify(e.err)
	}
	return e.value.(T), nil
}

// An absence says whether to watch for the creation of a znode that is not there.
type absence bool

const (
	awaitCreation absence = true
	// stayGone suits a znode whose parent is watched: a watch of its own might never fire.
	stayGone absence = false
)

// watchRecords reads records through the cache, all requests in flight together.
func watchRecords[T any](ctx context.Context, l *link, ifAbsent absence, at ...string) ([]node[T], error) {
	if err := l.usable(ctx); err != nil {
		return nil, err
	}
	entries := make([]*entry, len(at))
	for i := range at {
		entries[i] = l.cache.load(l, watch{path: at[i]}, fetchRecord[T](l, at[i], ifAbsent))
	}
	nodes := make([]node[T], len(at))
	for i, e := range entries {
		var err error
		if nodes[i], err = await[node[T]](ctx, e); err != nil {
			return nil, err
		}
	}
	return nodes, nil
}

func watchRecord[T any](ctx context.Context, l *link, at string) (node[T], error) {
	nodes, err := watchRecords[T](ctx, l, awaitCreation, at)
	if err != nil {
		return node[T]{}, err
	}
	return nodes[0], nil
}

func fetchRecord[T any](l *link, at string, ifAbsent absence) fetch {
	return func(arm bool) (any, bool, error) {
		if arm {
			data, stat, _, err := l.conn.GetW(at)
			if !errors.Is(err, zk.ErrNoNode) || ifAbsent == stayGone {
				record, failure := decodeNode[T](l, at, data, stat, err)
				return record, err == nil, failure
			}
			if exists, _, _, err := l.conn.ExistsW(at); err != nil || !exists {
				return node[T]{}, err == nil, err
			}
		}
		data, stat, err := l.conn.Get(at)
		record, err := decodeNode[T](l, at, data, stat, err)
		return record, true, err
	}
}

// watchChildren lists a folder of the fixed layout through the cache, sorted. It creates the folder if need be.
func (l *link) watchChildren(ctx context.Context, folder string) ([]string, error) {
	if err := l.usable(ctx); err != nil {
		return nil, err
	}
	list := func(arm bool) (_ any, armed bool, err error) {
		var names []string
		if arm {
			names, _, _, err = l.conn.ChildrenW(folder)
		} else {
			names, _, err = l.conn.Children(folder)
		}
		slices.Sort(names)
		return names, err == nil, err
	}
	for {
		names, err := await[[]string](ctx, l.cache.load(l, watch{path: folder, children: true}, list))
		if !errors.Is(err, zk.ErrNoNode) {
			return names, err
		}
		if err := l.ensure(ctx, folder); err != nil {
			return nil, err
		}
	}
}

// watchFolder reads every record in a folder of the fixed layout, keyed by unescaped name.
func watchFolder[T any](ctx context.Context, l *link, folder string) (map[string]node[T], error) {
	names, err := l.watchChildren(ctx, folder)
	if err != nil {
		return nil, err
	}
	at := make([]string, len(names))
	for i, name := range names {
		at[i] = folder + "/" + name
	}
	nodes, err := watchRecords[T](ctx, l, stayGone, at...)
	records := make(map[string]node[T], len(nodes))
	for i, n := range nodes {
		if n.exists {
			records[unescape(names[i])] = n
		}
	}
	return records, err
}
