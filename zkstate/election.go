package zkstate

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/go-zookeeper/zk"
	"golang.org/x/sync/errgroup"
)

// Nimbuses returns the running nimbus daemons: the leader, if there is one, and then the others by address.
func (c *Client) Nimbuses(ctx context.Context) ([]Nimbus, error) {
	l, err := c.awaitLink(ctx)
	if err != nil {
		return nil, err
	}
	registered, err := watchFolder[Nimbus](ctx, l, l.paths.of(nimbusesDir))
	if err != nil {
		return nil, err
	}
	queue, err := l.queue(ctx)
	if err != nil {
		return nil, err
	}
	nimbuses := sortedRecords(registered)
	if len(queue) == 0 {
		return nimbuses, nil
	}
	leader := queue[0].Nimbus
	leader.Leader = true
	standbys := slices.DeleteFunc(nimbuses, func(n Nimbus) bool { return n.Address() == leader.Address() })
	return append([]Nimbus{leader}, standbys...), nil
}

// Campaign registers self and stands for election until ctx ends. It calls lead for each term that self wins, with a
// context that ends with the term: at the latest when the connection breaks, since a cut-off leader cannot know whether
// it still leads. Self keeps its place until [Client.Close], but when its turn comes it lets a nimbus go first that holds
// more of the topologies' files.
func (c *Client) Campaign(ctx context.Context, self Nimbus, lead func(context.Context, *Leader)) error {
	self.Version = recordVersion
	data, err := encode(self)
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		return register(ctx, c, c.paths.of(nimbusesDir, self.Address()), func() Nimbus { return self }, self.is)
	})
	group.Go(func() error {
		holder := func() Holder { return Holder{self, *c.holdings.Load(), c.blobHoldings.Load()} }
		return register(ctx, c, c.paths.of(replicasDir, self.Address()), holder, func(h Holder) bool { return self.is(h.Nimbus) })
	})
	group.Go(func() error {
		c.keepACLsAligned(ctx)
		return nil
	})
	candidate := candidate{self: self, data: data}
	// aligned is the last session that has set every ACL. A new one may be with a ZooKeeper that was restored.
	var aligned *session
	c.follow(ctx, func(l *link) error {
		if aligned != l.session {
			if err := l.alignACLs(ctx); err != nil {
				return err
			}
			aligned = l.session
		}
		for {
			seat, err := candidate.stand(ctx, l)
			if err != nil || seat == "" {
				return err
			}
			if err := l.serveTerm(ctx, seat, lead); err != nil {
				return err
			}
		}
	})
	return group.Wait()
}

// is reports whether n and other describe the same run of a daemon.
func (n Nimbus) is(other Nimbus) bool {
	return n.Address() == other.Address() && n.Started.Equal(other.Started)
}

// A place is an ephemeral sequential znode under leader-lock. The first one leads.
type place struct {
	Nimbus
	path    string
	session int64
}

func (l *link) queue(ctx context.Context) ([]place, error) {
	nodes, err := watchFolder[Nimbus](ctx, l, l.paths.of(leaderLockDir))
	var queue []place
	bySequence := func(a, b string) int { return cmp.Compare(sequenceOf(a), sequenceOf(b)) }
	for _, name := range slices.SortedFunc(maps.Keys(nodes), bySequence) {
		if n := nodes[name]; n.record != nil {
			queue = append(queue, place{*n.record, l.paths.of(leaderLockDir, name), n.stat.EphemeralOwner})
		}
	}
	return queue, err
}

type candidate struct {
	self Nimbus
	data []byte
	// hasQueued is set once the candidate has had a place.
	hasQueued bool
}

// stand makes sure that the candidate has a place, and returns its path if it is the first. A place is known by its
// session, so one whose creation was never confirmed is found again. Dead places go by the rule of [register].
func (c *candidate) stand(ctx context.Context, l *link) (string, error) {
	queue, err := l.queue(ctx)
	if err != nil {
		return "", err
	}
	if i := slices.IndexFunc(queue, func(p place) bool { return p.session == l.conn.SessionID() }); i >= 0 {
		c.hasQueued = true
		if i > 0 {
			return "", nil
		}
		return c.acceptOrYield(ctx, l, queue)
	}
	// In one write, so that a namesake which turns out to be alive can only queue behind.
	ops := []op{c.enqueueOp(l)}
	for _, p := range queue {
		if c.self.is(p.Nimbus) || !c.hasQueued && p.Address() == c.self.Address() {
			ops = append(ops, deleteOp(p.path))
		}
	}
	// The new place, or an old one that has just gone, fires the watch on the queue, which brings another turn.
	_, err = l.multi(ctx, ops...)
	return "", ignore(err, zk.ErrNoNode)
}

func (c *candidate) enqueueOp(l *link) op {
	return createOp(l.paths.of(leaderLockDir, "nimbus-"), c.data, zk.FlagEphemeralSequential)
}

// acceptOrYield returns the path of the first place, which is the candidate's, or gives it up for the last.
func (c *candidate) acceptOrYield(ctx context.Context, l *link, queue []place) (string, error) {
	replicas, err := l.replicas(ctx, c.self)
	if err != nil {
		return "", err
	}
	if !replicas.hasBetter(queue) {
		return queue[0].path, nil
	}
	l.client.log.Info("leaving the lead to a nimbus that holds more of the topologies' files")
	_, err = l.multi(ctx, deleteOp(queue[0].path), c.enqueueOp(l))
	return "", ignore(err, zk.ErrNoNode)
}

// serveTerm fences off every earlier leader, and runs lead for as long as the link and the seat last.
func (l *link) serveTerm(ctx context.Context, seat string, lead func(context.Context, *Leader)) error {
	for _, name := range []string{epochNode, stormsDir, assignmentsDir, workerbeatsDir, errorsDir} {
		if err := l.ensure(ctx, l.paths.of(name)); err != nil {
			return err
		}
	}
	epoch := l.paths.of(epochNode)
	results, err := l.guarded(ctx, checkOp(seat, anyVersion), setOp(epoch, []byte{}))
	if err != nil {
		return err
	}
	term, resign := context.WithCancel(ctx)
	var group errgroup.Group
	group.Go(func() error {
		defer resign()
		return l.awaitLoss(term, seat)
	})
	lead(term, &Leader{link: l, fence: checkOp(epoch, results[0].Stat.Version), resign: resign})
	resign()
	return ignore(group.Wait(), context.Canceled)
}

// awaitLoss returns when the seat is gone, the link has broken or ctx has ended.
func (l *link) awaitLoss(ctx context.Context, seat string) error {
	for {
		changed := l.client.RecordsChanged()
		nodes, err := watchRecords[Nimbus](ctx, l, stayGone, seat)
		if err != nil || !nodes[0].exists {
			return err
		}
		if err := l.wait(ctx, changed); err != nil {
			return err
		}
	}
}
