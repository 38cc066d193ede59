package vault

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/launch"
	"github.com/galestream/gale/internal/manifest"
)

// A Client is a worker's way to one state's files. It uses its supervisor's folder directly, so it works while that
// supervisor is down. Any goroutine may call it.
type Client struct {
	remote *Remote
	state  State
	dir    string

	// partner is the place that took the latest copy. It is asked first, so a peer that fails is not asked again.
	partner atomic.Pointer[Place]
	isAlone atomic.Bool
	fetched atomic.Int64
}

// ForWorker creates the state's folder if need be. The caller closes the client.
func ForWorker(spec launch.Worker, state State, peers Peers) (*Client, error) {
	if spec.StateDir == "" {
		return nil, errors.New("this worker's supervisor is too old to keep state: upgrade it")
	}
	if err := state.Check(); err != nil {
		return nil, err
	}
	dir := state.DirIn(spec.StateDir)
	if err := MakeDir(dir); err != nil {
		return nil, fmt.Errorf("making the state's folder: %w", err)
	}
	self := Peer{ID: spec.SupervisorID, Host: config.LocalHostname.Get(spec.Node), Shared: spec.SharedState}
	return &Client{remote: ForSupervisor(spec.Node, self, peers), state: state, dir: dir}, nil
}

// Close drops the idle connections.
func (c *Client) Close() { c.remote.Close() }

// Dir is the state's folder on this machine. It is made again if the disk was wiped.
func (c *Client) Dir() string {
	_ = MakeDir(c.dir) // failing that, using the folder says why
	return c.dir
}

// IsAlone reports whether the latest file was kept on this host only, since no other had a live supervisor.
func (c *Client) IsAlone() bool { return c.isAlone.Load() }

// Fetched counts the bytes that have been downloaded. It grows during a download, so it shows progress.
func (c *Client) Fetched() int64 { return c.fetched.Load() }

// Keep syncs and sums a complete file, and copies it to another host or to the shared store. It fails if there are
// other hosts and none takes the copy.
func (c *Client) Keep(ctx context.Context, name string) (manifest.File, error) {
	file, f, err := openSummed(c.dir, name)
	if err != nil {
		return manifest.File{}, err
	}
	defer file.Close()
	var syncing errgroup.Group
	syncing.Go(func() error { return Sync(file.Name()) })
	f.Holders, err = c.copy(ctx, f, file)
	if err := errors.Join(err, syncing.Wait()); err != nil {
		return manifest.File{}, err
	}
	return f, nil
}

// copy returns all the holders.
func (c *Client) copy(ctx context.Context, f manifest.File, content io.ReaderAt) ([]string, error) {
	peers, err := c.remote.peers(ctx)
	if err != nil {
		return nil, fmt.Errorf("looking for a supervisor to take a copy: %w", err)
	}
	self := c.remote.self
	places := Partners(self, peers, c.state)
	if self.Shared != "" {
		places = slices.DeleteFunc(gateways(self, peers), func(p Place) bool { return p.Shared != self.Shared })
	} else if len(places) == 0 {
		c.isAlone.Store(true)
		return []string{self.Host}, nil
	}
	if partner := c.partner.Load(); partner != nil {
		places = preferring(places, func(p Place) bool { return p.ID == partner.ID })
	}
	place, err := c.remote.Put(ctx, places, c.state, f, content)
	if err != nil {
		return nil, err
	}
	c.partner.Store(&place)
	c.isAlone.Store(place.Holder() == self.Host)
	return slices.Compact([]string{self.Host, place.Holder()}), nil
}

// Fetch makes f present in [Client.Dir]. If no whole copy can be had, it returns a [MissingError].
func (c *Client) Fetch(ctx context.Context, f manifest.File) error {
	if CheckName(f.Name) == nil && hasSize(filepath.Join(c.dir, f.Name), f.Size) {
		return nil
	}
	return c.Refetch(ctx, f)
}

// Refetch replaces a damaged local copy with a whole one. Whoever has the file open must open it again.
func (c *Client) Refetch(ctx context.Context, f manifest.File) error {
	if err := CheckName(f.Name); err != nil {
		return err
	}
	path := filepath.Join(c.dir, f.Name)
	damage := Verify(path, f)
	if damage == nil { // the supervisor, or another worker, has mended it
		return nil
	}
	err := c.remote.Download(ctx, c.state, f, path, func(bytes int64) { c.fetched.Add(bytes) })
	if missing, isMissing := errors.AsType[*MissingError](err); isMissing {
		missing.Reasons = append(missing.Reasons, fmt.Sprintf("%s: %v", c.remote.self.Host, damage))
	}
	return err
}
