package topology

import (
	"slices"

	"github.com/galestream/gale/internal/flow"
	"github.com/galestream/gale/internal/graph"
)

// DeadLetterStream is the stream that Gale adds for a [DeadLetterSpout]. Its fields are those of [BoltDeclarer.FailuresTo].
const DeadLetterStream = graph.DeadLetterStream

// A DeadLetterSpout is a [Spout] that has a place for tuples that cannot be processed, such as a Kafka topic. It is
// needed because a checkpointed topology never fails a tuple back to a spout that keeps a position.
//
// Gale adds the spout's DeadLetterBolt to the topology, under the spout's id followed by "-dead-letters". That bolt gets
// what the spout emits on [DeadLetterStream], and the tuples that are given up by any bolt downstream that has no
// [BoltDeclarer.FailuresTo].
type DeadLetterSpout interface {
	// DeadLetterBolt returns the function that makes that bolt, or nil if there is to be none. The graph is as a [Checker]
	// gets it, but tells only of inputs and outputs. It is called only for a checkpointed topology, on an instance that is never opened.
	DeadLetterBolt(graph map[string]Node) func() Bolt
}

// TryEmit is [SpoutCollector.Emit], but returns the error of a wrong emit, which then has no other effect. It lets a spout
// with a position get past a record that makes no tuple.
func (c *SpoutCollector) TryEmit(values ...any) error { return (*flow.Collector)(c).TryEmit(values) }

// A letterbox is the bolt that was added for one [DeadLetterSpout].
type letterbox struct {
	spout *component
	bolt  *BoltDeclarer
	// reaches has the spout, and the bolts downstream of it.
	reaches map[string]bool
}

// addDeadLetterBolts comes after the checkers, which may add groupings.
func (b *Builder) addDeadLetterBolts() {
	if !b.isCheckpointed() {
		return
	}
	declared := slices.Clone(b.components)
	nodes, paths := b.nodes()
	var boxes []letterbox
	for _, c := range declared {
		if c.deadLetters == nil || !c.Spout {
			continue
		}
		newBolt := c.deadLetters.DeadLetterBolt(nodes)
		if newBolt == nil {
			continue
		}
		box := letterbox{spout: c, bolt: b.Bolt(c.ID+graph.DeadLetterSuffix, newBolt), reaches: paths.Downstream(c.ID)}
		box.reaches[c.ID] = true
		c.declare([]Stream{{ID: DeadLetterStream, Fields: graph.FailureFields}})
		box.bolt.GlobalGrouping(c.ID).OnStream(DeadLetterStream)
		boxes = append(boxes, box)
	}
	for _, c := range declared {
		if !c.Spout && c.FailuresTo == "" {
			sendPoison(c, boxes)
		}
	}
}

// sendPoison subscribes the boxes of the spouts that feed a bolt to its poison.
func sendPoison(bolt *component, all []letterbox) {
	boxes := slices.DeleteFunc(slices.Clone(all), func(box letterbox) bool { return !box.reaches[bolt.ID] })
	if len(boxes) == 0 {
		return
	}
	(&BoltDeclarer{bolt}).FailuresTo(DeadLetterStream)
	if len(boxes) == 1 {
		boxes[0].bolt.GlobalGrouping(bolt.ID).OnStream(DeadLetterStream)
		return
	}
	// A tuple goes to the first of the spouts that it can have come from, or else to the first of all.
	chosen := func(failure *Tuple) int {
		source := failure.String(1)
		return max(0, slices.IndexFunc(boxes, func(box letterbox) bool { return box.reaches[source] }))
	}
	for i, box := range boxes {
		box.bolt.CustomGrouping(bolt.ID, func(tasks []int) Grouper {
			return func(failure *Tuple) []int {
				if chosen(failure) != i {
					return nil
				}
				return tasks[:1]
			}
		}).OnStream(DeadLetterStream)
	}
}

// nodes describes the components as they are so far.
func (b *Builder) nodes() (map[string]Node, graph.Paths) {
	nodes := map[string]Node{}
	for _, c := range b.components {
		nodes[c.ID] = nodeOf(c.Component)
	}
	return nodes, b.withoutUnknownSources().Paths()
}
