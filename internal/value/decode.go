package value

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"

	"github.com/fxamacker/cbor/v2"
)

// maxReadDepth allows for the deepest object inside the deepest list, with its tags.
const maxReadDepth = 2*maxDepth + 2

var objectDecoder = must(cbor.DecOptions{
	UTF8:              cbor.UTF8DecodeInvalid,
	ExtraReturnErrors: cbor.ExtraDecErrorUnknownField,
	DupMapKey:         cbor.DupMapKeyEnforcedAPF,
	TimeTagToAny:      cbor.TimeTagToRFC3339Nano, // so that a time reads the same with its tag as without
	MaxNestedLevels:   maxReadDepth,
	MaxArrayElements:  math.MaxInt32,
	MaxMapPairs:       math.MaxInt32,
}.DecMode())

// Decode reads v into the variable that target points to, converting as far as nothing is lost.
func Decode(v Value, target any) error {
	if v.Kind() == Object {
		return unmarshal(v.Payload(), target)
	}
	plain, variable := v.Any(), reflect.ValueOf(target).Elem()
	if plain != nil && reflect.TypeOf(plain).AssignableTo(variable.Type()) {
		variable.Set(reflect.ValueOf(plain))
		return nil
	}
	// The library already knows how to fill a []string, an int32 or a map of objects.
	data, err := marshal(plain)
	if err != nil {
		return err
	}
	return unmarshal(data, target)
}

func unmarshal(data []byte, target any) error {
	err := objectDecoder.Unmarshal(data, target)
	if err == nil {
		if bytes.Contains(data, wrappedTimeHead) {
			unwrapTimes(reflect.ValueOf(target))
		}
		return checkKept(data, target)
	}
	// The library gives only the place of a field that the target lacks.
	var fields map[string]cbor.RawMessage
	if _, lacking := errors.AsType[*cbor.UnknownFieldError](err); lacking && objectDecoder.Unmarshal(data, &fields) == nil {
		return fmt.Errorf("it has the fields %q, and one of those or of theirs would be lost", slices.Sorted(maps.Keys(fields)))
	}
	return err
}
