package zkstate

import (
	"context"
	"errors"
	"fmt"
	"net"
	"path"
	"slices"

	"github.com/go-zookeeper/zk"
	"golang.org/x/sync/errgroup"
)

const (
	// maxRequestBytes stays under the server's jute.maxbuffer. Above that it drops the connection and says nothing.
	maxRequestBytes = 1_000_000
	// opOverheadBytes is more than an operation's header, lengths and ACL take.
	opOverheadBytes = 128
	// parallelReads is how many requests one caller keeps in flight. A busy server answers reads only between its
	// disk syncs, so their number decides how long thousands of reads take. It accepts 1,000 from all clients together.
	parallelReads = 512
	anyVersion    = -1
)

// A link is one unbroken connection of a session. Once it breaks, every call on it fails with ErrUnavailable.
type link struct {
	*session
	socket *socket
	alive  context.Context
	paths  paths
}

// hangUp closes the link's own connection. The library may already have made the next one, which must be left alone:
// if each broken link closed its successor, the session would never have a usable connection again.
func (l *link) hangUp() { _ = l.socket.Close() }

// call makes a request of the library, which knows no context. An abandoned request ends with the session at the latest.
func call[T any](ctx context.Context, l *link, request func() (T, error)) (T, error) {
	var none, result T
	var err error
	if err := l.usable(ctx); err != nil {
		return none, err
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		result, err = request()
	}()
	if err := l.wait(ctx, done); err != nil {
		return none, err
	}
	return result, classify(err)
}

func (l *link) wait(ctx context.Context, done <-chan struct{}) error {
	select {
	case <-done:
		return nil
	case <-ctx.Done():
	case <-l.alive.Done():
	}
	return l.usable(ctx)
}

func (l *link) usable(ctx context.Context) error {
	if l.alive.Err() != nil {
		return ErrUnavailable
	}
	return ctx.Err()
}

// classify folds the library's many ways of losing a connection into ErrUnavailable.
func classify(err error) error {
	lost := []error{zk.ErrConnectionClosed, zk.ErrNoServer, zk.ErrClosing, zk.ErrSessionExpired, zk.ErrSessionMoved}
	if _, isNet := errors.AsType[net.Error](err); isNet || slices.Contains(lost, err) {
		return fmt.Errorf("%w (%w)", ErrUnavailable, err)
	}
	return err
}

// sync returns once this link's server has caught up with the ensemble.
func (l *link) sync(ctx context.Context) error {
	_, err := call(ctx, l, func() (string, error) { return l.conn.Sync("/") })
	return err
}

// children lists a znode without a watch. An absent znode has none.
func (l *link) children(ctx context.Context, parent string) ([]string, error) {
	names, err := call(ctx, l, func() ([]string, error) {
		names, _, err := l.conn.Children(parent)
		return names, err
	})
	return names, ignore(err, zk.ErrNoNode)
}

// readOnce reads a record without a watch.
func readOnce[T any](ctx context.Context, l *link, at string) (node[T], error) {
	return call(ctx, l, func() (node[T], error) {
		data, stat, err := l.conn.Get(at)
		return decodeNode[T](l, at, data, stat, err)
	})
}

// An op is one operation of a Multi.
type op struct {
	request any
	path    string
	bytes   int
}

func newOp(request any, at string, data []byte) op {
	return op{request, at, len(at) + len(data) + opOverheadBytes}
}

func createOp(at string, data []byte, flags int32) op {
	// The library sends nil as Java's null, which zkCli.sh cannot show.
	data = append([]byte{}, data...)
	return newOp(&zk.CreateRequest{Path: at, Data: data, Flags: flags}, at, data)
}

func setOp(at string, data []byte) op { return setVersionOp(at, data, anyVersion) }

// setVersionOp fails with [zk.ErrBadVersion] if the znode has been written since it had that version.
func setVersionOp(at string, data []byte, version int32) op {
	return newOp(&zk.SetDataRequest{Path: at, Data: data, Version: version}, at, data)
}

func deleteOp(at string) op {
	return newOp(&zk.DeleteRequest{Path: at, Version: anyVersion}, at, nil)
}

func checkOp(at string, version int32) op {
	return newOp(&zk.CheckVersionRequest{Path: at, Version: version}, at, nil)
}

// multi applies all of ops or none.
func (l *link) multi(ctx context.Context, ops ...op) ([]zk.MultiResponse, error) {
	requests, size := make([]any, len(ops)), 0
	for i, o := range ops {
		requests[i] = o.request
		if create, creates := o.request.(*zk.CreateRequest); creates {
			requests[i] = &zk.CreateRequest{Path: create.Path, Data: create.Data, Flags: create.Flags, Acl: l.client.acl}
		}
		size += o.bytes
	}
	if size > maxRequestBytes {
		return nil, fmt.Errorf("a write of %d bytes is %w, which takes %d", size, ErrTooLarge, maxRequestBytes)
	}
	results, err := call(ctx, l, func() ([]zk.MultiResponse, error) { return l.conn.Multi(requests...) })
	for _, o := range ops {
		// The next read must see this write, whether or not its watch has fired yet.
		switch o.request.(type) {
		case *zk.SetDataRequest:
			l.cache.forget(watch{path: o.path})
		case *zk.CreateRequest, *zk.DeleteRequest:
			l.cache.forget(watch{path: o.path}, watch{path: o.path, children: true}, watch{path: path.Dir(o.path), children: true})
		}
	}
	return results, err
}

// errGuard means that the check which guards a write has failed.
var errGuard = errors.New("the guard of a write has failed")

// guarded applies ops only if the check in guard holds. The results are those of ops.
func (l *link) guarded(ctx context.Context, guard op, ops ...op) ([]zk.MultiResponse, error) {
	results, err := l.multi(ctx, append([]op{guard}, ops...)...)
	if len(results) == 0 {
		return nil, err
	}
	if failure := results[0].Error; errors.Is(failure, zk.ErrBadVersion) || errors.Is(failure, zk.ErrNoNode) {
		return nil, errGuard
	}
	return results[1:], err
}

// splitBySize cuts ops into runs that each fit in one request, beside a guard.
func splitBySize(guard op, ops []op) [][]op {
	var runs [][]op
	room := 0
	for _, o := range ops {
		if o.bytes > room {
			runs, room = append(runs, nil), maxRequestBytes-guard.bytes
		}
		runs[len(runs)-1] = append(runs[len(runs)-1], o)
		room -= o.bytes
	}
	return runs
}

// ensure creates a znode of the fixed layout, and its parents. It must never be given a topology's.
func (l *link) ensure(ctx context.Context, at string) error {
	_, err := l.multi(ctx, createOp(at, nil, zk.FlagPersistent))
	if errors.Is(err, zk.ErrNoNode) {
		if err := l.ensure(ctx, path.Dir(at)); err != nil {
			return err
		}
		_, err = l.multi(ctx, createOp(at, nil, zk.FlagPersistent))
	}
	return ignore(err, zk.ErrNodeExists)
}

// inParallel calls read with each index below n, and returns the results in order.
func inParallel[T any](n int, read func(int) (T, error)) ([]T, error) {
	results := make([]T, n)
	var group errgroup.Group
	group.SetLimit(parallelReads)
	for i := range n {
		group.Go(func() (err error) {
			results[i], err = read(i)
			return err
		})
	}
	return results, group.Wait()
}

func ignore(err, harmless error) error {
	if errors.Is(err, harmless) {
		return nil
	}
	return err
}
