package keyed

import (
	"unsafe"

	"github.com/galestream/gale/internal/schema"
)

// A codec is a [schema.Base], or that of timers. It is given the addresses of values.
type codec interface {
	AppendFrom(dst []byte, value unsafe.Pointer) ([]byte, error)
	// DecodeInto is given a zero value.
	DecodeInto(data []byte, value unsafe.Pointer) error
	MeasureAt(r *schema.Ruler, value unsafe.Pointer) (bytes, steps int)
	IsFlat() bool
	IsFixed() bool
}

// A valueType is the little that a cache must do with the type of its values, which it otherwise knows only by their
// addresses. Generic code is compiled again for each type that a program stores, so the cache itself has none.
type valueType interface {
	// layout returns the size of a cell with its value, and where in that the value is.
	layout() (size, valueAt uintptr)
	// newCells returns the first of that many cells with their values.
	newCells(n int) unsafe.Pointer
	newValue() unsafe.Pointer
	assign(to, from unsafe.Pointer)
	zero(value unsafe.Pointer)
}

// A typedCell is how a cell lies in memory.
type typedCell[T any] struct {
	head  cell
	value T
}

// valueIn returns the address of the value of a cell, which must be a T.
func valueIn[T any](e *cell) *T { return &(*typedCell[T])(unsafe.Pointer(e)).value }

// typeOf is the [valueType] of T.
type typeOf[T any] struct{}

func (typeOf[T]) layout() (size, valueAt uintptr) {
	var c *typedCell[T]
	return unsafe.Sizeof(*c), unsafe.Offsetof(c.value)
}

func (typeOf[T]) newCells(n int) unsafe.Pointer  { return unsafe.Pointer(&make([]typedCell[T], n)[0]) }
func (typeOf[T]) newValue() unsafe.Pointer       { return unsafe.Pointer(new(T)) }
func (typeOf[T]) assign(to, from unsafe.Pointer) { *(*T)(to) = *(*T)(from) }

func (typeOf[T]) zero(value unsafe.Pointer) {
	var zero T
	*(*T)(value) = zero
}

// getFrom returns the value of a cell, which may be nil, for the user.
func getFrom[T any](c *cache, e *cell) (value T, ok bool) {
	if found := c.read(e); found != nil {
		return *(*T)(found), true
	}
	return value, false
}

func setIn[T any](c *cache, e *cell, value T) {
	c.touch(e)
	*valueIn[T](e) = value
	c.replaced(e)
}

// takeFrom deletes the entry of a cell, which may be nil, and returns the value that it had.
func takeFrom[T any](c *cache, e *cell) (value T) {
	if e != nil && e.isLive() {
		value = *valueIn[T](e)
	}
	c.remove(e)
	return value
}
