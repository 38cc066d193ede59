package flow

import (
	"slices"

	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/keyspace"
	"github.com/galestream/gale/internal/value"
)

// A Chooser is a custom grouping: it returns the tasks that receive a tuple.
type Chooser func(*Tuple) []int

// A route is one task's side of a subscription.
type route struct {
	*subscription
	rule rule
	// candidates are the tasks that it may pick, in order. A place is an index into them.
	candidates []int
	// lanes remembers, by place, the lanes that have been used. It stays nil if there are over maxDenseRoute candidates.
	lanes []*lane
	// keys are the places of the values that a keyed grouping hashes.
	keys []int
	// next is the place at which a shuffle deals next, and dealt counts the tuples that it has dealt there in a row.
	next, dealt int
}

// maxDenseRoute is the most candidates for which a route keeps a table of lanes. With more it looks each lane up in a
// map, so that memory follows the lanes in use, and not the senders times the receivers.
const maxDenseRoute = 1024

// A rule is a grouping as a route follows it.
type rule uint8

const (
	toNext rule = iota
	toKeysOwner
	toLessUsedOwner
	toAll
	toFirst
	toNamed
	toChosen
)

var rules = map[graph.Grouping]rule{
	graph.Shuffle: toNext, graph.None: toNext, graph.LocalOrShuffle: toNext,
	graph.Fields: toKeysOwner, graph.PartialKey: toLessUsedOwner,
	graph.All: toAll, graph.Global: toFirst, graph.Direct: toNamed, graph.Custom: toChosen,
}

func newRoute(t *Task, stream *Stream, s *subscription) *route {
	r := &route{subscription: s, rule: rules[s.input.Grouping], candidates: t.exchange.candidatesOf(s)}
	r.next = t.wiring.ID % len(r.candidates) // so that senders do not all start at the same task
	for _, field := range s.input.Fields {
		r.keys = append(r.keys, slices.Index(stream.Fields, field))
	}
	return r
}

// route writes a copy of the tuple for each task that the stream's groupings pick. Receiver is that of a direct emit,
// and chosen has what the custom groupings returned, by route.
func (o *Output) route(e *emission, values []any, receiver int, chosen [][]int) (err error) {
	for i, r := range e.stream.routes {
		switch r.rule {
		case toNext:
			err = o.writeCopy(e, values, r, nil)
		case toKeysOwner:
			err = o.writeCopy(e, values, r, o.laneAt(r, keyspace.Owner(o.hash(r, values), len(r.candidates))))
		case toLessUsedOwner:
			err = o.writeCopy(e, values, r, o.lessUsedOwner(r, o.hash(r, values)))
		case toFirst:
			err = o.writeCopy(e, values, r, o.laneAt(r, 0))
		case toAll:
			err = o.writeCopies(e, values, r, r.candidates)
		case toChosen:
			err = o.writeCopies(e, values, r, chosen[i])
		case toNamed:
			if r.bolt.Tasks.Contains(receiver) {
				err = o.writeCopies(e, values, r, []int{receiver})
			}
		}
		if err != nil {
			return err
		}
	}
	if e.copies == 0 {
		return o.writeNowhere(e.stream, values)
	}
	return nil
}

// writeCopies is for a route whose candidates are all of its bolt's tasks.
func (o *Output) writeCopies(e *emission, values []any, r *route, tasks []int) error {
	for _, task := range tasks {
		if err := o.writeCopy(e, values, r, o.laneAt(r, task-r.bolt.Tasks.First)); err != nil {
			return err
		}
	}
	return nil
}

// laneAt returns the lane to one of r's candidates.
func (o *Output) laneAt(r *route, place int) *lane {
	if place < len(r.lanes) && r.lanes[place] != nil {
		return r.lanes[place]
	}
	return o.findLane(r, place)
}

func (o *Output) findLane(r *route, place int) *lane {
	l := o.laneTo(r.candidates[place])
	if len(r.candidates) <= maxDenseRoute {
		if r.lanes == nil {
			r.lanes = make([]*lane, len(r.candidates))
		}
		r.lanes[place] = l
	}
	return l
}

// hash returns that of the tuple's key. A value that cannot be encoded is left out: the emit is about to be refused.
func (o *Output) hash(r *route, values []any) (hash uint64) {
	if len(r.keys) == 1 {
		if hash, isScalar := value.HashScalar(values[r.keys[0]]); isScalar {
			return hash
		}
	}
	for _, key := range r.keys {
		if encoded, err := value.Append(o.key[:0], values[key]); err == nil {
			o.key = encoded
			hash = value.Hash(hash, encoded)
		}
	}
	return hash
}

// lessUsedOwner picks, of the two tasks that a key may go to, the one to which this sender has sent fewer such tuples.
func (o *Output) lessUsedOwner(r *route, hash uint64) *lane {
	picked := o.laneAt(r, keyspace.Owner(hash, len(r.candidates)))
	second := o.laneAt(r, keyspace.SecondOwner(hash, len(r.candidates)))
	if second.partialKeys < picked.partialKeys {
		picked = second
	}
	picked.partialKeys++
	return picked
}

// openLane returns l if it can take a tuple now, or for a shuffle, which has no lane yet, the next one that can.
// It returns nil for want of credit.
func (o *Output) openLane(r *route, l *lane) *lane {
	if l == nil {
		return o.deal(r)
	}
	if o.hasRoom(l) {
		return l
	}
	return nil
}

// wideShuffle is the most tasks that a shuffle deals to one tuple at a time, whatever their speed.
const wideShuffle = 8

// deal returns the shuffle's next lane that has credit, or nil. Over many fast tasks it deals in short runs, since
// batches of one tuple would cost more than the tuples' own work.
func (o *Output) deal(r *route) *lane {
	for range r.candidates {
		l := o.laneAt(r, r.next)
		hasRoom := o.hasRoom(l)
		r.dealt++
		if !hasRoom || len(r.candidates) <= wideShuffle || r.dealt >= l.runLength {
			r.moveOn()
		}
		if hasRoom {
			return l
		}
	}
	return nil
}

// dealAtOnce is [Output.deal] for a shuffle that has to name its receiver now, even if no task has credit.
func (o *Output) dealAtOnce(r *route) *lane {
	l := o.deal(r)
	if l == nil {
		l = o.laneAt(r, r.next)
		r.moveOn()
	}
	return l
}

func (r *route) moveOn() {
	r.dealt = 0
	r.next++
	if r.next == len(r.candidates) {
		r.next = 0
	}
}
