// Package queries says what a query of state is: which function answers it, how its key is written, and what its answer
// holds. Callers and workers both use it. It does no I/O.
package queries

import (
	"encoding/json"
	"fmt"
	"reflect"

	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/schema"
	"github.com/galestream/gale/internal/value"
)

// StoredSuffix follows a function's name in that of its twin, which answers with [Answer.Stored]. No state or operator
// has a space in its name.
const StoredSuffix = " as stored"

// MaxAnswerBytes bounds what one key holds, as it is stored.
const MaxAnswerBytes = 1 << 20

// A Queryable is a state that answers queries.
type Queryable struct {
	// Name follows the topology's in the name of the function.
	Name      string
	Component string
	State     graph.State
	// Mark has the type that a query's argument is read as.
	Mark
	// Encode returns the values of the grouping's fields, one after another, for an addressable Key.
	Encode func(key reflect.Value) (value.Value, error)
	// Show, unless nil, turns what is stored into what the user knows it as.
	Show func(stored []byte) (schema.Whole, error)
}

// Function returns the name by which q is called in a topology.
func (q *Queryable) Function(topology string) string { return topology + ":" + q.Name }

// A Key is one as state has it.
type Key struct {
	Hash  uint64
	Bytes []byte
}

// ParseKey returns the key that a query's argument stands for.
func (q *Queryable) ParseKey(args string) (Key, error) {
	typed := reflect.New(q.Key).Elem()
	if err := readKey(args, typed); err != nil {
		return Key{}, fmt.Errorf("%.200q is not a key of %s, which is a %s: %w", args, q.Name, q.Key, err)
	}
	values, err := q.Encode(typed)
	if err != nil {
		return Key{}, fmt.Errorf("%.200q is not a key of %s: it holds %w", args, q.Name, err)
	}
	var key Key
	for v := values; len(v) > 0; v = v.Next() {
		key = Key{value.Hash(key.Hash, v), value.AppendKey(key.Bytes, v)}
	}
	return key, nil
}

// CheckLike fails if key has values of other types than one that is stored. Such a key is never found, and the caller must
// not take that for an answer.
func (q *Queryable) CheckLike(key Key, stored []byte) error {
	for a, b := value.Value(key.Bytes), value.Value(stored); len(a) > 0 && len(b) > 0; a, b = a.Next(), b.Next() {
		if asked, found := familyOf(a), familyOf(b); asked != found && asked != value.Nil && found != value.Nil {
			return fmt.Errorf("%s is queried by %s, but has a key that holds %s in place of %s: give query.By the type that the tuples have",
				q.Name, q.Key, found, asked)
		}
	}
	return nil
}

func familyOf(v value.Value) value.Kind {
	if v.Kind() == value.Uint {
		return value.Int
	}
	return v.Kind()
}

// An Answer is the result of a query, as JSON.
type Answer struct {
	Found bool `json:"found"`
	// One of Value and Stored is set if the key was found. Stored is for Go, which needs unexported fields too.
	Value  json.RawMessage `json:"value,omitempty"`
	Stored []byte          `json:"stored,omitempty"`
	// Checkpoint is the number of the one that was read, or 0 before the first.
	Checkpoint int64 `json:"checkpoint"`
}

// Answer makes one of a key's entries, of which there may be none.
func (q *Queryable) Answer(pieces []schema.Piece, checkpoint int64, asStored bool) (string, error) {
	answer := Answer{Found: len(pieces) > 0, Checkpoint: checkpoint}
	if answer.Found {
		whole, err := q.whole(pieces)
		if err == nil && asStored {
			answer.Stored = whole.Data
		} else if err == nil {
			answer.Value, err = whole.JSON()
		}
		if err != nil {
			return "", fmt.Errorf("cannot show the value of %s: %w", q.Name, err)
		}
	}
	text, err := json.Marshal(answer)
	return string(text), err
}

func (q *Queryable) whole(pieces []schema.Piece) (schema.Whole, error) {
	if q.Show != nil {
		return q.Show(pieces[0].Value)
	}
	return schema.Join(q.State, pieces)
}
