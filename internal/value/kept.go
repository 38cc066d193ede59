package value

import (
	"bytes"
	"fmt"
	"math"
	"math/big"
	"reflect"
	"slices"
	"sync"

	"github.com/fxamacker/cbor/v2"

	"github.com/galestream/gale/internal/cbortype"
)

// checkKept finds what the library loses without a word as it decodes data into target: the items that do not fit in
// an array, and the digits that do not fit in a float.
func checkKept(data []byte, target any) error {
	t := reflect.TypeOf(target)
	if !canLose(t) {
		return nil
	}
	// This is the usual case, and much the quicker test.
	again, _ := marshal(target)
	if bytes.Equal(data, again) {
		return nil
	}
	sent, ok := parseItem(data)
	if !ok {
		return nil
	}
	return checkFits(sent, t)
}

var lossyTypes sync.Map // reflect.Type → bool

// canLose reports whether t holds a float or an array.
func canLose(t reflect.Type) bool {
	cached, found := lossyTypes.Load(t)
	if !found {
		cached = holdsFloatOrArray(t, map[reflect.Type]bool{})
		lossyTypes.Store(t, cached)
	}
	return cached.(bool)
}

func holdsFloatOrArray(t reflect.Type, seen map[reflect.Type]bool) bool {
	if seen[t] || encodesItself(t) || reflect.PointerTo(t).Implements(reflect.TypeFor[cbor.Unmarshaler]()) {
		return false
	}
	seen[t] = true
	switch t.Kind() {
	case reflect.Float32, reflect.Float64, reflect.Array:
		return true
	case reflect.Pointer, reflect.Slice:
		return holdsFloatOrArray(t.Elem(), seen)
	case reflect.Map:
		return holdsFloatOrArray(t.Key(), seen) || holdsFloatOrArray(t.Elem(), seen)
	case reflect.Struct:
		return slices.ContainsFunc(layoutOf(t).fields, func(i int) bool { return holdsFloatOrArray(t.Field(i).Type, seen) })
	default:
		return false
	}
}

// checkFits says what a variable of type t would lose of an item that the library has agreed to put in it.
func checkFits(sent item, t reflect.Type) error {
	if !canLose(t) {
		return nil
	}
	sent = sent.untagged()
	switch t.Kind() {
	case reflect.Pointer:
		return checkFits(sent, t.Elem())
	case reflect.Array, reflect.Slice:
		return checkList(sent, t)
	case reflect.Map:
		return checkMap(sent, t)
	case reflect.Struct:
		return checkStruct(sent, t)
	default:
		return checkFloat(sent, t)
	}
}

func checkFloat(sent item, t reflect.Type) error {
	number := exactNumber(sent)
	if number == nil {
		return nil
	}
	_, accuracy := number.Float64()
	if t.Kind() == reflect.Float32 {
		_, accuracy = number.Float32()
	}
	if accuracy != big.Exact {
		return fmt.Errorf("the number %s would be rounded", Encoded{data: sent.whole})
	}
	return nil
}

func checkList(sent item, t reflect.Type) error {
	isSequence := sent.major() == cbortype.Array || sent.major() == cbortype.Bytes
	if isSequence && t.Kind() == reflect.Array && sent.argument > uint64(t.Len()) {
		return fmt.Errorf("%d items would be cut to %d", sent.argument, t.Len())
	}
	for _, child := range sent.children {
		if err := checkFits(child, t.Elem()); err != nil {
			return err
		}
	}
	return nil
}

func checkMap(sent item, t reflect.Type) error {
	for pair := range slices.Chunk(sent.children, 2) {
		if err := checkFits(pair[0], t.Key()); err != nil {
			return fmt.Errorf("in the key %.80s, %w", Encoded{data: pair[0].whole}, err)
		}
		if err := checkFits(pair[1], t.Elem()); err != nil {
			return fmt.Errorf("under %.80s, %w", Encoded{data: pair[0].whole}, err)
		}
	}
	return nil
}

func checkStruct(sent item, t reflect.Type) error {
	fields := fieldsOf(t)
	if sent.major() == cbortype.Array { // The struct is tagged toarray.
		for i := range min(len(sent.children), len(fields)) {
			if err := checkFits(sent.children[i], fields[i].Type); err != nil {
				return fmt.Errorf("under %q, %w", fields[i].name, err)
			}
		}
		return nil
	}
	for pair := range slices.Chunk(sent.children, 2) {
		field, found := fieldFor(pair[0], fields)
		if !found {
			continue
		}
		if err := checkFits(pair[1], field.Type); err != nil {
			return fmt.Errorf("under %.80s, %w", Encoded{data: pair[0].whole}, err)
		}
	}
	return nil
}

// exactNumber returns nil for NaN, and for what is no number.
func exactNumber(it item) *big.Float {
	number := new(big.Float)
	switch {
	case it.major() == cbortype.Uint:
		return number.SetUint64(it.argument)
	case it.major() == cbortype.Negative: // It stands for -1 - argument.
		return number.SetUint64(it.argument).Sub(big.NewFloat(-1), number)
	case it.isFloat() && !math.IsNaN(it.float()):
		return number.SetFloat64(it.float())
	default:
		return nil
	}
}
