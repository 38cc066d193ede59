package keyed

import (
	"bytes"
	"errors"
)

var errChanged = errors.New("a value was changed without Edit or Set, or after the call that edited it; such a change can be lost")

// A watcher remembers how the values that a user has seen were encoded, to notice a change that the cache was not told of.
type watcher[T any] struct {
	task  *Task
	state string
	codec codec[T]
	seen  map[string]sighting[T]
	// recent are the ids that have been read in this turn.
	recent []string
}

type sighting[T any] struct {
	value   *T
	encoded []byte
	turn    uint32
}

func newWatcher[T any](t *Task, state string, codec codec[T]) *watcher[T] {
	return &watcher[T]{task: t, state: state, codec: codec, seen: map[string]sighting[T]{}}
}

func (w *watcher[T]) encode(value *T) []byte {
	encoded, err := w.codec.Append(nil, value)
	w.task.must(w.state, err)
	return encoded
}

func (w *watcher[T]) remember(id string, value *T) {
	w.seen[id] = sighting[T]{value, w.encode(value), w.task.turn}
}

func (w *watcher[T]) reading(id string, value *T) {
	if s, isSeen := w.seen[id]; isSeen && s.turn == w.task.turn {
		return
	}
	w.verify(id)
	w.remember(id, value)
	w.recent = append(w.recent, id)
}

// editing allows a change that was made since a read in this turn: a user may get a value, change it, and set it.
func (w *watcher[T]) editing(id string) {
	w.verifyEarlier(id)
	delete(w.seen, id)
}

// verifyEarlier verifies a value that was last seen in an earlier turn.
func (w *watcher[T]) verifyEarlier(id string) {
	if w.seen[id].turn != w.task.turn {
		w.verify(id)
	}
}

func (w *watcher[T]) verify(id string) {
	if s, isSeen := w.seen[id]; isSeen && !bytes.Equal(s.encoded, w.encode(s.value)) {
		w.task.must(w.state, errChanged)
	}
}

// leaving keeps watch on a value whose cell is about to be used for another.
func (w *watcher[T]) leaving(id string, value *T) {
	if s := w.seen[id]; s.value == value {
		copied := *value
		s.value = &copied
		w.seen[id] = s
	}
}

func (w *watcher[T]) endTurn() {
	for _, id := range w.recent {
		w.verify(id)
	}
	w.recent = w.recent[:0]
}
