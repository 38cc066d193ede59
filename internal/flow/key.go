package flow

import (
	"time"

	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/value"
)

// timers is the source of timers' tuples.
var timers = &Component{ID: "__system", Streams: []*Stream{{Stream: graph.Stream{ID: "__timer", Fields: []string{"timer", "at"}}}}}

// A Firing names a timer, and says when it was due.
type Firing struct {
	Name string
	At   time.Time
	Hash uint64
	Key  []byte
}

// A Timer is one that has come due.
type Timer struct {
	Firing
	IsByClock bool
	// IsByEnd says that the watermark has not reached the timer, which rings because the input has ended.
	IsByEnd bool
	// Source, unless nil, replaces a firing with the next that is due, and reports whether it has.
	Source func(*Firing) bool
}

// BecomeNext is for a bolt that has dealt with t, and keeps neither it nor its tuple. It makes both stand for the next timer
// that is due, if the bolt may take that in the same call, which costs far less than another tuple.
func (t *Timer) BecomeNext() bool { return t.Source != nil && t.Source(&t.Firing) }

func (t *Timer) values() []byte {
	values, _ := value.Append(value.AppendString(nil, t.Name), t.At) // a time cannot be refused
	return values
}

// Timer returns the timer that t stands for, or nil.
func (t *Tuple) Timer() *Timer { return t.delivery.timer }

// State returns what was last given to [Task.SetState] for the task that t was delivered to. It is nil for a tick.
func (t *Tuple) State() any {
	if owner := t.delivery.owner; owner != nil {
		return owner.state
	}
	return nil
}

// SetState gives the task's tuples their [Tuple.State]. No instance may be running.
func (t *Task) SetState(state any) { t.state = state }

// Key returns the key by which t was routed to its task, as [value.AppendKey] writes its values, and that key's hash. Both
// are zero under a global grouping. There is none under any other but a fields grouping, nor for a tick. The key may
// alias the tuple, and must not be changed.
func (t *Tuple) Key() (key []byte, hash uint64, ok bool) {
	d := t.delivery
	if d.timer != nil {
		return d.timer.Key, d.timer.Hash, true
	}
	if d.owner == nil {
		return nil, 0, false
	}
	s := t.Stream().subscriptionOf(d.owner.component)
	if s == nil {
		return nil, 0, false
	}
	if !s.isByFields {
		return nil, 0, s.input.Grouping == graph.Global
	}
	if key, hash, ok := keyInPlace(t.Values(), s.keys); ok {
		return key, hash, true
	}
	key, hash = copyKey(t.Values(), s.keys)
	return key, hash, true
}

// subscriptionOf returns nil if the bolt has none.
func (s *Stream) subscriptionOf(bolt *Component) *subscription {
	for _, candidate := range s.subscriptions {
		if candidate.bolt == bolt {
			return candidate
		}
	}
	return nil
}

func copyKey(values value.Value, places []int) (key []byte, hash uint64) {
	key = make([]byte, 0, min(len(values), usualKeyBytes))
	for _, place := range places {
		v := values.At(place)
		key, hash = value.AppendKey(key, v), value.Hash(hash, v)
	}
	return key, hash
}

// usualKeyBytes is the room with which a copied key starts.
const usualKeyBytes = 64

// keyInPlace spares the usual tuple a copy. Strings and integers that follow one another are their own key.
func keyInPlace(values value.Value, places []int) (key []byte, hash uint64, ok bool) {
	if len(places) == 0 {
		return nil, 0, true
	}
	first := values.At(places[0])
	rest := first
	for i, place := range places {
		if place != places[0]+i || rest.Kind() != value.String && rest.Kind() != value.Int {
			return nil, 0, false
		}
		hash, rest = value.Hash(hash, rest), rest.Next()
	}
	size := len(first) - len(rest)
	return first[:size:size], hash, true
}
