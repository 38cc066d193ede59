package flow

import (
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

// wideShuffle is the most tasks that a shuffle deals to one tuple at a time, whatever their speed.
const wideShuffle = 8

// deal returns the shuffle's next lane that has credit, or nil. Over many fast tasks it deals in short runs, since
// batches of one tuple would cost more than the tuples' own work.
func (o *Output) deal(r *route) *lane {
	if r.stay > 1 {
		return o.dealFromHome(r)
	}
	for range r.candidates {
		l := o.laneAt(r, r.next)
		hasRoom := o.hasRoom(l)
		r.dealt++
		if !hasRoom || len(r.candidates) <= wideShuffle || r.hasEndedRun(l) {
			r.moveOn()
		}
		if hasRoom {
			return l
		}
	}
	return nil
}

const (
	// sendersPerStay is how many senders lengthen a shuffle's runs by one.
	sendersPerStay = 16
	// fastRunLength is that of a task which takes 10 µs for a tuple.
	fastRunLength = 10
)

// dealFromHome is [Output.deal] for many senders. If each dealt to every receiver, a receiver's credit would be divided among
// all of them, and a batch would have a tuple or two. So each stays with one receiver for as many runs as there are senders to
// even that out. It goes on to the next ones only for want of credit, and comes home at each flush.
//
// If the receivers are fast it tries only a few, and then waits. Their queues are full for want of processors, and to spread
// over all of them would only make the batches small.
func (o *Output) dealFromHome(r *route) *lane {
	home, reach := o.laneAt(r, r.home), len(r.candidates)
	if home.runLength >= fastRunLength {
		reach = wideShuffle
	}
	for range reach {
		if (r.next-r.home+len(r.candidates))%len(r.candidates) >= reach {
			r.next = r.home
		}
		l := o.laneAt(r, r.next)
		if !o.hasRoom(l) {
			r.next = r.after(r.next)
			continue
		}
		r.dealt++
		if r.hasEndedRun(home) {
			r.moveOn()
			r.home = r.next
		}
		return l
	}
	return nil
}

// comeHome is called when all of a task's batches have left.
func (s *outStream) comeHome() {
	for _, r := range s.routes {
		if r.stay > 1 {
			r.next = r.home
		}
	}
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

// hasEndedRun reports whether a wide shuffle has dealt enough to a lane. Runs start short, and grow with each task's share so
// far, so that the shares are always nearly even.
func (r *route) hasEndedRun(l *lane) bool {
	const runsInShare = 16
	return r.dealt >= l.runLength*r.stay || r.dealt*runsInShare*len(r.candidates) >= r.dealtBefore*r.stay
}

func (r *route) moveOn() {
	r.dealtBefore += r.dealt
	r.next, r.dealt = r.after(r.next), 0
}

func (r *route) after(place int) int {
	if place+1 == len(r.candidates) {
		return 0
	}
	return place + 1
}
