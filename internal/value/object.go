package value

import (
	"encoding"
	"errors"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/fxamacker/cbor/v2"
)

// Sorted map keys let an object be a grouping key.
var objectEncoder = must(cbor.EncOptions{Sort: cbor.SortCoreDeterministic, Time: cbor.TimeRFC3339Nano}.EncMode())

var objectDecoder = must(cbor.DecOptions{
	UTF8:              cbor.UTF8DecodeInvalid,
	ExtraReturnErrors: cbor.ExtraDecErrorUnknownField,
	MaxNestedLevels:   maxDepth,
	MaxArrayElements:  math.MaxInt32,
	MaxMapPairs:       math.MaxInt32,
}.DecMode())

var errLeftOut = errors.New(`it would be lost; export it and give it a name, or tag it cbor:"-" to leave it out`)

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
	text, _ := cbor.Diagnose(e.data)
	return text
}

// EncodeObject encodes v, unless its type would lose fields.
func EncodeObject(v any) Encoded {
	var data []byte
	err := checkType(reflect.TypeOf(v))
	if err == nil {
		data, err = objectEncoder.Marshal(v)
	}
	if err != nil {
		return Encoded{problem: fmt.Sprintf("an object of type %T: %v", v, err)}
	}
	return Encoded{data: data}
}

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
	// The library already knows how to fill a []string, an int32 or a map of objects, and when not to.
	data, err := objectEncoder.Marshal(plain)
	if err != nil {
		return err
	}
	return unmarshal(data, target)
}

// unmarshal names the fields, where the library gives only a place.
func unmarshal(data []byte, target any) error {
	err := objectDecoder.Unmarshal(data, target)
	var fields map[string]cbor.RawMessage
	if _, lacking := errors.AsType[*cbor.UnknownFieldError](err); lacking && objectDecoder.Unmarshal(data, &fields) == nil {
		return fmt.Errorf("it has the fields %q, and one of those or of theirs would be lost", slices.Sorted(maps.Keys(fields)))
	}
	return err
}

// MarshalCBOR lets an object sit inside a list or another object.
func (e Encoded) MarshalCBOR() ([]byte, error) {
	if e.problem != "" {
		return nil, errors.New(e.problem)
	}
	return e.data, nil
}

var checkedTypes sync.Map // reflect.Type → error

func checkType(t reflect.Type) error {
	if t == nil {
		return nil
	}
	result, checked := checkedTypes.Load(t)
	if !checked {
		result = findLoss(t, map[reflect.Type]bool{})
		checkedTypes.Store(t, result)
	}
	err, _ := result.(error)
	return err
}

// findLoss says what a value of type t would lose on its way through CBOR.
func findLoss(t reflect.Type, seen map[reflect.Type]bool) error {
	if seen[t] {
		return nil
	}
	seen[t] = true
	if encodesItself(t) {
		return findPromotedEncoder(t)
	}
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Array:
		return findLoss(t.Elem(), seen)
	case reflect.Map:
		if err := findLoss(t.Key(), seen); err != nil {
			return err
		}
		return findLoss(t.Elem(), seen)
	case reflect.Struct:
		return findFieldLoss(t, seen, map[string]bool{})
	case reflect.Interface:
		return fmt.Errorf("%s would lose the type of what it holds; use a concrete type", t)
	case reflect.Chan, reflect.Func, reflect.UnsafePointer, reflect.Uintptr, reflect.Complex64, reflect.Complex128:
		return fmt.Errorf("%s cannot be encoded", t)
	default:
		return nil
	}
}

func encodesItself(t reflect.Type) bool {
	pointer := reflect.PointerTo(t)
	return pointer.Implements(reflect.TypeFor[encoding.BinaryMarshaler]()) ||
		pointer.Implements(reflect.TypeFor[cbor.Marshaler]()) ||
		t.PkgPath() == "math/big" && t.Name() == "Int"
}

// findPromotedEncoder catches a struct that embeds, say, time.Time, whose MarshalBinary would stand for the whole.
func findPromotedEncoder(t reflect.Type) error {
	if t.Kind() != reflect.Struct || t.NumField() == 1 {
		return nil
	}
	for field := range t.Fields() {
		if field.Anonymous && encodesItself(pointee(field.Type)) {
			return fmt.Errorf("%s embeds %s, whose encoding would replace the other fields; give that field a name", t, field.Type)
		}
	}
	return nil
}

func findFieldLoss(t reflect.Type, seen map[reflect.Type]bool, names map[string]bool) error {
	for field := range t.Fields() {
		tag, tagged := field.Tag.Lookup("cbor")
		if tag == "-" || field.Name == "_" {
			continue
		}
		if !tagged {
			tag = field.Tag.Get("json")
		}
		name, _, _ := strings.Cut(tag, ",")
		inlined := field.Anonymous && name == "" && pointee(field.Type).Kind() == reflect.Struct
		if name == "" {
			name = field.Name
		}
		var err error
		switch {
		case names[name]:
			err = fmt.Errorf("another field is also encoded as %q; rename one", name)
		case tag == "-", !field.IsExported() && (!inlined || field.Type.Kind() == reflect.Pointer):
			err = errLeftOut
		case inlined:
			names[name] = true
			err = findFieldLoss(pointee(field.Type), seen, names)
		default:
			names[name] = true
			err = findLoss(field.Type, seen)
		}
		if err != nil {
			return fmt.Errorf("field %s: %w", field.Name, err)
		}
	}
	return nil
}

func pointee(t reflect.Type) reflect.Type {
	if t.Kind() == reflect.Pointer {
		return t.Elem()
	}
	return t
}
