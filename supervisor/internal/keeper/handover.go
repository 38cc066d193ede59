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

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/manifest"
	"github.com/galestream/gale/internal/vault"
	"github.com/galestream/gale/zkstate"
)

// handoverInterval is the longest that a supervisor takes to notice that it is out of service. A look costs no request.
const handoverInterval = 250 * time.Millisecond

// A leaver makes sure, while its supervisor is drained or unhealthy, that no file of state depends on this disk. It
// goes by the files and not by the topologies, so killed ones, savepoints and what ZooKeeper has forgotten are included.
type leaver struct {
	*Keeper
	manifests manifests
	// reported is what nimbus was last told, and next is when to look at the files again.
	reported zkstate.Handover
	next     time.Time
	// wasSafe and isSafe have the copies that were known to be whole in the last pass and in this one.
	wasSafe, isSafe map[copyAt]bool
}

// A copyAt is a file on a supervisor or, without one, in the shared store.
type copyAt struct {
	supervisorID string
	state        vault.State
	file         string
}

func (l *leaver) pass(ctx context.Context) error {
	drains, err := l.Cluster.Drains(ctx)
	if err != nil {
		return errNotDue // the outage is logged elsewhere
	}
	since, isDrained := drains[l.Self.Host]
	hadWorkers := l.HasWorkers()
	if !since.Equal(l.reported.Drain) || hadWorkers && l.reported.Done {
		l.report(zkstate.Handover{Drain: since})
		l.next, l.isSafe = time.Time{}, nil
	}
	if !isDrained && !l.IsUnhealthy() || isDrained && hadWorkers || time.Now().Before(l.next) {
		return errNotDue
	}
	err = l.handOverAll(ctx)
	// Others may lose their copies, so it goes on checking. A failure is often a race with a commit, and is tried sooner.
	rest := config.StateRepairInterval.Get(l.Config)
	progress := zkstate.Handover{Drain: since, Done: err == nil}
	if err != nil {
		rest, progress.Problem = min(rest, time.Second), zkstate.Abridge(err.Error(), zkstate.MaxProblemBytes)
	}
	l.next = time.Now().Add(rest)
	if isDrained {
		l.report(progress)
	}
	return err
}

func (l *leaver) report(progress zkstate.Handover) {
	l.reported = progress
	l.ReportHandover(progress)
}

func (l *leaver) handOverAll(ctx context.Context) error {
	l.manifests.beginPass()
	l.wasSafe, l.isSafe = l.isSafe, map[copyAt]bool{}
	if err := l.Cluster.Sync(ctx); err != nil {
		return err
	}
	peers, err := l.Cluster.StatePeers(ctx)
	if err != nil {
		return err
	}
	heirs := slices.DeleteFunc(peers, func(p vault.Peer) bool { return p.IsLeaving || p.ID == l.Self.ID })
	all, first := l.own.listAll(ctx)
	for state, files := range all {
		if len(files) > 0 && !l.IsRunHere(state.Name) {
			first = cmp.Or(first, about(state, l.handOver(ctx, state, files, heirs)))
		}
	}
	return first
}

// handOver copies all that a sweep would keep. That includes files which no manifest names yet: a commit may be on its way.
func (l *leaver) handOver(ctx context.Context, state vault.State, files []vault.Held, heirs []vault.Peer) error {
	record, err := l.Cluster.ReadState(ctx, state.Name)
	if err != nil || record.IsDropped(state.ID) {
		return err
	}
	var needed needs
	if record.ID == state.ID {
		// What a manifest that cannot be read might name is no garbage, so it is copied too.
		needed, _ = l.needsOf(ctx, state, record, &l.manifests)
		files = slices.DeleteFunc(files, func(file vault.Held) bool { return needed.isGarbage(file.Name) })
	}
	if len(files) == 0 {
		return nil
	}
	secure, err := l.planSecuring(ctx, state, heirs)
	if err != nil {
		return err
	}
	var first error
	for _, file := range files {
		f, isNamed := needed.files[file.Name]
		if !isNamed {
			f = manifest.File{Name: file.Name}
		}
		if err := secure(f); !errors.Is(err, fs.ErrNotExist) || l.stillHas(state, f) {
			first = cmp.Or(first, err)
		}
	}
	return first
}

// stillHas is false for a file that has been swept, or trimmed as a surplus, since it was listed.
func (l *leaver) stillHas(state vault.State, f manifest.File) bool {
	_, err := os.Stat(l.own.path(state, f.Name))
	return !errors.Is(err, fs.ErrNotExist)
}

// planSecuring returns what makes one file safe. A file that no manifest names is given to that without its sum.
func (l *leaver) planSecuring(ctx context.Context, state vault.State, heirs []vault.Peer) (func(manifest.File) error, error) {
	if l.shared != nil {
		stored, err := l.shared.list(ctx, state)
		sizes := sizesOf(stored)
		return func(f manifest.File) error { return l.secureInStore(ctx, state, f, sizes) }, err
	}
	if len(heirs) == 0 {
		return nil, errors.New("no other supervisor that keeps state is in service")
	}
	c := l.takeCensus(ctx, state, heirs)
	return func(f manifest.File) error { return l.secureOnPeers(ctx, c, f) }, nil
}

func (l *leaver) secureInStore(ctx context.Context, state vault.State, f manifest.File, sizes map[string]int64) error {
	at := copyAt{state: state, file: f.Name}
	_, isStored := sizes[f.Name]
	isWhole := isStored && (f.SHA256 == "" || l.wasSafe[at])
	if isStored && !isWhole {
		stored, err := sumOf(ctx, l.shared, state, f.Name)
		isWhole = err == nil && isSame(stored, f)
	}
	if !isWhole {
		err := l.send(ctx, state, f, func(f manifest.File, content *os.File) error { return l.shared.put(ctx, state, f, content) })
		if err != nil {
			return err
		}
	}
	l.isSafe[at] = true
	return nil
}

// secureOnPeers sees to whole copies on two hosts that are in service, or on the only one.
func (l *leaver) secureOnPeers(ctx context.Context, c census, f manifest.File) error {
	var places []vault.Place
	for _, peer := range vault.Ranked(c.peers, c.state.Name) {
		places = append(places, vault.Place{Peer: peer})
	}
	first, err := l.findOrPut(ctx, c, f, places)
	if err != nil {
		return err
	}
	partners := vault.Partners(first.Peer, c.peers, c.state)
	if len(partners) > 0 {
		_, err = l.findOrPut(ctx, c, f, partners)
	}
	return err
}

// findOrPut returns one of the places, which has a whole copy of f.
func (l *leaver) findOrPut(ctx context.Context, c census, f manifest.File, places []vault.Place) (holder vault.Place, err error) {
	at := func(place vault.Place) copyAt { return copyAt{place.ID, c.state, f.Name} }
	i := slices.IndexFunc(places, func(place vault.Place) bool {
		_, isThere := c.sizes[place.ID][f.Name]
		// Without a sum nothing shows which of two copies is the better, so the other's is left alone.
		return isThere && (f.SHA256 == "" || l.wasSafe[at(place)] || l.remote.Verify(ctx, place, c.state, f) == nil)
	})
	if i >= 0 {
		holder = places[i]
	} else {
		err = l.send(ctx, c.state, f, func(f manifest.File, content *os.File) (err error) {
			holder, err = l.remote.Put(ctx, places, c.state, f, content)
			return err
		})
	}
	if err == nil {
		l.isSafe[at(holder)] = true
	}
	return holder, err
}

// send calls put with the local copy of f, and with its sum if f has none.
func (l *leaver) send(ctx context.Context, state vault.State, f manifest.File, put func(manifest.File, *os.File) error) (err error) {
	if f.SHA256 == "" {
		if f, err = sumOf(ctx, l.own, state, f.Name); err != nil {
			return err
		}
	}
	content, err := os.Open(l.own.path(state, f.Name))
	if err != nil {
		return err
	}
	defer content.Close()
	if err := put(f, content); err != nil {
		return fmt.Errorf("handing over %s: %w", f.Name, err)
	}
	return nil
}
