package kafka

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/galestream/gale/topology"
)

const (
	// One call of [reader.read] emits at most maxEmits records, and takes at most maxTakes with those that are skipped.
	maxEmits = 64
	maxTakes = 10_000
	// idleSaveInterval is how often a reader that emits nothing looks whether its places have changed all the same.
	idleSaveInterval = 100 * time.Millisecond
)

// A reader reads for one task of a checkpointed topology, be it a spout's, a stream's source's or a table's. It keeps
// nothing for each record: its place in a partition is that of the first record which it has not passed on.
type reader struct {
	*session
	*keeper
	pace pace
	// current is the record in hand. It is here so that passing its address allocates nothing.
	current  arrival
	lastSave time.Time
}

// openReader takes the context of the task's Open.
func openReader(ctx context.Context, settings *SpoutConfig, task *topology.Task) (*reader, error) {
	opened, err := newSession(ctx, settings, task)
	if err != nil {
		return nil, err
	}
	r := &reader{session: opened, keeper: newKeeper(ctx, opened.feed), pace: newPace(settings)}
	r.start(r.keeper)
	r.run(func(ctx context.Context) {
		everyRound(ctx, task, func(context.Context) error {
			measureLag(task, lagGauge, r.progress())
			measureLag(task, backlogGauge, r.feed.progress())
			return nil
		})
	})
	return r, nil
}

// read gives pass the next few records. If that returns an error, so does read. The record's partition then waits,
// and the record is given again after a pause. The other partitions go on.
func (r *reader) read(ctx context.Context, pass func(*arrival) (emitted bool, err error)) (problem error) {
	r.pace.release(r.feed)
	var refusal error
	emits, bytes := 0, int64(0)
	for takes := 0; takes < maxTakes && emits < maxEmits && problem == nil; takes++ {
		var ok bool
		r.current, ok, problem = r.feed.take(r.pace.hasRoom)
		if !ok {
			break
		}
		emitted, err := pass(&r.current)
		if err != nil {
			r.holdBack(err)
			refusal = err
			continue
		}
		if r.pace.passed(&r.current) {
			r.warnOfHeldBack()
		}
		bytes += r.current.bytes
		if emitted {
			emits++
		}
	}
	r.feed.memory.Add(-bytes)

	// An idle topology takes no checkpoint, but one is due for skipped records, or for a partition's first place.
	if emits == 0 && time.Since(r.lastSave) >= idleSaveInterval {
		r.lastSave = time.Now()
		r.save(ctx)
	}
	return errors.Join(problem, refusal)
}

func (r *reader) holdBack(cause error) {
	r.feed.putBack(r.current)
	r.pace.failed(r.current.slot, cause)
	r.warnOfHeldBack()
}

func (r *reader) warnOfHeldBack() {
	text := ""
	if cause := r.pace.failure(); cause != nil {
		text = fmt.Sprint("a partition waits at a record that is tried for ever: ", cause)
	}
	r.feed.task.SetWarning("retries", text)
}
