package vault

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/manifest"
	"github.com/galestream/gale/internal/network"
)

// idleTimeout is shorter than a supervisor's, so that it is seldom the one to close a connection.
const idleTimeout = time.Minute

// A Remote reaches the state that supervisors keep. Any goroutine may call it.
type Remote struct {
	// self is the supervisor whose disk the caller uses directly, if there is one.
	self      Peer
	peers     Peers
	transport *http.Transport

	mu sync.Mutex
	// silent has the ids of the supervisors that gave no answer when last asked to give or take a file.
	silent map[string]bool
}

// ForReader returns a Remote for a process that holds no state itself, such as nimbus. The caller closes it.
func ForReader(conf config.Config, peers Peers) *Remote { return ForSupervisor(conf, Peer{}, peers) }

// ForSupervisor returns a Remote that does not ask self for what is on self's disk. The caller closes it.
func ForSupervisor(conf config.Config, self Peer, peers Peers) *Remote {
	dial := network.Secure(conf, network.Dial)
	return &Remote{self: self, peers: peers, silent: map[string]bool{}, transport: &http.Transport{
		DialContext:     func(ctx context.Context, _, address string) (net.Conn, error) { return dial(ctx, address) },
		IdleConnTimeout: idleTimeout, MaxIdleConnsPerHost: 4, DisableCompression: true,
	}}
}

// Close drops the idle connections.
func (r *Remote) Close() { r.transport.CloseIdleConnections() }

// Manifest reads the manifest in f, and stores nothing.
func (r *Remote) Manifest(ctx context.Context, state State, f manifest.File) (m *manifest.Manifest, err error) {
	err = r.get(ctx, state, f, nil, func(body io.Reader) error {
		m, err = decodeManifest(f, Checked(body, f))
		return err
	})
	return m, err
}

// Download puts a whole copy of f at path. Progress, unless nil, is told how many more bytes have come.
func (r *Remote) Download(ctx context.Context, state State, f manifest.File, path string, progress func(bytes int64)) error {
	return r.get(ctx, state, f, nil, func(body io.Reader) error {
		if progress != nil {
			body = watched{body, func(bytes int) { progress(int64(bytes)) }}
		}
		return WriteFile(path, Checked(body, f))
	})
}

// Open returns a reader of parts of f, which works until ctx ends. A part cannot be checked against the file's sum, so
// the caller relies on the checksums inside the file.
func (r *Remote) Open(ctx context.Context, state State, f manifest.File) io.ReaderAt {
	return readerAt(func(p []byte, offset int64) (int, error) {
		if offset < 0 {
			return 0, fs.ErrInvalid
		}
		part := p[:max(0, min(int64(len(p)), f.Size-offset))]
		if len(part) > 0 {
			header := http.Header{"Range": {fmt.Sprintf("bytes=%d-%d", offset, offset+int64(len(part))-1)}}
			err := r.get(ctx, state, f, header, func(body io.Reader) error {
				_, err := io.ReadFull(body, part)
				return err
			})
			if err != nil {
				return 0, err
			}
		}
		if len(part) < len(p) {
			return len(part), io.EOF
		}
		return len(part), nil
	})
}

type readerAt func(p []byte, offset int64) (int, error)

func (r readerAt) ReadAt(p []byte, offset int64) (int, error) { return r(p, offset) }

// get offers read each copy of f in turn, until it accepts one.
func (r *Remote) get(ctx context.Context, state State, f manifest.File, header http.Header, read func(io.Reader) error) error {
	if err := errors.Join(state.Check(), CheckName(f.Name)); err != nil {
		return err
	}
	peers, err := r.peers(ctx)
	if err != nil {
		return err
	}
	missing := &MissingError{File: f}
	for _, place := range preferring(sources(r.self, peers, f.Holders), r.wasAnswering) {
		err := r.do(ctx, place, call{method: http.MethodGet, path: state.pathOf(f.Name), header: header}, read)
		if ctx.Err() != nil && err != nil {
			return ctx.Err()
		}
		r.noteAnswer(place, err)
		if err == nil || isOwnDisks(err) {
			return err
		}
		// That a supervisor lacks a file which it never held is not worth saying.
		refused, isRefusal := errors.AsType[*refusal](err)
		if !isRefusal || refused.status != http.StatusNotFound || slices.Contains(f.Holders, place.Holder()) {
			missing.Reasons = append(missing.Reasons, fmt.Sprintf("%s: %v", place.Holder(), err))
		}
	}
	return missing
}

// isOwnDisks reports whether err is the caller's disk's, which no other copy would cure.
func isOwnDisks(err error) bool {
	_, isPath := err.(*fs.PathError) //nolint:errorlint // a wrapped one is a dial's, which could not read a certificate
	_, isLink := errors.AsType[*os.LinkError](err)
	return isPath || isLink
}

func (r *Remote) wasAnswering(place Place) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return !r.silent[place.ID]
}

// noteAnswer keeps a frozen supervisor from costing its timeout again for each of a state's files.
func (r *Remote) noteAnswer(place Place, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	_, isNetworks := errors.AsType[*net.OpError](err)
	if isNetworks || errors.Is(err, errSilent) {
		r.silent[place.ID] = true
	} else {
		delete(r.silent, place.ID)
	}
}

// Upload stores a file that comes from outside the cluster, such as from an export: in the shared store if there is
// one, and otherwise on two hosts, or on the only one. It returns f with its new holders.
func (r *Remote) Upload(ctx context.Context, state State, f manifest.File, content io.ReaderAt) (manifest.File, error) {
	if err := errors.Join(state.Check(), CheckName(f.Name)); err != nil {
		return manifest.File{}, err
	}
	peers, err := r.peers(ctx)
	if err != nil {
		return manifest.File{}, err
	}
	places := gateways(r.self, peers)
	if len(places) == 0 {
		for _, peer := range Ranked(Staying(peers), state.Name) {
			places = append(places, Place{Peer: peer})
		}
	}
	first, err := r.Put(ctx, places, state, f, content)
	if err != nil {
		return manifest.File{}, err
	}
	f.Holders = []string{first.Holder()}
	partners := Partners(first.Peer, peers, state)
	if first.IsShared || len(partners) == 0 {
		return f, nil
	}
	second, err := r.Put(ctx, partners, state, f, content)
	if err != nil {
		return manifest.File{}, err
	}
	f.Holders = append(f.Holders, second.Holder())
	return f, nil
}
