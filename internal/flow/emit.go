package flow

import (
	"cmp"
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
	o := c.outbox
	var chosen [][]int
	var err error
	if c.output.inspected {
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
	if err == nil {
		err = o.pickTargets(c, chosen)
	}
	if err == nil {
		err = o.admit(anchors)
	}
	if err == nil && id != nil {
		err = o.plant(c.output, *id)
	} else if err == nil {
		o.branch(c.output, anchors)
	}
	if err != nil {
		err = fmt.Errorf("emit on stream %q sent nothing: %w", c.output.id, err)
		o.refuse(c.output, anchors, id, err)
	} else if !o.backlog.empty() && !o.component.Spout {
		o.awaitCredit(c.life)
	}
	o.mu.Unlock()

	if err != nil {
		o.Report(err)
	}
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
	if len(dst) > MaxTupleBytes {
		return nil, fmt.Errorf("its values take %d bytes, and a tuple holds %d", len(dst), MaxTupleBytes)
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

var (
	errAnchorAcked    = errors.New("it is anchored to a tuple that was already acked; emit first, then ack")
	errForeignTuple   = errors.New("the tuple was given to another task, and only that task may anchor to, ack or fail it")
	errTooManyAnchors = fmt.Errorf("its values and anchors take more than the %d bytes that a tuple holds", MaxTupleBytes)
)

// admit checks the anchors, and the memory that the tuple would take while it waits.
func (o *Outbox) admit(anchors []*Tuple) error {
	size := len(o.values)
	for _, anchor := range anchors {
		switch {
		case anchor == nil || anchor.IsTick():
		case anchor.delivery.owner != o:
			return errForeignTuple
		case anchor.state == acked:
			return errAnchorAcked
		default:
			size += anchor.record().trees() * anchorSize
		}
	}
	if size > MaxTupleBytes {
		return errTooManyAnchors
	}
	if o.component.Cycle != 0 {
		if err := o.admitToCycle(); err != nil {
			return err
		}
	}
	return o.backlog.admit(o.layout.memory)
}

// branch sends the tuple to each target with fresh edges, which the anchors remember until they are acked.
func (o *Outbox) branch(out *output, anchors []*Tuple) {
	for _, target := range o.targets {
		o.anchors = o.anchors[:0]
		for _, anchor := range anchors {
			if anchor == nil || anchor.state != unsettled {
				continue
			}
			r, edge := anchor.record(), o.random.Uint64()
			anchor.children ^= edge
			for i := range r.trees() {
				o.anchors = append(o.anchors, Ack{r.anchor(i).Root, edge})
			}
		}
		if len(anchors) > 1 {
			o.anchors = mergeRoots(o.anchors)
		}
		o.put(target, out.index)
	}
	o.count(out)
}

// mergeRoots leaves each root once. With a root twice, the tuple's children would cancel out of its ack.
func mergeRoots(anchors []Ack) []Ack {
	slices.SortFunc(anchors, func(a, b Ack) int { return cmp.Compare(a.Root, b.Root) })
	merged := anchors[:0]
	for _, anchor := range anchors {
		merged = foldAck(merged, anchor)
	}
	return merged
}

// plant starts a tree and sends its root to each target. Acks are folded under the same lock, so none is seen
// before the tree knows all its first edges.
func (o *Outbox) plant(out *output, id any) error {
	if !o.layout.tracking || len(o.targets) == 0 {
		o.branch(out, nil)
		o.trees.finish(out, id, nil)
		return nil
	}
	root, tree, err := o.trees.add(out, id, len(o.targets))
	if err != nil {
		return err
	}
	for _, target := range o.targets {
		edge := o.random.Uint64()
		tree.edges ^= edge
		o.anchors = append(o.anchors[:0], Ack{root, edge})
		o.put(target, out.index)
	}
	o.count(out)
	return nil
}

func (o *Outbox) count(out *output) {
	out.emitted++
	out.transferred += int64(len(o.targets))
	o.progress++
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
