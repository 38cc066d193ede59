package flow

import (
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
func (c *Collector) EmitFromInput(values []any) {
	if !c.emitQuickly(c.input[0], nil, values) {
		c.emit(c.input[:], nil, values, nil)
	}
}

// Emit emits a tuple in the trees of anchors, if any. Unless the task is a spout, it may wait for credit.
func (c *Collector) Emit(anchors []*Tuple, values []any) {
	var anchor *Tuple
	if len(anchors) == 1 {
		anchor = anchors[0]
	}
	if len(anchors) > 1 || !c.emitQuickly(anchor, nil, values) {
		c.emit(anchors, nil, values, nil)
	}
}

// EmitTracked emits the root of a tree, whose [Outcome] will carry id.
func (c *Collector) EmitTracked(id any, values []any) {
	if !c.emitQuickly(nil, &id, values) {
		c.emit(nil, &id, values, nil)
	}
}

// emit must not let values escape; see [value.Append]. Unless listed is nil, it adds the receiving tasks to it.
func (c *Collector) emit(anchors []*Tuple, id *any, values []any, listed *[]int) {
	o, out := c.outbox, c.output
	var chosen [][]int
	if out.inspected {
		chosen = c.inspect(values)
	}
	o.mu.Lock()
	if c.life != o.life {
		o.mu.Unlock()
		return
	}
	l := lineage{stream: out.index}
	if err := c.prepare(&l, anchors, id, values, chosen); err != nil {
		c.refuse(anchors, id, err)
		return
	}

	o.tapEmit(out.stream, o.values)
	o.route(c, &l, chosen, listed)
	out.emitted++
	out.transferred += int64(l.copies)
	o.progress++
	if len(o.joining) > 0 {
		o.forgetJoining()
	}
	if o.trees != nil {
		o.trees.planted(&l)
	} else if !o.backlog.empty() {
		o.awaitCredit(c.life)
	}
	o.mu.Unlock()
}

// prepare does all that can go wrong, before any copy is sent. It leaves the encoded values in the outbox.
func (c *Collector) prepare(l *lineage, anchors []*Tuple, id *any, values []any, chosen [][]int) error {
	o := c.outbox
	if err := c.encode(&o.values, values); err != nil {
		return err
	}
	if c.output.guarded || !o.backlog.empty() {
		if err := o.admit(c, chosen); err != nil {
			return err
		}
	}
	if id != nil {
		return o.trees.start(l, c.output, *id)
	}
	if len(anchors) == 1 {
		if a := anchors[0]; a != nil && a.root != 0 && a.delivery.owner == o && a.state == unsettled {
			l.root, l.parent = a.root, &a.edges
			return nil
		}
	}
	return o.join(anchors)
}

func (c *Collector) encode(buffer *[]byte, values []any) error {
	stream := c.output.stream
	if stream == nil || len(values) != len(stream.Fields) || c.direct != stream.Direct {
		return c.misuse(len(values))
	}
	*buffer = (*buffer)[:0]
	for i := range values {
		if s, isString := values[i].(string); isString {
			*buffer = value.AppendString(*buffer, s)
		} else if err := c.encodeOther(buffer, i, values[i]); err != nil {
			return err
		}
	}
	if size := len(*buffer); size > c.outbox.layout.tupleBytes {
		return c.outbox.layout.tooLarge(size)
	}
	return nil
}

func (c *Collector) encodeOther(buffer *[]byte, i int, v any) (err error) {
	if *buffer, err = value.Append(*buffer, v); err != nil {
		return fmt.Errorf("field %q holds %w", c.output.stream.Fields[i], err)
	}
	return nil
}

// inspect shows the tuple to user code, and so runs before the lock is taken: the debug log, a test, and custom groupings.
// It returns the tasks that these chose, by route.
func (c *Collector) inspect(values []any) [][]int {
	o, chosen := c.outbox, make([][]int, len(c.output.routes))
	var encoded []byte
	if c.encode(&encoded, values) != nil {
		return chosen // the emit meets the same error, and reports it
	}
	t := loneTuple(o.component, o.Task, c.output.index, encoded)
	o.trace("emit", t)
	if o.Observe != nil {
		o.Observe(t)
	}
	for i, r := range c.output.routes {
		if r.choose != nil {
			chosen[i] = slices.Clone(r.choose(t))
		}
	}
	return chosen
}
