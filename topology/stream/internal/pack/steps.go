package pack

import (
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/galestream/gale/internal/schema"
)

// A step packs one part of a value, at an offset within it. Structs and arrays are flattened into their parts' steps.
type step struct {
	action action
	offset uintptr
	// size is that of the bytes to copy, or of a slice's item.
	size uintptr
	// inner are the steps of a slice's item, or of what a pointer points to.
	inner  []step
	goType reflect.Type
	stored schema.Untyped
}

type action uint8

const (
	// copyBytes takes neighbouring numbers and booleans as they lie in memory.
	copyBytes action = iota
	packString
	packTime
	packSlice
	packPointer
	// useStoredForm is for the rare and the awkward: maps, types that encode themselves, and types inside themselves.
	useStoredForm
)

// maxUnrolled is the longest array that gets steps for each item.
const maxUnrolled = 64

type compiler struct {
	enclosing []reflect.Type
	// layout describes the steps, so that types with equal descriptions have equal encodings.
	layout []byte
}

// compile appends to steps those of a value of type t at an offset.
func (c *compiler) compile(steps []step, t reflect.Type, offset uintptr) []step {
	c.layout = fmt.Appendf(c.layout, "%s@%d(", t, offset)
	defer func() { c.layout = append(c.layout, ')') }()
	if schema.IsTime(t) {
		return append(steps, step{action: packTime, offset: offset, stored: schema.ForType(reflect.TypeFor[time.Time]())})
	}
	if schema.HasOwnForm(t) || t.Kind() == reflect.Map || slices.Contains(c.enclosing, t) {
		return append(steps, step{action: useStoredForm, offset: offset, stored: schema.ForType(t)})
	}
	c.enclosing = append(c.enclosing, t)
	defer func() { c.enclosing = c.enclosing[:len(c.enclosing)-1] }()

	switch t.Kind() {
	case reflect.String:
		return append(steps, step{action: packString, offset: offset})
	case reflect.Slice:
		return append(steps, step{action: packSlice, offset: offset, size: t.Elem().Size(), inner: c.compile(nil, t.Elem(), 0), goType: t})
	case reflect.Pointer:
		return append(steps, step{action: packPointer, offset: offset, inner: c.compile(nil, t.Elem(), 0), goType: t.Elem()})
	case reflect.Array:
		return c.compileArray(steps, t, offset)
	case reflect.Struct:
		for field := range t.Fields() {
			if schema.IsStored(field) {
				c.layout = append(c.layout, field.Name...)
				steps = c.compile(steps, field.Type, offset+field.Offset)
			}
		}
		return steps
	default:
		return appendCopy(steps, offset, t.Size())
	}
}

func (c *compiler) compileArray(steps []step, t reflect.Type, offset uintptr) []step {
	itemSize := t.Elem().Size()
	if isOneCopy(c.compile(nil, t.Elem(), 0), itemSize) {
		return appendCopy(steps, offset, t.Size())
	}
	if t.Len() > maxUnrolled {
		return append(steps, step{action: useStoredForm, offset: offset, stored: schema.ForType(t)})
	}
	for i := range uintptr(t.Len()) {
		steps = c.compile(steps, t.Elem(), offset+i*itemSize)
	}
	return steps
}

// appendCopy lengthens the last step if it can. Padding is never copied, so equal values have equal encodings.
func appendCopy(steps []step, offset, size uintptr) []step {
	if size == 0 {
		return steps
	}
	if last := len(steps) - 1; last >= 0 && steps[last].action == copyBytes && steps[last].offset+steps[last].size == offset {
		steps[last].size += size
		return steps
	}
	return append(steps, step{action: copyBytes, offset: offset, size: size})
}

// isOneCopy reports whether the steps only copy all the bytes of a value of that size.
func isOneCopy(steps []step, size uintptr) bool {
	return len(steps) == 1 && steps[0].action == copyBytes && steps[0].size == size
}
