package flow

import (
	"errors"
	"fmt"
	"slices"

	"github.com/galestream/gale/internal/value"
)

// A Collector is a component's handle on its task's [Outbox]. It is safe for concurrent use, and does nothing once
// the component has been replaced. The public collectors are this type under other names.
type Collector struct {
	outbox *Outbox
	output *output
	// task is the target of a direct emit.
	task   int
	direct bool
	life   uint32
	// input is the anchor of a basic bolt's emits.
	input [1]*Tuple
}

// OnStream returns a collector for another of the component's streams.
func (c *Collector) OnStream(id string) Collector {
	other := *c
	other.output = c.outbox.output(id)
	return other
}

// ToTask returns a collector that emits directly to task.
func (c *Collector) ToTask(task int) Collector {
	other := *c
	other.task, other.direct = task, true
	return other
}

// SetInput sets what [Collector.EmitFromInput] anchors to.
func (c *Collector) SetInput(t *Tuple) { c.input[0] = t }

// EmitFromInput emits a tuple anchored to the collector's input.
func (c *Collector) EmitFromInput(values []any) { c.emit(c.input[:], nil, values) }

// Emit emits a tuple in the trees of anchors, if any. Unless the task is a spout, it may wait for credit.
func (c *Collector) Emit(anchors []*Tuple, values []any) { c.emit(anchors, nil, values) }

// EmitTracked emits the root of a tree, whose [Outcome] will carry id.
func (c *Collector) EmitTracked(id any, values []any) { c.emit(nil, &id, values) }

// emit must not let values escape; see [value.Append].
func (c *Collector) emit(anchors []*Tuple, id *any, values []any) {
	o, out := c.outbox, c.output
	var chosen [][]int
	var err error
	if out.inspected {
		chosen, err = c.inspect(values)
	}

	o.mu.Lock()
	if c.life != o.life {
		o.mu.Unlock()
		return
	}
	if err == nil {
		o.values, err = c.encode(o.values[:0], values)
	}
	if err == nil && (out.guarded || !o.backlog.empty()) {
		err = o.admit(c, chosen)
	}
	var parents lineage
	if err == nil && id != nil {
		err = o.trees.plant(&parents, out, *id)
	} else if err == nil {
		err = o.descend(&parents, anchors)
	}
	if err != nil {
		err = fmt.Errorf("emit on stream %q sent nothing: %w", out.id, err)
		o.refuse(out, anchors, id, err)
		o.mu.Unlock()
		o.Report(err)
		return
	}

	o.route(c, &parents, chosen)
	if parents.joined {
		clear(o.joining)
		o.joining = o.joining[:0]
	}
	out.emitted++
	out.transferred += int64(parents.copies)
	o.progress++
	if o.trees != nil {
		o.trees.planted(&parents)
	} else if !o.backlog.empty() {
		o.awaitCredit(c.life)
	}
	o.mu.Unlock()
}

func (c *Collector) encode(dst []byte, values []any) (_ []byte, err error) {
	stream := c.output.stream
	switch {
	case stream == nil:
		return dst, errors.New("the component does not declare that stream; add it to its Outputs")
	case len(values) != len(stream.Fields):
		return dst, fmt.Errorf("it has %d values, but the stream's fields are %q", len(values), stream.Fields)
	case c.direct && !stream.Direct:
		return dst, errors.New("it names a task, but the stream is not direct")
	case !c.direct && stream.Direct:
		return dst, errors.New("the stream is direct; name a task with To")
	}
	for i, v := range values {
		if dst, err = value.Append(dst, v); err != nil {
			return dst, fmt.Errorf("field %q holds %w", stream.Fields[i], err)
		}
	}
	if len(dst) > maxValueBytes {
		return nil, fmt.Errorf("its values take %d bytes, and a tuple holds %d", len(dst), maxValueBytes)
	}
	return dst, nil
}

// inspect shows the tuple to user code, and so runs before the lock is taken: the debug log, and custom groupings.
// It returns the tasks that these chose, by route.
func (c *Collector) inspect(values []any) ([][]int, error) {
	encoded, err := c.encode(nil, values)
	if err != nil {
		return nil, err
	}
	o := c.outbox
	t := loneTuple(o.component, o.Task, c.output.index, encoded)
	o.trace("emit", t)
	chosen := make([][]int, len(c.output.routes))
	for i, r := range c.output.routes {
		if r.choose != nil {
			chosen[i] = slices.Clone(r.choose(t))
		}
	}
	return chosen, nil
}

// admit makes the checks that few emits need, before any copy is sent.
func (o *Outbox) admit(c *Collector, chosen [][]int) error {
	subscribes := false
	for i, r := range c.output.routes {
		subscribes = subscribes || r.bolt.Tasks.Contains(c.task)
		if r.rule == toChosen {
			if bad := slices.IndexFunc(chosen[i], func(task int) bool { return !r.bolt.Tasks.Contains(task) }); bad >= 0 {
				return fmt.Errorf("the custom grouping of %q chose task %d, but that bolt has tasks %d to %d",
					r.bolt.ID, chosen[i][bad], r.bolt.Tasks.First, r.bolt.Tasks.Last)
			}
		}
		if o.component.SharesCycle(r.bolt) {
			if err := o.admitToCycle(); err != nil {
				return err
			}
		}
	}
	if c.direct && !subscribes {
		return fmt.Errorf("task %d does not subscribe to the stream; Task.TasksOf gives a bolt's tasks", c.task)
	}
	return o.backlog.admit(o.layout.memory)
}

// refuse fails whatever would have waited for a tuple that was not sent.
func (o *Outbox) refuse(out *output, anchors []*Tuple, id *any, err error) {
	if id != nil {
		o.trees.finish(out, *id, &Failure{Reason: Refused, Task: o.Task, Message: err.Error()})
	}
	for _, anchor := range anchors {
		if anchor != nil && anchor.delivery.owner == o {
			o.fail(anchor, err.Error())
		}
	}
}
