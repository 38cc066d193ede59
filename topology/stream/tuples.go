package stream

import (
	"fmt"

	"github.com/galestream/gale/internal/flow"
	"github.com/galestream/gale/topology"
)

// FromTuples returns a stream of the tuples that a spout or a bolt emits on one of its streams, such as
// [topology.DefaultStream]. An error from read is dealt with as one in [FlatMap] is.
//
// The result can be timed only if watermarks reach it from a [topology.WatermarkSpout]. Those allow for disorder already,
// so give [Stream.Timed] a disorder of 0.
func FromTuples[T any](b *topology.Builder, id, source, stream string, read func(*topology.Tuple) (T, error)) *Stream[T] {
	n := pipelineOf(b).add(id, callSite())
	n.role = tuplesRole
	n.needFunction(read == nil)
	out := newStream[T](n)
	open := func(t *task) handler {
		c, next, record := t.caller(n), output(t, out), new(T)
		return handler{execute: func(in *flow.Tuple) error {
			tuple := (*topology.Tuple)(in)
			call := func() (err error) {
				*record, err = read(tuple)
				return err
			}
			err := c.try(call)
			if err == nil || c.retry(err, fmt.Sprint(tuple.Values()), call) {
				next(record)
			}
			return nil
		}}
	}
	n.declare = func(c *component) { c.wire(c.addBolt(open).ShuffleGrouping(source).OnStream(stream)) }
	return out
}

// checkTuples returns the problems of the component of a [FromTuples].
func checkTuples(c *component, self topology.Node, graph map[string]topology.Node) (problems []string) {
	in := self.Inputs[0]
	if _, exists := graph[in.Source].Outputs[in.Stream]; !exists {
		return []string{fmt.Sprintf("(%s) reads stream %q of %q, which no component declares", c.head.place, in.Stream, in.Source)}
	}
	switch n := c.stampNode(); {
	case n == nil:
	case !self.SendsWatermarks:
		problems = append(problems, fmt.Sprintf("(%s) is timed, but gets no watermarks: make the spout before it a topology.WatermarkSpout", n.place))
	case n.stamp.disorder != 0:
		problems = append(problems, fmt.Sprintf("(%s) is timed by its spout's watermarks, so its disorder must be 0", n.place))
	}
	return problems
}

// ToTuples adds a bolt called id, which emits a tuple with the given fields for each record, on its default stream. Other
// bolts, shell ones too, subscribe to it as to any bolt.
func (s *Stream[T]) ToTuples(id string, valuesOf func(T) []any, fields ...string) *End {
	n := s.node.pipeline.add(id, callSite())
	n.role, n.keepsOrder = hopRole, true
	n.needFunction(valuesOf == nil)
	n.read(s.node, laneLink(s, n))
	open := func(t *task) handler {
		c, out := t.caller(n), t.out.OnStream(topology.DefaultStream)
		var anchor [1]*flow.Tuple
		records := relayed(t, s.codec, func(record *T) {
			var values []any
			if attempt(c, s, record, func() error { values = valuesOf(*record); return nil }) {
				out.Emit(anchor[:], values)
			}
		})
		return handler{execute: func(in *flow.Tuple) error {
			anchor[0] = in
			return records.execute(in)
		}}
	}
	n.declare = func(c *component) { c.wire(c.addBolt(open).Emits(topology.Stream{Fields: fields})) }
	return &End{n}
}
