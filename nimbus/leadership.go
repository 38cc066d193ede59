package nimbus

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/nimbus/internal/leader"
	"github.com/galestream/gale/zkstate"
)

// patience is how long a call waits for ZooKeeper, or for an election. Clients wait longer, and so hear the reason.
const patience = 3 * time.Second

var errNoLeader = errors.New("the cluster is not active: no nimbus leads it yet. Try again in a moment")

func (d *daemon) lead(ctx context.Context, state *zkstate.Leader) {
	term := leader.NewTerm(state, d.conf, d.log, termFiles{d})
	d.mu.Lock()
	d.term = term
	close(d.elected)
	d.elected = make(chan struct{})
	d.mu.Unlock()
	d.log.Info("this nimbus now leads")
	d.dist.wake()

	var duties sync.WaitGroup
	duties.Go(func() { d.keepSizing(ctx, term) })
	duties.Go(func() { d.shareRoll(ctx, state) })
	term.Run(ctx)
	duties.Wait()

	d.mu.Lock()
	d.term = nil
	d.mu.Unlock()
	d.log.Info("this nimbus no longer leads")
}

// currentTerm is nil on a standby.
func (d *daemon) currentTerm() *leader.Term {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.term
}

// health says all that keeps nimbus from its work. The scheduler may wait for a silent ZooKeeper until the session times
// out, which ends its term. If it is held up for a task's timeout beyond that, it has hung.
func (d *daemon) health() error {
	term := d.currentTerm()
	if term == nil {
		return d.state.Health()
	}
	limit := config.ZooKeeperSessionTimeout.Get(d.conf) + config.TaskTimeout.Get(d.conf)
	return errors.Join(d.state.Health(), term.Watch.Check("the scheduler", limit))
}

// leading returns the present term, or says why this nimbus cannot change the cluster.
func (d *daemon) leading(ctx context.Context) (*leader.Term, error) {
	timeout := time.After(patience)
	for {
		d.mu.Lock()
		term, elected := d.term, d.elected
		d.mu.Unlock()
		if term != nil {
			return term, nil
		}
		nimbuses, err := d.nimbuses(ctx)
		if err != nil {
			return nil, err
		}
		if len(nimbuses) > 0 && nimbuses[0].Leader && nimbuses[0].Address() != d.self.Address() {
			return nil, fmt.Errorf("this nimbus is not the leader: ask the one at %s", nimbuses[0].Address())
		}
		select {
		case <-elected:
		case <-timeout:
			return nil, errNoLeader
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// termFiles is the [leader.Files] of a daemon.
type termFiles struct{ *daemon }

func (f termFiles) Lacks(distID string) bool { return f.dist.Lacks(distID) }

func (f termFiles) Released() { f.dist.wake() }

func (f termFiles) QuietPeriod(ctx context.Context, distID string) time.Duration {
	return f.quietPeriod(ctx, distID)
}

// campaign stands for election once this nimbus has every topology's files, or has tried for long enough.
func (d *daemon) campaign(ctx context.Context, complete <-chan struct{}) error {
	select {
	case <-complete:
	case <-time.After(headStart):
	case <-ctx.Done():
	}
	return d.state.Campaign(ctx, d.self, d.lead)
}
