package value

import (
	"bytes"
	"fmt"
	"math"
	"math/big"
	"reflect"
	"slices"
	"strings"
	"sync"
)

// checkKept finds what the library loses without a word as it decodes data into target: the items that do not fit in
// an array, and the digits that do not fit in a float. It encodes the target again, and compares.
func checkKept(data []byte, target any) error {
	if !canLose(reflect.TypeOf(target)) {
		return nil
	}
	// A target that cannot be encoded leaves nothing to compare.
	again, _ := marshal(target)
	if bytes.Equal(data, again) {
		return nil
	}
	sent, hasSent := parseItem(data)
	kept, hasKept := parseItem(again)
	if !hasSent || !hasKept {
		return nil
	}
	return compareItems(sent, kept)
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
	if seen[t] || encodesItself(t) {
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

func compareItems(sent, kept item) error {
	sent, kept = sent.untagged(), kept.untagged()
	switch {
	case kept.isFloat():
		if was := exactNumber(sent); was != "" && was != exactNumber(kept) {
			return fmt.Errorf("the number %s would be rounded", Encoded{data: sent.whole})
		}
	case isSequence(sent) && isSequence(kept):
		if sent.argument > kept.argument {
			return fmt.Errorf("%d items would be cut to %d", sent.argument, kept.argument)
		}
		for i := range min(len(sent.children), len(kept.children)) {
			if err := compareItems(sent.children[i], kept.children[i]); err != nil {
				return err
			}
		}
	case sent.major() == majorMap && kept.major() == majorMap:
		return compareMaps(sent, kept)
	}
	return nil
}

func isSequence(it item) bool { return it.major() == majorArray || it.major() == majorBytes }

// compareMaps pairs the entries as the library pairs keys with fields: exactly, or else whatever their case.
func compareMaps(sent, kept item) error {
	exactly, anyCase := map[string]item{}, map[string]item{}
	hasFloatKeys := false
	for pair := range slices.Chunk(kept.children, 2) {
		name := keyName(pair[0])
		exactly[name], anyCase[strings.ToLower(name)] = pair[1], pair[1]
		hasFloatKeys = hasFloatKeys || pair[0].isFloat()
	}
	for pair := range slices.Chunk(sent.children, 2) {
		name := keyName(pair[0])
		counterpart, found := exactly[name]
		if !found {
			counterpart, found = anyCase[strings.ToLower(name)]
		}
		if !found && hasFloatKeys {
			return fmt.Errorf("the key %s would be rounded", Encoded{data: pair[0].whole})
		}
		if !found {
			continue // The field is empty, and tagged to be left out then.
		}
		if err := compareItems(pair[1], counterpart); err != nil {
			return fmt.Errorf("under %.80s, %w", Encoded{data: pair[0].whole}, err)
		}
	}
	return nil
}

func keyName(key item) string {
	key = key.untagged()
	if number := exactNumber(key); number != "" {
		return number
	}
	return "'" + string(key.content())
}

// exactNumber returns a text that equal numbers share, integers and floats alike, or "" if it is no number.
func exactNumber(it item) string {
	var number big.Float
	switch {
	case it.major() == majorUint:
		number.SetUint64(it.argument)
	case it.major() == majorNegative: // It stands for -1 - argument.
		number.SetUint64(it.argument).Sub(big.NewFloat(-1), &number)
	case !it.isFloat():
		return ""
	case math.IsNaN(it.float()):
		return "NaN"
	default:
		number.SetFloat64(it.float())
	}
	return number.Text('p', 0)
}
