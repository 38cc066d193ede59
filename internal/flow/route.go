package flow

import (
	"math/bits"
	"slices"

	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/value"
)

// A Chooser is a custom grouping: it returns the tasks that receive a tuple.
type Chooser func(*Tuple) []int

// An output is one task's side of a stream.
type output struct {
	id string
	// stream is nil if the component does not declare it.
	stream *Stream
	index  uint16
	routes []*route
	// inspected says that user code sees each tuple before it is routed.
	inspected bool
	// guarded says that an emit can be refused for where it goes: see [Outbox.admit].
	guarded bool
	// quick is the route for [Collector.emitQuickly], or nil.
	quick *route

	emitted, transferred, acked, failed int64
	completeNanos                       float64
}

// A route is one task's side of a subscription.
type route struct {
	bolt *Component
	rule rule
	// edges lead to the candidate tasks, in order of id.
	edges []*edge
	// next is the place in edges at which a shuffle deals next.
	next int
	// dealt counts the tuples that it has dealt there in a row.
	dealt int
	// keys are the places of the values that a keyed grouping hashes.
	keys []int
	// used counts, for each edge, what a partial-key grouping has sent on it.
	used   []int64
	choose Chooser
}

type rule uint8

const (
	deal rule = iota
	byKey
	byTwoKeys
	toAll
	toFirst
	toNamed
	toChosen
)

var rules = map[graph.Grouping]rule{
	graph.Shuffle: deal, graph.None: deal, graph.LocalOrShuffle: deal, graph.Fields: byKey, graph.PartialKey: byTwoKeys,
	graph.All: toAll, graph.Global: toFirst, graph.Direct: toNamed, graph.Custom: toChosen,
}

func (o *Outbox) newRoute(stream *Stream, s subscription) *route {
	r := &route{bolt: s.bolt, rule: rules[s.input.Grouping]}
	tasks := slices.Collect(s.bolt.Tasks.All())
	if s.input.Grouping == graph.LocalOrShuffle && slices.ContainsFunc(tasks, o.IsLocal) {
		tasks = slices.DeleteFunc(tasks, func(task int) bool { return !o.IsLocal(task) })
	}
	for _, task := range tasks {
		r.edges = append(r.edges, o.edgeTo(task))
	}
	r.next = o.Task % len(r.edges) // so that senders do not all start at the same task
	for _, field := range s.input.Fields {
		r.keys = append(r.keys, slices.Index(stream.Fields, field))
	}
	switch r.rule {
	case byTwoKeys:
		r.used = make([]int64, len(r.edges))
	case toChosen:
		r.choose = o.NewChooser(s.bolt.ID, s.input, tasks)
	default:
	}
	return r
}

// A target is where one copy of a tuple goes. A shuffle leaves the edge open until some task has credit.
type target struct {
	route *route
	edge  *edge
}

// route sends a copy of the tuple in o.values to each task that the stream's groupings pick. Unless listed is nil,
// it adds those tasks to it.
func (o *Outbox) route(c *Collector, l *lineage, chosen [][]int, listed *[]int) {
	for i, r := range c.output.routes {
		put := func(e *edge) {
			if listed != nil {
				if e == nil {
					e = o.dealAtOnce(r)
				}
				*listed = append(*listed, e.to)
			}
			o.put(r, e, l)
		}
		switch r.rule {
		case deal:
			put(nil)
		case byKey:
			place, _ := bits.Mul64(r.hash(o.values), uint64(len(r.edges)))
			put(r.edges[place])
		case byTwoKeys:
			put(r.lessUsed(r.hash(o.values)))
		case toAll:
			for _, e := range r.edges {
				put(e)
			}
		case toFirst:
			put(r.edges[0])
		case toNamed:
			if r.bolt.Tasks.Contains(c.task) {
				put(r.edges[c.task-r.bolt.Tasks.First])
			}
		case toChosen:
			for _, task := range chosen[i] {
				put(r.edges[task-r.bolt.Tasks.First])
			}
		}
	}
}

func (r *route) advance() {
	r.dealt = 0
	if r.next++; r.next == len(r.edges) {
		r.next = 0
	}
}

func (r *route) hash(values value.Value) (h uint64) {
	for _, key := range r.keys {
		h = value.Hash(h, values.At(key))
	}
	return h
}

// lessUsed picks, of the two tasks that a key may go to, the one that this sender has used less.
func (r *route) lessUsed(hash uint64) *edge {
	n := uint64(len(r.edges))
	first, rest := bits.Mul64(hash, n)
	step, _ := bits.Mul64(rest, n-1)
	if second := (first + 1 + step) % n; r.used[second] < r.used[first] {
		first = second
	}
	r.used[first]++
	return r.edges[first]
}

// available returns the target's edge if it can take a tuple now, or for a shuffle the next one that can.
func (o *Outbox) available(t target) *edge {
	switch {
	case t.edge == nil:
		return o.deal(t.route)
	case o.ready(t.edge):
		return t.edge
	}
	return nil
}

// wideShuffle is the most tasks that a shuffle deals to one tuple at a time, whatever their speed.
const wideShuffle = 8

// deal returns the shuffle's next edge that has credit, or nil. Over many fast tasks it deals in short runs, since
// batches of one tuple would cost more than the tuples' own work.
func (o *Outbox) deal(r *route) *edge {
	for range r.edges {
		e := r.edges[r.next]
		ready := o.ready(e)
		if r.dealt++; !ready || len(r.edges) <= wideShuffle || r.dealt >= e.run {
			r.advance()
		}
		if ready {
			return e
		}
	}
	return nil
}

// dealAtOnce is [Outbox.deal] for a shuffle that has to choose even if no task has credit.
func (o *Outbox) dealAtOnce(r *route) *edge {
	e := o.deal(r)
	if e == nil {
		e = r.edges[r.next]
		r.advance()
	}
	return e
}
