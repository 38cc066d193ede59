package nimbus

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"
	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/thriftapi"
	"github.com/galestream/gale/zkstate"
)

const (
	// headStart is how long a nimbus that starts without all the files leaves the lead to others.
	headStart      = 2 * time.Second
	parallelCopies = 4
	// peerTimeout is how long a peer has to send one chunk.
	peerTimeout = 10 * time.Second
	// standbyPatience is how long a submit waits for a second copy that no setting demands. A frozen standby delays it that long.
	standbyPatience = 5 * time.Second
)

// replicate waits until enough nimbus daemons hold a folder, which the caller has written and still holds. When the
// time is up it lets the caller go on, as Storm does.
//
// Unless conf sets a number, a running standby gets a short time for a second copy: otherwise the files would be lost
// with a leader that dies just after a submit.
func (d *daemon) replicate(ctx context.Context, s *shelf, dist zkstate.Dist, conf config.Config) error {
	wanted, isSet := config.MinReplicas.Lookup(conf)
	limit := time.Duration(config.ReplicationWait.Get(conf)) * time.Second
	if !isSet {
		wanted, limit = 2, standbyPatience
	}
	if wanted == 1 {
		return nil
	}
	var timeUp <-chan time.Time
	if limit > 0 {
		timeUp = time.After(limit)
	}
	announce := sync.OnceFunc(func() { d.log.Info("waiting for copies of "+s.holds, "folder", dist.ID, "wanted", wanted) })
	for {
		changed := d.state.RecordsChanged()
		replicas, err := s.replicas(d.state, ctx, d.self)
		if err != nil {
			return fmt.Errorf("waiting for copies of %s: %w", s.holds, err)
		}
		nimbuses, err := d.state.Nimbuses(ctx)
		if err != nil {
			return fmt.Errorf("waiting for copies of %s: %w", s.holds, err)
		}
		// A standby that has just started may be listed before it has said what it holds, or the other way round.
		hasStandby := len(nimbuses) > 1 || len(replicas.Peers) > 0
		count := replicas.Count(dist.ID)
		if count >= wanted || !isSet && !hasStandby {
			return nil
		}
		announce()
		select {
		case <-changed:
		case <-timeUp:
			d.log.Warn("going on with fewer copies than wanted: see "+config.MinReplicas.Name, "folder", dist.ID, "copies", count, "wanted", wanted)
			return nil
		case <-ctx.Done():
			return fmt.Errorf("waiting for copies of %s: %w", s.holds, ctx.Err())
		}
	}
}

// damaged is the status of a topology whose files are lost.
const damaged = "damaged: no running nimbus holds its files, so its workers cannot move; " +
	"start a nimbus that holds them, or use `storm jar --replace`"

// isDamaged reports whether the files that t runs from are lost.
func (d *daemon) isDamaged(t zkstate.TopologyState, replicas *zkstate.Replicas) bool {
	id := t.DistID()
	return len(replicas.Sources(id)) == 0 && d.dist.Lacks(id)
}

// keepCopies calls step, which fetches the folders that a shelf lacks and removes those that nothing needs, whenever the
// cluster changes. It calls complete after each step that succeeds, and returns when ctx ends.
func (d *daemon) keepCopies(ctx context.Context, s *shelf, step func(context.Context) error, complete func()) {
	interval := config.CodeSyncInterval.Get(d.conf)
	retries := backoff.NewExponentialBackOff()
	complain := rate.Sometimes{Interval: time.Minute}
	for ctx.Err() == nil {
		changed, pause := d.state.RecordsChanged(), interval
		if err := step(ctx); err == nil {
			retries.Reset()
			complete()
		} else {
			pause = min(interval, retries.NextBackOff())
			if ctx.Err() == nil && !errors.Is(err, zkstate.ErrUnavailable) {
				complain.Do(func() {
					d.log.Warn("this nimbus lacks "+s.holds+", or cannot tidy them; will keep trying", "error", err)
				})
			}
		}
		select {
		case <-changed:
		case <-s.stale:
		case <-time.After(pause):
		case <-ctx.Done():
		}
	}
}

// syncCopies is the step of [daemon.keepCopies] for the topologies' files.
func (d *daemon) syncCopies(ctx context.Context) error {
	present, err := d.dist.Settled()
	if err != nil {
		return err
	}
	replicas, err := d.replicas(ctx)
	if err != nil {
		return err
	}
	// Offers come first, as a submitter waits for them.
	wanted := slices.Concat(replicas.Offered(), replicas.Needed())
	isWanted := map[string]bool{}
	for _, dist := range wanted {
		isWanted[dist.ID] = true
	}
	var failures []error
	for _, id := range present {
		mayBeNeeded := slices.ContainsFunc(replicas.Cluster.Unreadable, func(topology string) bool { return strings.HasPrefix(id, topology) })
		if !isWanted[id] && !mayBeNeeded {
			failures = append(failures, d.dist.Remove(id))
		}
	}
	return errors.Join(append(failures, d.obtainAll(ctx, d.dist, wanted, replicas))...)
}

// obtainAll is [daemon.obtain] for several folders, which it begins in order.
func (d *daemon) obtainAll(ctx context.Context, s *shelf, wanted []zkstate.Dist, replicas *zkstate.Replicas) error {
	failures := make([]error, len(wanted))
	var copying errgroup.Group
	copying.SetLimit(parallelCopies)
	for i, dist := range wanted {
		copying.Go(func() error {
			failures[i] = d.obtain(ctx, s, dist, replicas.Sources(dist.ID))
			return nil
		})
	}
	_ = copying.Wait()
	return errors.Join(failures...)
}

// obtain checks a folder, and copies each file that it lacks from the first of sources that delivers.
func (d *daemon) obtain(ctx context.Context, s *shelf, dist zkstate.Dist, sources []string) error {
	_, err, _ := s.copying.Do(dist.ID, func() (any, error) { return nil, d.mend(ctx, s, dist, sources) })
	return err
}

func (d *daemon) mend(ctx context.Context, s *shelf, dist zkstate.Dist, sources []string) error {
	missing, err := s.Check(dist)
	if err != nil || len(missing) == 0 {
		return err
	}
	conf := config.Merge(d.conf, config.Config{config.ClientTimeout.Name: peerTimeout.Milliseconds()})
	failures := []error{fmt.Errorf("no other nimbus could give it %s", dist.ID)}
	for _, source := range sources {
		for len(missing) > 0 {
			name := missing[0]
			err := s.Receive(dist, name, func(w io.Writer) error {
				return thriftapi.DownloadFrom(ctx, conf, source, s.keyPrefix+thriftapi.BlobKey(dist.ID, name), w)
			})
			if err != nil {
				failures = append(failures, fmt.Errorf("%s from %s: %w", name, source, err))
				break
			}
			missing = missing[1:]
		}
		if len(missing) == 0 {
			d.log.Info("copied "+s.holds, "folder", dist.ID, "from", source)
			return nil
		}
	}
	return errors.Join(failures...)
}
