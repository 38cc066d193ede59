package transactional

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/galestream/gale/internal/transaction"
	"github.com/galestream/gale/topology"
)

const (
	defaultOpen = 4
	maxOpen     = 64
	// attemptsPerEpoch keeps the attempts of each coordinator above those of all before it.
	attemptsPerEpoch = 1_000_000_000
	lagInterval      = time.Second
	// roomForPlans is how many bytes of plans a journal is sure to take. It takes more if they compress well.
	roomForPlans = 900_000
)

type phase int

const (
	waiting phase = iota
	processing
	processed
	committing
	committed
)

// An openBatch has at most one tree at a time, whose id it is.
type openBatch struct {
	txid     int64
	phase    phase
	attempts int64
	due      time.Time
	// inherited says that an earlier coordinator planned it.
	inherited bool
}

// A coordinator plans batches, and takes each through its two trees. Nothing is emitted that the journal does not
// account for: a plan is stored before its first attempt, and a commit both before it starts and before the next does.
type coordinator struct {
	topology.BaseSpout
	name  string
	spout encodedSpout

	task    *topology.Task
	out     *topology.SpoutCollector
	journal *topology.Journal
	limit   int
	// progress is ahead of the journal while unsaved.
	progress transaction.Progress
	unsaved  bool
	// open has an entry for each of progress.Open.
	open []*openBatch
	// lineage is progress.Planners, as committers are sent it.
	lineage []byte
	lagDue  time.Time
}

func (c *coordinator) Outputs() []topology.Stream {
	return []topology.Stream{stream(beginStream, "oldest", "plan", "exposure"), stream(commitStream, "oldest", "lineage")}
}

func (c *coordinator) Open(ctx context.Context, task *topology.Task, out *topology.SpoutCollector) error {
	if tasks := len(task.TasksOf(task.Component())); tasks != 1 {
		return fmt.Errorf("a coordinator must have one task, not %d: remove topology.tasks from the topology's configuration", tasks)
	}
	journal, err := openJournal(ctx, task, c.name, &c.progress)
	if err != nil {
		return err
	}
	c.task, c.out, c.journal = task, out, journal
	c.limit = min(cmp.Or(task.MaxPending(), defaultOpen), maxOpen)
	for txid := c.progress.Oldest(); txid < c.progress.Next(); txid++ {
		c.open = append(c.open, &openBatch{txid: txid, inherited: true})
	}
	c.progress.Epoch++
	c.progress.Planners = c.progress.Planners.Extend(c.progress.Next())
	c.lineage, _ = json.Marshal(c.progress.Planners) // it has only strings and numbers
	c.unsaved = true
	return c.spout.Open(ctx, task)
}

// openJournal claims a journal, and decodes its document, if it has one, into what pointer points to.
func openJournal(ctx context.Context, task *topology.Task, name string, pointer any) (*topology.Journal, error) {
	journal, document, err := task.ClaimJournal(ctx, name)
	if err == nil && document != nil {
		err = json.Unmarshal(document, pointer)
	}
	if err != nil {
		return nil, fmt.Errorf("opening the transactional state %q: %w", name, err)
	}
	return journal, nil
}

func (c *coordinator) Close(ctx context.Context) error { return c.spout.Close(ctx) }

func (c *coordinator) NextTuple(ctx context.Context) error {
	if err := c.proceed(ctx); err != nil {
		return err
	}
	c.keepLag(ctx)
	if len(c.open) >= c.limit || !c.hasRoomForAPlan() {
		return nil
	}
	previous := c.progress.Last
	if len(c.open) > 0 {
		previous = c.progress.Open[len(c.open)-1]
	}
	txid := c.progress.Next()
	plan, ready, err := c.spout.Plan(ctx, txid, previous)
	if err != nil || !ready {
		return err
	}
	c.progress.Open = append(c.progress.Open, plan)
	c.open = append(c.open, &openBatch{txid: txid})
	c.unsaved = true
	return c.proceed(ctx)
}

// hasRoomForAPlan keeps fewer batches open when their plans are large, taking the next to be as large as the latest.
func (c *coordinator) hasRoomForAPlan() bool {
	if len(c.open) == 0 {
		return true
	}
	latest := c.progress.Open[len(c.open)-1]
	return c.planBytes()+len(latest) <= roomForPlans
}

func (c *coordinator) planBytes() int {
	bytes := len(c.progress.Last)
	for _, plan := range c.progress.Open {
		bytes += len(plan)
	}
	return bytes
}

func (c *coordinator) keepLag(ctx context.Context) {
	if time.Now().Before(c.lagDue) {
		return
	}
	if len(c.open) > 0 {
		c.spout.KeepLag(ctx, c.progress.Open[0], true)
	} else {
		c.spout.KeepLag(ctx, c.progress.Last, false)
	}
	c.lagDue = time.Now().Add(lagInterval)
}

// proceed saves what has changed, and then emits all that is due.
func (c *coordinator) proceed(ctx context.Context) error {
	for c.advance(); c.unsaved; c.advance() {
		if err := c.save(ctx); err != nil {
			return fmt.Errorf("saving the transactional state %q: %w", c.name, err)
		}
	}
	oldest := c.progress.Oldest()
	for i, b := range c.open {
		switch {
		case b.phase == waiting && !time.Now().Before(b.due):
			exposure := c.exposureOf(b)
			b.phase = processing
			b.attempts++
			c.out.Stream(beginStream).EmitTracked(b, oldest, []byte(c.progress.Open[i]), int(exposure), b.txid, c.attemptAt(b))
		case b.phase == processed && b.txid == oldest:
			b.phase = committing
			c.out.Stream(commitStream).EmitTracked(b, oldest, c.lineage, b.txid, c.attemptAt(b))
		}
	}
	return nil
}

// advance brings the progress up to date with the oldest batch.
func (c *coordinator) advance() {
	switch {
	case len(c.open) == 0:
		return
	case c.open[0].phase == committed:
		c.progress.CloseOldest()
		c.dropClosed()
	case c.open[0].phase == waiting && c.progress.Skip != nil:
		c.obey()
	}
	if len(c.open) > 0 && c.open[0].phase == processed && !c.progress.Committing {
		c.progress.Committing = true
		c.unsaved = true
	}
}

// dropClosed follows a change to the progress that may have closed the oldest batch.
func (c *coordinator) dropClosed() {
	c.open = c.open[len(c.open)-len(c.progress.Open):]
	c.unsaved = true
	c.task.SetWarning(stuckWarning, "")
}

func (c *coordinator) exposureOf(b *openBatch) exposure {
	switch {
	case b.txid == c.progress.Oldest() && c.progress.Committing:
		return seenByStores
	case b.inherited || b.attempts > 0:
		return seenByBolts
	}
	return unseen
}

func (c *coordinator) attemptAt(b *openBatch) int64 {
	return c.progress.Epoch*attemptsPerEpoch + b.attempts
}

// save leaves the progress unsaved if an operator's edit came first, and takes the order from that.
func (c *coordinator) save(ctx context.Context) error {
	document, _ := json.Marshal(c.progress) // the plans are JSON already
	err := c.journal.Write(ctx, document)
	if edited, ok := errors.AsType[*topology.JournalEditedError](err); ok {
		return c.takeOrder(edited.Document)
	}
	if err != nil && c.planBytes() > roomForPlans {
		return fmt.Errorf("%w. Its plans take %d bytes: if that is too large, divide the source's partitions among several "+
			"transactional spouts, or make the plans smaller", err, c.planBytes())
	}
	if err != nil {
		return err
	}
	c.unsaved = false
	c.task.Gauge("transaction.committed").Set(float64(c.progress.Committed))
	return nil
}

// Ack goes on at once, so that the open batches are committed while the topology drains.
func (c *coordinator) Ack(ctx context.Context, id any) {
	id.(*openBatch).phase++
	if err := c.proceed(ctx); err != nil && ctx.Err() == nil {
		c.task.ReportError(err)
	}
}
