package keeper

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/galestream/gale/internal/manifest"
	"github.com/galestream/gale/internal/vault"
)

// scrubInterval is how often a file that seems unchanged is read again, to find what the disk has spoiled.
const scrubInterval = 24 * time.Hour

// A repairer looks after this supervisor's copies of the files that checkpoints name. It replaces a damaged one, copies
// one that has no other, and deletes one that is surplus. So a state is mended for as long as anybody has its files,
// whether or not its topology runs.
type repairer struct {
	*Keeper
	manifests manifests
	// wasWhole and isWhole have the files, by path, that were known to be whole in the last pass and in this one.
	wasWhole, isWhole map[string]scrub
}

// A scrub is a reading of a file that found it whole.
type scrub struct {
	file fs.FileInfo
	at   time.Time
}

func (r *repairer) pass(ctx context.Context) error {
	r.manifests.beginPass()
	r.wasWhole, r.isWhole = r.isWhole, map[string]scrub{}
	all, err := r.own.listAll(ctx)
	problems := []error{err}
	for state, files := range all {
		if len(files) > 0 {
			problems = append(problems, about(state, r.repair(ctx, state, files)))
		}
	}
	return errors.Join(problems...)
}

func (r *repairer) repair(ctx context.Context, state vault.State, files []vault.Held) error {
	record, err := r.Cluster.ReadState(ctx, state.Name)
	if err != nil || record.ID != state.ID {
		return err
	}
	needs, unread := r.needsOf(ctx, state, record, &r.manifests)
	spread, err := r.planSpreading(ctx, state)
	if err != nil {
		return err
	}
	var first error
	for _, file := range files {
		f, isNeeded := needs.files[file.Name]
		if !isNeeded {
			continue
		}
		err := r.makeWhole(ctx, state, f)
		if err == nil {
			err = spread(f)
		}
		if !errors.Is(err, errSwept) {
			first = cmp.Or(first, err)
		}
	}
	return errors.Join(unread, first)
}

// errSwept says that a file has gone since it was listed.
var errSwept = errors.New("the file has been swept")

func (r *repairer) open(state vault.State, f manifest.File) (*os.File, error) {
	file, err := os.Open(r.own.path(state, f.Name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, errSwept
	}
	return file, err
}

// makeWhole replaces the local copy if it is damaged. If there is no better one, the damaged one stays.
func (r *repairer) makeWhole(ctx context.Context, state vault.State, f manifest.File) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	path := r.own.path(state, f.Name)
	info, err := os.Stat(path)
	if err != nil {
		return errSwept
	}
	last, isKnown := r.wasWhole[path]
	isUnchanged := isKnown && info.Size() == f.Size && info.ModTime().Equal(last.file.ModTime())
	if isUnchanged && time.Since(last.at) < scrubInterval {
		r.isWhole[path] = last
		return nil
	}
	damage := vault.Verify(path, f)
	if errors.Is(damage, fs.ErrNotExist) {
		return errSwept
	}
	if damage == nil {
		r.isWhole[path] = scrub{info, time.Now()}
		return nil
	}
	if err := r.remote.Download(ctx, state, f, path, nil); err != nil {
		return fmt.Errorf("%s: %w, and cannot be replaced: %w", path, damage, err)
	}
	r.Log.Warn("replaced a damaged file of state", "file", path, "damage", damage)
	return nil
}

// planSpreading finds out where else the state's files are, and returns what to do with each whole local copy.
func (r *repairer) planSpreading(ctx context.Context, state vault.State) (func(manifest.File) error, error) {
	peers, err := r.Cluster.StatePeers(ctx)
	if err != nil {
		return nil, err
	}
	if r.shared == nil {
		c := r.takeCensus(ctx, state, peers)
		return func(f manifest.File) error { return r.spreadToPeers(ctx, c, f) }, nil
	}
	stored, err := r.shared.list(ctx, state)
	if err != nil {
		return nil, err
	}
	sizes := sizesOf(stored)
	// While the URL is being introduced, a supervisor without it counts on the copies that are on the others' disks.
	isCache := !slices.ContainsFunc(peers, func(p vault.Peer) bool { return p.Shared != r.Self.Shared })
	return func(f manifest.File) error {
		size, isStored := sizes[f.Name]
		if !isStored || size != f.Size {
			return r.upload(ctx, state, f)
		}
		if isCache && !r.IsRunHere(state.Name) {
			return r.uncache(ctx, state, f)
		}
		return nil
	}, nil
}

func (r *repairer) spreadToPeers(ctx context.Context, c census, f manifest.File) error {
	takers := c.takers(f)
	if len(takers) == 0 {
		return r.trim(ctx, c, f)
	}
	file, err := r.open(c.state, f)
	if err != nil {
		return err
	}
	defer file.Close()
	place, err := r.remote.Put(ctx, takers, c.state, f, file)
	if err != nil {
		return err
	}
	r.Log.Info("gave a file of state a second copy", "topology", c.state.Name, "file", f.Name, "host", place.Host)
	return nil
}

// trim deletes a surplus copy, once two others have been read and found whole.
func (r *repairer) trim(ctx context.Context, c census, f manifest.File) error {
	seniors := c.seniors(f)
	if len(seniors) == 0 || r.IsRunHere(c.state.Name) {
		return nil
	}
	for _, peer := range seniors {
		if err := r.remote.Verify(ctx, vault.Place{Peer: peer}, c.state, f); err != nil {
			return fmt.Errorf("checking %s on %s: %w", f.Name, peer.Host, err)
		}
	}
	return r.removeUnlessUsed(ctx, c.state, f)
}

func (r *repairer) upload(ctx context.Context, state vault.State, f manifest.File) error {
	file, err := r.open(state, f)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := r.shared.put(ctx, state, f, file); err != nil {
		return err
	}
	r.Log.Info("copied a file of state to the shared store", "topology", state.Name, "file", f.Name)
	return nil
}

// uncache deletes the local copy, once that in the shared store has been read and found whole.
func (r *repairer) uncache(ctx context.Context, state vault.State, f manifest.File) error {
	stored, err := sumOf(ctx, r.shared, state, f.Name)
	if err != nil {
		return err
	}
	if !isSame(stored, f) {
		return r.upload(ctx, state, f)
	}
	return r.removeUnlessUsed(ctx, state, f)
}

// removeUnlessUsed asks at the last moment, since a worker may have been assigned while other copies were read.
func (r *repairer) removeUnlessUsed(ctx context.Context, state vault.State, f manifest.File) error {
	if r.IsRunHere(state.Name) {
		return nil
	}
	return r.own.remove(ctx, state, f.Name)
}
