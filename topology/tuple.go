package topology

import (
	"bytes"
	"fmt"
	"slices"
	"time"

	"github.com/galestream/gale/internal/flow"
	"github.com/galestream/gale/internal/value"
)

// A Tuple is a list of values, named by its stream's fields. It never changes, and may be held for as long as needed,
// though it keeps the rest of its batch in memory. What is read from it is a copy.
//
// A value is nil, a bool, an integer, a float, a string, a []byte, a [time.Time], a slice of values, a map from
// strings to values, or an [Object]. It reads the same whether or not it crossed a process: see [Tuple.Value].
// A tuple holds at most 64 MiB.
//
// The methods that take an index panic if there is no such value, or if it is of another type. [Get] returns an error.
type Tuple flow.Tuple

// String returns value i, a string.
func (t *Tuple) String(i int) string { return string((*flow.Tuple)(t).Payload(i, value.String)) }

// Bytes returns value i, a []byte.
func (t *Tuple) Bytes(i int) []byte { return bytes.Clone((*flow.Tuple)(t).Payload(i, value.Bytes)) }

// Int returns value i, an integer of any width.
func (t *Tuple) Int(i int) int64 { return (*flow.Tuple)(t).Typed(i, value.Int).Int() }

// Float returns value i: a float, or the float nearest to an integer. [Get] refuses to round.
func (t *Tuple) Float(i int) float64 {
	if v := (*flow.Tuple)(t).Value(i); v.Kind() == value.Int {
		return float64(v.Int())
	}
	return (*flow.Tuple)(t).Typed(i, value.Float).Float()
}

// Bool returns value i, a bool.
func (t *Tuple) Bool(i int) bool { return (*flow.Tuple)(t).Typed(i, value.Bool).Bool() }

// Time returns value i, a time. It has its offset from UTC, but not its zone's name.
func (t *Tuple) Time(i int) time.Time { return (*flow.Tuple)(t).Typed(i, value.Time).Time() }

// Value returns value i as nil, bool, int64 (uint64 if too large), float64, string, []byte, time.Time, []any or
// map[string]any. An object is returned still wrapped, fit to be emitted again.
func (t *Tuple) Value(i int) any { return (*flow.Tuple)(t).Value(i).Any() }

// Values returns every [Tuple.Value].
func (t *Tuple) Values() []any { return (*flow.Tuple)(t).Values().All() }

// AppendKey appends to key bytes that are the same for two values exactly if a fields grouping takes them as equal.
// Append several values for a key of several fields. The bytes are for maps in memory, and not to be stored.
func (t *Tuple) AppendKey(key []byte, i int) []byte {
	return value.AppendKey(key, (*flow.Tuple)(t).Value(i))
}

// Len returns the number of t's values.
func (t *Tuple) Len() int { return len((*flow.Tuple)(t).Stream().Fields) }

// Fields returns the names of t's values.
func (t *Tuple) Fields() []string { return slices.Clone((*flow.Tuple)(t).Stream().Fields) }

// Index returns the index of the value called field, or -1.
func (t *Tuple) Index(field string) int { return slices.Index((*flow.Tuple)(t).Stream().Fields, field) }

// Stream returns the id of the stream that t was emitted on.
func (t *Tuple) Stream() string { return (*flow.Tuple)(t).Stream().ID }

// Source returns the id of the component that emitted t.
func (t *Tuple) Source() string {
	component, _ := (*flow.Tuple)(t).Source()
	return component
}

// SourceTask returns the task that emitted t.
func (t *Tuple) SourceTask() int {
	_, task := (*flow.Tuple)(t).Source()
	return task
}

// IsTick reports whether t is a tick: see [BoltDeclarer.TickEvery]. Ticks that a busy bolt misses are dropped.
func (t *Tuple) IsTick() bool { return (*flow.Tuple)(t).IsTick() }

// Failed reports whether t has been failed, by its bolt or by a wrong emit that was anchored to it. Do not call it while
// another goroutine may ack t, fail it or anchor to it.
func (t *Tuple) Failed() bool { return (*flow.Tuple)(t).Failed() }

// Object wraps a value of your own type, such as a struct, so that it can be emitted. Read it with [Get].
//
// It is encoded at once, as CBOR, honouring cbor and json tags and encoding.BinaryMarshaler. A type that would lose
// something, such as an unexported or interface-typed field, makes the emit fail; tag a field cbor:"-" to leave it out.
// So does a value that contains itself, is nested more than 100 deep, or has a time that RFC 3339 cannot express.
func Object(v any) any { return value.EncodeObject(v) }

// Get returns the value called field as a T: an [Object]'s type, or any type that a plain value fits, such as
// int32 or []string. Nil gives the zero T.
//
// It refuses to lose anything: a T that lacks one of the object's fields is an error, and so is an array that is too
// short, or a float that would round a number. Further fields and items of T stay zero.
func Get[T any](t *Tuple, field string) (T, error) {
	var result T
	tuple, i := (*flow.Tuple)(t), t.Index(field)
	if i < 0 {
		return result, fmt.Errorf("%s has no field %q: its fields are %q", tuple.Describe(), field, t.Fields())
	}
	if err := value.Decode(tuple.Value(i), &result); err != nil {
		var zero T
		return zero, fmt.Errorf("field %q of %s holds %s, which is no %T: %w", field, tuple.Describe(), tuple.Value(i).Kind(), result, err)
	}
	return result, nil
}
