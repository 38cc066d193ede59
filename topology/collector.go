package topology

import (
	"unsafe"

	"github.com/galestream/gale/internal/flow"
	"github.com/galestream/gale/internal/program"
)

// A SpoutCollector emits a spout's tuples. It is safe for concurrent use, and its emits never wait.
//
// An emit takes one value for each field of the stream, and copies them: see [Tuple] for their types. One that is
// wrong in any way sends nothing, and is reported as an error of the component; a tracked one is then failed.
type SpoutCollector flow.Collector

// Emit emits a tuple that is not tracked.
func (c *SpoutCollector) Emit(values ...any) { (*flow.Collector)(c).Emit(nil, values) }

// EmitTracked emits a tuple, and later calls the spout's Ack or Fail with id, once. The id stays in this process,
// and can be anything. With topology.acker.executors set to 0, Ack is called without waiting for the tree.
func (c *SpoutCollector) EmitTracked(id any, values ...any) {
	(*flow.Collector)(c).EmitTracked(id, values)
}

// Stream returns a collector for the stream called id.
func (c *SpoutCollector) Stream(id string) *SpoutCollector {
	return new(SpoutCollector((*flow.Collector)(c).OnStream(id)))
}

// To returns a collector that emits to task, on a direct stream.
func (c *SpoutCollector) To(task int) *SpoutCollector {
	return new(SpoutCollector((*flow.Collector)(c).ToTask(task)))
}

// A Collector emits, acks and fails for a [Bolt]. It is safe for concurrent use. An emit waits while the tasks
// that it is for are behind.
//
// An emit takes one value for each field of the stream, and copies them: see [Tuple] for their types. One that is
// wrong in any way sends nothing, is reported as an error of the component, and fails its anchors.
type Collector flow.Collector

// Emit emits a tuple that joins the trees of anchor, which must not be acked yet. With a nil anchor it is not tracked.
func (c *Collector) Emit(anchor *Tuple, values ...any) {
	(*flow.Collector)(c).Emit([]*flow.Tuple{(*flow.Tuple)(anchor)}, values)
}

// EmitAnchored emits a tuple that joins the trees of all its anchors, as the result of a join or an aggregate does.
func (c *Collector) EmitAnchored(anchors []*Tuple, values ...any) {
	// The two pointer types differ only in name, but Go converts no slice of them.
	(*flow.Collector)(c).Emit(*(*[]*flow.Tuple)(unsafe.Pointer(&anchors)), values)
}

// EmitListed is [Collector.Emit] that also tells where the tuple went. It appends to tasks the id of each task that is
// sent a copy, and returns the result. A wrong emit appends nothing, and fails its anchor: see [Tuple.Failed].
func (c *Collector) EmitListed(tasks []int, anchor *Tuple, values ...any) []int {
	return (*flow.Collector)(c).EmitListed(tasks, []*flow.Tuple{(*flow.Tuple)(anchor)}, nil, values)
}

// Ack says that the bolt is done with t. Only the first Ack or Fail of a tuple counts, and neither does for a tick.
func (c *Collector) Ack(t *Tuple) { (*flow.Collector)(c).Ack((*flow.Tuple)(t)) }

// Fail fails t's trees at once. Their spouts are told the text of cause, which may be nil, and whether it is
// [Permanent].
func (c *Collector) Fail(t *Tuple, cause error) {
	message := "no cause given"
	if cause != nil {
		message = cause.Error()
	}
	(*flow.Collector)(c).FailAs((*flow.Tuple)(t), message, program.IsPermanent(cause))
}

// ResetTimeout gives t's trees a full timeout from now.
func (c *Collector) ResetTimeout(t *Tuple) { (*flow.Collector)(c).ResetTimeout((*flow.Tuple)(t)) }

// Stream returns a collector for the stream called id.
func (c *Collector) Stream(id string) *Collector {
	return new(Collector((*flow.Collector)(c).OnStream(id)))
}

// To returns a collector that emits to task, on a direct stream.
func (c *Collector) To(task int) *Collector {
	return new(Collector((*flow.Collector)(c).ToTask(task)))
}

// A BasicCollector emits for one call of a [BasicBolt]'s Execute. Its emits are a [Collector]'s, anchored to the input.
type BasicCollector flow.Collector

// Emit emits a tuple that joins the input's trees.
func (c *BasicCollector) Emit(values ...any) { (*flow.Collector)(c).EmitFromInput(values) }

// ResetTimeout gives t's trees a full timeout from now.
func (c *BasicCollector) ResetTimeout(t *Tuple) { (*flow.Collector)(c).ResetTimeout((*flow.Tuple)(t)) }

// Stream returns a collector for the stream called id.
func (c *BasicCollector) Stream(id string) *BasicCollector {
	return new(BasicCollector((*flow.Collector)(c).OnStream(id)))
}

// To returns a collector that emits to task, on a direct stream.
func (c *BasicCollector) To(task int) *BasicCollector {
	return new(BasicCollector((*flow.Collector)(c).ToTask(task)))
}
