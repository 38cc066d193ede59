package flow

import (
	"time"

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
	// keys repeats the subscription's, which saves an emit a load.
	keys []int
	// next is the place at which a shuffle deals next, and dealt counts the tuples that it has dealt there in a row.
	next, dealt int
	// stay is above 1 for a shuffle from many tasks to many, which has a home. See [Output.dealFromHome].
	stay, home int
	// dealtBefore counts the tuples of a shuffle's earlier runs.
	dealtBefore int
	// isWatched says that [Output.watchHome] is waiting. It sets spreadsUntil, which is otherwise 0.
	isWatched    bool
	spreadsUntil time.Duration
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

func newRoute(t *Task, s *subscription) *route {
	r := &route{subscription: s, rule: rules[s.input.Grouping], keys: s.keys, candidates: t.exchange.candidatesOf(s)}
	r.next = t.wiring.ID % len(r.candidates) // so that senders do not all start at the same task
	if r.rule == toNext && len(r.candidates) > wideShuffle {
		r.stay, r.home = max(t.component.Tasks.Len()/sendersPerStay, 1), r.next
	}
	return r
}

// openLaneFor returns the lane to the owner of a key that is not encoded yet. It returns nil if that has no credit, or
// if the key is of a type that must be encoded to be hashed.
func (o *Output) openLaneFor(r *route, key any) *lane {
	var hash uint64
	if text, isString := key.(string); isString {
		hash = value.HashString(text)
	} else if n, isInt := key.(int); isInt {
		hash = value.HashInt(int64(n))
	} else if n, isInt64 := key.(int64); isInt64 {
		hash = value.HashInt(n)
	} else {
		return nil
	}
	l := o.laneAt(r, keyspace.Owner(hash, len(r.candidates)))
	if !o.hasRoom(l) {
		return nil
	}
	return l
}

// route writes a copy of an encoded tuple for each task that the groupings of c's stream pick, and returns their number.
func (o *Output) route(c *Collector, encoded record, l lineage, extra *routing) (copies int) {
	for i, r := range c.stream.routes {
		// A shuffle leaves its lane open, so that the first task with credit gets the copy.
		sendOn := func(picked *lane) {
			if extra != nil && extra.isListed {
				if picked == nil {
					picked = o.dealAtOnce(r)
				}
				extra.receivers = append(extra.receivers, picked.to)
			}
			o.writeCopy(encoded, l, target{r, picked})
			copies++
		}
		firstTask := r.bolt.Tasks.First
		switch r.rule {
		case toNext:
			sendOn(nil)
		case toKeysOwner:
			sendOn(o.laneAt(r, keyspace.Owner(r.hash(encoded), len(r.candidates))))
		case toLessUsedOwner:
			sendOn(o.lessUsedOwner(r, r.hash(encoded)))
		case toFirst:
			sendOn(o.laneAt(r, 0))
		case toAll:
			for place := range r.candidates {
				sendOn(o.laneAt(r, place))
			}
		case toChosen:
			for _, task := range extra.chosen[i] {
				sendOn(o.laneAt(r, task-firstTask))
			}
		case toNamed:
			if r.bolt.Tasks.Contains(c.receiver) {
				sendOn(o.laneAt(r, c.receiver-firstTask))
			}
		}
	}
	return copies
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

// hash returns that of a tuple's key.
func (r *route) hash(tuple record) (hash uint64) {
	values := tuple.values()
	for _, key := range r.keys {
		hash = value.Hash(hash, values.At(key))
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

// openLane returns the target's lane if it can take a tuple now, or for a shuffle the next one that can. It returns nil
// for want of credit.
func (o *Output) openLane(t target) *lane {
	if t.lane == nil {
		return o.deal(t.route)
	}
	if o.hasRoom(t.lane) {
		return t.lane
	}
	return nil
}
