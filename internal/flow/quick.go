package flow

import (
	"math/bits"
	"slices"

	"github.com/galestream/gale/internal/value"
)

// quickRoute returns the stream's route if it has only one, and [Collector.emitQuickly] can follow it.
func (out *output) quickRoute() *route {
	if len(out.routes) != 1 || out.guarded {
		return nil
	}
	if r := out.routes[0]; r.rule == deal || r.rule == byKey && len(r.keys) == 1 {
		return r
	}
	return nil
}

// emitQuickly is [Collector.emit] for the usual tuple: one copy, in one tree or none, with credit for it. Knowing the
// task first, it encodes straight into the batch. At anything else, errors included, it does nothing and returns false.
func (c *Collector) emitQuickly(anchor *Tuple, id *any, values []any) bool {
	o, out := c.outbox, c.output
	r := out.quick
	if r == nil || len(values) != len(out.stream.Fields) || c.direct {
		return false
	}
	var e *edge
	if r.rule == byKey {
		hash, isScalar := value.HashScalar(values[r.keys[0]])
		if !isScalar {
			return false
		}
		place, _ := bits.Mul64(hash, uint64(len(r.edges)))
		e = r.edges[place]
	}

	o.mu.Lock()
	if c.life != o.life || !o.backlog.empty() ||
		anchor != nil && (anchor.delivery.owner != o || anchor.state != unsettled || anchor.joined) {
		o.mu.Unlock()
		return false
	}
	if e == nil {
		e = o.deal(r)
	} else if !o.ready(e) {
		e = nil
	}
	if e == nil || id != nil && o.trees.full() {
		o.mu.Unlock()
		return false
	}

	start, head := len(e.batch), recordHeaderSize
	if anchor != nil && anchor.root != 0 || id != nil && o.layout.tracking {
		head = oneTreeSize
	}
	batch := slices.Grow(e.batch, oneTreeSize)[:start+head]
	for _, v := range values {
		var err error
		if s, isString := v.(string); isString {
			batch = value.AppendString(batch, s)
		} else if batch, err = value.Append(batch, v); err != nil {
			o.mu.Unlock()
			return false
		}
	}
	if len(batch)-start-head > o.layout.tupleBytes {
		o.mu.Unlock()
		return false
	}

	added := record(batch[start:])
	added.putHeader(uint64(head/oneTreeSize), out.index)
	switch {
	case head == oneTreeSize && id == nil:
		edge := o.random.next()
		anchor.edges ^= edge
		added.putAnchor(Ack{anchor.root, edge})
	case head == oneTreeSize:
		tree := o.trees.plant(out, *id)
		tree.edges, tree.unsent = o.random.next(), 1
		added.putAnchor(Ack{tree.root, tree.edges})
	case id != nil:
		o.trees.finish(out, *id, nil)
	}
	if len(o.emitTaps) > 0 {
		o.tapEmit(out.stream, added[head:])
	}
	e.batch = batch
	o.added(e)
	out.emitted++
	out.transferred++
	o.progress++
	o.mu.Unlock()
	return true
}
