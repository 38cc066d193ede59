package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/galestream/gale/topology"
)

// claimPause is how long a task waits after claiming a partition, before it looks whether the claim has stood.
const claimPause = 100 * time.Millisecond

// A bookkeeper tells a [committer] where partitions begin, and how far they are done.
type bookkeeper interface {
	// beginningOf changes nothing. It is asked again until the group has the claim that it returns.
	beginningOf(o opening, stored commits) beginning
	// begin starts the partition in the feed.
	begin(o opening, b beginning)
	// progress returns positions that the topology will never go back behind.
	progress() []progress
}

// A committer keeps a task's positions in its group. It starts each of the feed's partitions once the group has a
// position for it under the spout's own name, and from then on commits the progress. It is for one goroutine.
type committer struct {
	settings *SpoutConfig
	task     *topology.Task
	admin    *kadm.Client
	feed     *feed
	books    bookkeeper
	// tracker is nil in a checkpointed topology.
	tracker *tracker

	signature note
	lease     leaseWatch
	// hearsay is by the partitions of the other tasks.
	hearsay map[partitionID]hearsay
	// written has the position that the task last committed for a partition, or started it from.
	written map[partitionID]position
	// overtaken has those that another instance of the task has committed, such as the one that is taking its place.
	overtaken map[partitionID]bookmark
	// beat is when the task last committed, and claiming says that this included partitions that it has not started.
	beat     time.Time
	claiming bool
	// refusal is the last one that was reported.
	refusal string
}

func newCommitter(source *feed, books bookkeeper) *committer {
	signature := noteOf(source.task)
	records, _ := books.(*tracker)
	if records == nil {
		signature.Fresh = source.task.FreshStart()
	}
	return &committer{
		settings: source.settings, task: source.task, admin: kadm.NewClient(source.client), feed: source, books: books, tracker: records,
		signature: signature, lease: leaseWatch{owner: signature.Owner}, hearsay: map[partitionID]hearsay{},
		written: map[partitionID]position{}, overtaken: map[partitionID]bookmark{},
	}
}

func (c *committer) keepCommitting(ctx context.Context) {
	for {
		pause, opened := roundInterval, c.feed.opened
		if c.claiming {
			pause, opened = claimPause, nil
		}
		select {
		case <-ctx.Done():
			return
		case <-opened:
		case <-time.After(pause):
		}
		runStep(ctx, c.task, c.round)
	}
}

func (c *committer) round(ctx context.Context) error {
	c.claiming = false
	stored, mayCommit, err := c.look(ctx)
	if !mayCommit {
		return err
	}
	wanted := c.positions(stored)
	claims := 0
	for _, o := range c.feed.openings() {
		b := c.books.beginningOf(o, stored)
		if b.surprise != nil {
			c.task.ReportError(b.surprise)
		}
		claim := c.sign(b.claim, stored, o.id, o.log.originals)
		if stored[o.id].note.sameClaim(claim.note) {
			c.written[o.id] = claim.position
			c.books.begin(o, b)
		} else {
			claims++
		}
		wanted[o.id] = claim
	}
	if time.Since(c.beat) < beatInterval && !differ(wanted, stored) {
		return nil
	}
	err = c.write(ctx, wanted)
	c.claiming = claims > 0 && err == nil
	return err
}

// close makes the last commit, which lets another topology have the group at once.
func (c *committer) close(ctx context.Context) error {
	hasProgress := slices.ContainsFunc(c.books.progress(), func(p progress) bool { return p.resume.position() != c.written[p.id] })
	if hasProgress && c.tracker != nil {
		return c.release(ctx)
	}
	if len(c.written) > 0 {
		// Nothing is at stake but a lease, which ends by itself, and offsets that a checkpoint has too. That is not worth
		// holding up the worker for.
		brief, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		_ = c.release(brief)
	}
	return nil
}

func (c *committer) release(ctx context.Context) error {
	stored, mayCommit, err := c.look(ctx)
	if !mayCommit {
		return err
	}
	c.signature.Closed = true
	return c.write(ctx, c.positions(stored))
}

// look reads the group, passes on what the other tasks have noted, and says so if the group is another's.
func (c *committer) look(ctx context.Context) (stored commits, mayCommit bool, err error) {
	began := time.Now()
	stored, err = c.read(ctx)
	if err != nil {
		return nil, false, err
	}
	c.lease.look(stored, time.Now())
	c.feed.hear(c.lease.newest())
	if c.tracker != nil {
		c.passOnAcks(stored, began)
	}

	rival, hasRival := c.lease.rival()
	switch {
	case c.lease.refusedBy != nil:
		c.refuse(*c.lease.refusedBy, "give this spout a Group of its own, or stop that topology and then restart this one")
	case hasRival && rival.beating():
		c.refuse(rival.note, "waiting for it to stop")
	case hasRival:
		c.task.SetWarning("group", fmt.Sprintf("waiting up to %v to see whether %s still uses group %s", leaseTime, rival.note, c.settings.Group))
	default:
		c.task.SetWarning("group", "")
		return stored, true, nil
	}
	return nil, false, nil
}

func (c *committer) refuse(owner note, outlook string) {
	refusal := fmt.Sprintf("group %s is in use by %s: %s", c.settings.Group, owner, outlook)
	c.task.SetWarning("group", refusal)
	if refusal != c.refusal {
		c.refusal = refusal
		c.task.ReportError(errors.New(refusal))
	}
}

// positions returns what to commit for the partitions that have been started.
func (c *committer) positions(stored commits) commits {
	wanted := commits{}
	for _, p := range c.books.progress() {
		at := commit{position: p.resume.position()}
		switch {
		case c.tracker != nil:
			at.position = c.furthest(p, stored[p.id])
		case p.interim.note.Move != move{}:
			at = p.interim
		}
		wanted[p.id] = c.sign(at, stored, p.id, p.originals)
	}
	return wanted
}

// furthest never takes an offset back behind one that another instance of a tracked task has reached.
func (c *committer) furthest(p progress, found commit) position {
	at := p.resume.position()
	if found.note.Owner == c.signature.Owner && found.position != c.written[p.id] && found.topicID == at.topicID {
		c.overtaken[p.id] = p.resume.moveTo(found.position)
	}
	if other, exists := c.overtaken[p.id]; exists && other.position().offset > at.offset {
		return other.position()
	}
	return at
}

// sign completes the note of a commit, which has at most a move. seen is as for [commits.originals].
func (c *committer) sign(unsigned commit, stored commits, id partitionID, seen int32) commit {
	signed := commit{unsigned.position, c.signature}
	signed.note.Move = unsigned.note.Move
	signed.note.Originals = stored.since(c.signature.Fresh).originals(id.topic, unsigned.topicID, seen)
	signed.note.Newest = c.feed.newestRead().UTC()
	return signed
}

// differ reports whether committing wanted would be news, apart from its beat.
func differ(wanted, stored commits) bool {
	for id, w := range wanted {
		s := stored[id]
		if w.position != s.position || !w.note.sameClaim(s.note) || s.note.Closed || !w.note.Newest.Equal(s.note.Newest) {
			return true
		}
	}
	return false
}

func (c *committer) read(ctx context.Context) (commits, error) {
	offsets, err := c.admin.FetchOffsets(ctx, c.settings.Group)
	if errors.Is(err, kerr.GroupIDNotFound) {
		err = nil
	}
	err = errors.Join(err, offsets.Error())
	if err != nil {
		return nil, fmt.Errorf("reading the offsets of group %s: %w", c.settings.Group, err)
	}
	stored := commits{}
	offsets.Each(func(o kadm.OffsetResponse) {
		if o.At >= 0 && slices.Contains(c.settings.Topics, o.Topic) {
			stored[partitionID{o.Topic, o.Partition}] = parseCommit(o.Offset)
		}
	})
	return stored, nil
}

func (c *committer) write(ctx context.Context, wanted commits) error {
	if len(wanted) == 0 {
		return nil
	}
	now := time.Now()
	var acked []string
	if c.tracker != nil {
		acked = fitAcked(c.tracker.news())
	}
	var offsets kadm.Offsets
	for id, w := range wanted {
		w.note.Beat, w.note.Acked = now.UnixMilli(), acked
		offsets.Add(w.toWrite(id))
	}
	results, err := c.admin.CommitOffsets(ctx, c.settings.Group, offsets)
	results.Each(func(r kadm.OffsetResponse) {
		if id := (partitionID{r.Topic, r.Partition}); r.Err == nil {
			c.written[id] = wanted[id].position
		}
	})
	err = errors.Join(err, results.Error())
	switch {
	case errors.Is(err, kerr.UnknownMemberID):
		return fmt.Errorf("group %s has other consumers: stop them, or give the spout a group of its own", c.settings.Group)
	case err != nil:
		return fmt.Errorf("committing the offsets of group %s: %w", c.settings.Group, err)
	}
	c.beat = now
	return nil
}
