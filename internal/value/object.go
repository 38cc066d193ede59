package value

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"

	"github.com/fxamacker/cbor/v2"
)

// Sorted map keys let an object be a grouping key.
var objectEncoder = must(cbor.EncOptions{Sort: cbor.SortCoreDeterministic, Time: cbor.TimeRFC3339Nano}.EncMode())

// depthChecker refuses an object that is nested too deep to be emitted.
var depthChecker = must(cbor.DecOptions{MaxNestedLevels: maxDepth, MaxArrayElements: math.MaxInt32, MaxMapPairs: math.MaxInt32}.DecMode())

func must[T any](mode T, err error) T {
	if err != nil {
		panic(err)
	}
	return mode
}

// Encoded is an object as CBOR, or the reason why it has no encoding, which its emit then reports.
type Encoded struct {
	data    []byte
	problem string
}

// String shows the object in CBOR's diagnostic notation, for logs.
func (e Encoded) String() string {
	text, _ := cbor.Diagnose(bytes.TrimPrefix(e.data, unevenMark))
	return text
}

// MarshalCBOR lets an object sit inside a list or another object.
func (e Encoded) MarshalCBOR() ([]byte, error) {
	if e.problem != "" {
		return nil, errors.New(e.problem)
	}
	return e.data, nil
}

// EncodeObject encodes v, unless it could not be read back as it is.
func EncodeObject(v any) Encoded {
	data, err := encodeObject(v)
	if err != nil {
		return Encoded{problem: fmt.Sprintf("an object of type %T: %v", v, err)}
	}
	return Encoded{data: data}
}

func encodeObject(v any) ([]byte, error) {
	if err := checkType(reflect.TypeOf(v)); err != nil {
		return nil, err
	}
	data, err := marshal(v)
	if err != nil {
		return nil, err
	}
	// Each level takes a byte at least, so a short object needs no check.
	if len(data) > maxDepth && depthChecker.Wellformed(data) != nil {
		return nil, errTooDeep
	}
	return data, nil
}

// marshal encodes v, with the [unevenMark] if it needs one.
func marshal(v any) ([]byte, error) {
	var found survey
	if err := found.visit(reflect.ValueOf(v), 0); err != nil {
		return nil, err
	}
	if !found.uneven {
		return objectEncoder.Marshal(v)
	}
	data, err := unevenEncoder.Marshal(v)
	return slices.Concat(unevenMark, tagWrappedTimes(data, found.wrappedTimes)), err
}
