package keyed

import (
	"bytes"
	"errors"
	"unsafe"
)

var errChanged = errors.New("a value was changed without Edit or Set, or after the call that edited it; such a change can be lost")

// A watcher remembers how the values that a user has seen were encoded, to notice a change that the cache was not told of.
type watcher struct {
	task  *Task
	state string
	codec codec
	seen  map[string]sighting
	// recent are the ids that have been read in this turn.
	recent []string
}

type sighting struct {
	value   unsafe.Pointer
	encoded []byte
	turn    uint32
}

func newWatcher(t *Task, state string, codec codec) *watcher {
	return &watcher{task: t, state: state, codec: codec, seen: map[string]sighting{}}
}

func (w *watcher) encode(value unsafe.Pointer) []byte {
	encoded, err := w.codec.AppendFrom(nil, value)
	w.task.must(w.state, err)
	return encoded
}

func (w *watcher) remember(id string, value unsafe.Pointer) {
	w.seen[id] = sighting{value, w.encode(value), w.task.turn}
}

func (w *watcher) reading(id string, value unsafe.Pointer) {
	if s, isSeen := w.seen[id]; isSeen && s.turn == w.task.turn {
		return
	}
	w.verify(id)
	w.remember(id, value)
	w.recent = append(w.recent, id)
}

// editing allows a change that was made since a read in this turn: a user may get a value, change it, and set it.
func (w *watcher) editing(id string) {
	w.verifyEarlier(id)
	delete(w.seen, id)
}

// verifyEarlier verifies a value that was last seen in an earlier turn.
func (w *watcher) verifyEarlier(id string) {
	if w.seen[id].turn != w.task.turn {
		w.verify(id)
	}
}

func (w *watcher) verify(id string) {
	if s, isSeen := w.seen[id]; isSeen && !bytes.Equal(s.encoded, w.encode(s.value)) {
		w.task.must(w.state, errChanged)
	}
}

// leaving keeps watch on a value whose cell is about to be used for another.
func (w *watcher) leaving(id string, value unsafe.Pointer, values valueType) {
	if s := w.seen[id]; s.value == value {
		s.value = values.newValue()
		values.assign(s.value, value)
		w.seen[id] = s
	}
}

func (w *watcher) endTurn() {
	for _, id := range w.recent {
		w.verify(id)
	}
	w.recent = w.recent[:0]
}
