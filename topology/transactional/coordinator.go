package transactional

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/program"
	"github.com/galestream/gale/topology"
)

const (
	defaultOpen = 4
	maxOpen     = 64
	// A batch is replayed at once, and then after pauses that double from firstPause to longestPause.
	firstPause   = 100 * time.Millisecond
	longestPause = 5 * time.Second
	// attemptsPerEpoch keeps the attempts of each coordinator above those of all before it.
	attemptsPerEpoch = 1_000_000_000
)

// progress is the document in the journal. Later releases must read it.
type progress struct {
	// Epoch counts the coordinators that there have been.
	Epoch int64 `json:"epoch"`
	// Committed is the last txid that is, and Last its plan.
	Committed int64           `json:"committed"`
	Last      json.RawMessage `json:"last,omitempty"`
	// Open has the plans of the txids that follow.
	Open []json.RawMessage `json:"open"`
}

type phase int

const (
	waiting phase = iota
	processing
	processed
	committing
	committed
)

// A transaction has at most one tree at a time, whose id it is.
type transaction struct {
	txid     int64
	plan     json.RawMessage
	phase    phase
	attempts int64
	due      time.Time
}

// A coordinator plans batches, and takes each through its two trees. Nothing is emitted that the journal does not
// account for: a plan is stored before its first attempt, and a commit before the next one starts.
type coordinator struct {
	topology.BaseSpout
	name  string
	spout encodedSpout

	task    *topology.Task
	out     *topology.SpoutCollector
	journal program.Journal
	limit   int
	// progress is kept without its open plans, and is ahead of the journal while unsaved.
	progress progress
	unsaved  bool
	open     []*transaction
}

func (c *coordinator) Outputs() []topology.Stream {
	return []topology.Stream{stream(beginStream, "oldest", "plan"), stream(commitStream, "oldest")}
}

func (c *coordinator) Open(ctx context.Context, task *topology.Task, out *topology.SpoutCollector) error {
	if tasks := len(task.TasksOf(task.Component())); tasks != 1 {
		return fmt.Errorf("a coordinator must have one task, not %d: remove %s from the topology's configuration", tasks, config.Tasks.Name)
	}
	journal, document, err := (*program.Task)(task).Surroundings().Claim(ctx, c.name)
	if err == nil && document != nil {
		err = json.Unmarshal(document, &c.progress)
	}
	if err != nil {
		return fmt.Errorf("opening the transactional state %q: %w", c.name, err)
	}
	c.task, c.out, c.journal = task, out, journal
	limit, _ := config.MaxSpoutPending.Lookup((*program.Task)(task).Config())
	c.limit = min(cmp.Or(limit, defaultOpen), maxOpen)
	for _, plan := range c.progress.Open {
		c.add(plan)
	}
	c.progress.Epoch, c.progress.Open, c.unsaved = c.progress.Epoch+1, nil, true
	return c.spout.Open(ctx, task)
}

func (c *coordinator) Close(ctx context.Context) error { return c.spout.Close(ctx) }

func (c *coordinator) nextTxid() int64 { return c.progress.Committed + int64(len(c.open)) + 1 }

func (c *coordinator) add(plan json.RawMessage) {
	c.open, c.unsaved = append(c.open, &transaction{txid: c.nextTxid(), plan: plan}), true
}

func (c *coordinator) NextTuple(ctx context.Context) error {
	if err := c.proceed(ctx); err != nil || len(c.open) >= c.limit {
		return err
	}
	previous := c.progress.Last
	if len(c.open) > 0 {
		previous = c.open[len(c.open)-1].plan
	}
	plan, ready, err := c.spout.Plan(ctx, c.nextTxid(), previous)
	if err != nil || !ready {
		return err
	}
	c.add(plan)
	return c.proceed(ctx)
}

// proceed saves what has changed, and then emits all that is due.
func (c *coordinator) proceed(ctx context.Context) error {
	if len(c.open) > 0 && c.open[0].phase == committed {
		c.progress.Committed, c.progress.Last = c.open[0].txid, c.open[0].plan
		c.open, c.unsaved = slices.Delete(c.open, 0, 1), true
	}
	if err := c.save(ctx); err != nil {
		return err
	}
	oldest := c.progress.Committed + 1
	for _, t := range c.open {
		switch {
		case t.phase == waiting && !time.Now().Before(t.due):
			t.phase, t.attempts = processing, t.attempts+1
			c.out.Stream(beginStream).EmitTracked(t, oldest, []byte(t.plan), t.txid, c.attemptAt(t))
		case t.phase == processed && t.txid == oldest:
			t.phase = committing
			c.out.Stream(commitStream).EmitTracked(t, oldest, t.txid, c.attemptAt(t))
		}
	}
	return nil
}

func (c *coordinator) attemptAt(t *transaction) int64 {
	return c.progress.Epoch*attemptsPerEpoch + t.attempts
}

func (c *coordinator) save(ctx context.Context) error {
	if !c.unsaved {
		return nil
	}
	p := c.progress
	for _, t := range c.open {
		p.Open = append(p.Open, t.plan)
	}
	document, _ := json.Marshal(p) // the plans are JSON already
	if err := c.journal.Write(ctx, document); err != nil {
		return fmt.Errorf("saving the transactional state %q: %w", c.name, err)
	}
	c.unsaved = false
	c.task.Gauge("transaction.committed").Set(float64(p.Committed))
	return nil
}

// Ack goes on at once, so that the open batches are committed while the topology drains.
func (c *coordinator) Ack(ctx context.Context, id any) {
	id.(*transaction).phase++
	if err := c.proceed(ctx); err != nil && ctx.Err() == nil {
		c.task.ReportError(err)
	}
}

func (c *coordinator) Fail(_ context.Context, id any, cause error) {
	t := id.(*transaction)
	if t.phase = waiting; t.attempts > 1 {
		t.due = time.Now().Add(min(firstPause<<min(t.attempts-2, 16), longestPause))
	}
	c.task.Counter("transaction.replays").Add(1)
	c.task.Logger().Warn("Replaying a batch", "txid", t.txid, "attempts", t.attempts, "cause", cause)
}
