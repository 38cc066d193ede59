// Package schema describes the Go types that state holds, stores their values as CBOR, and says which changes to a type
// leave stored values readable. Descriptions and encodings are stored formats: see docs/formats.md.
//
// It has a codec of its own because CBOR libraries leave out unexported fields.
package schema

import (
	"encoding"
	"encoding/gob"
	"encoding/json"
	"fmt"
	"math/big"
	"reflect"
	"slices"
	"strings"
	"time"
)

// A description says how a Go type is stored. It leaves out what may change freely: names of types and the order of fields.
type description struct {
	Kind string `json:"kind"`
	// Name is that of a type which encodes itself, since nothing else is known of it.
	Name string `json:"name,omitempty"`
	// Len is the length of an array.
	Len int `json:"len,omitempty"`
	// Up says, for a type inside itself, how many descriptions further out that type is.
	Up     int                     `json:"up,omitempty"`
	Key    *description            `json:"key,omitempty"`
	Elem   *description            `json:"elem,omitempty"`
	Fields map[string]*description `json:"fields,omitempty"`
}

// The kinds of description. Booleans, numbers and strings have Go's names.
const (
	kindBytes     = "bytes"
	kindTime      = "time"
	kindBigInt    = "bigint"
	kindBinary    = "binary"
	kindGob       = "gob"
	kindSlice     = "slice"
	kindArray     = "array"
	kindMap       = "map"
	kindPointer   = "pointer"
	kindStruct    = "struct"
	kindRecursive = "recursive"
	kindString    = "string"
)

// maxParts limits the types in one description, which travels with the graph and in every manifest.
const maxParts = 10_000

type binaryCoder interface {
	encoding.BinaryMarshaler
	encoding.BinaryUnmarshaler
}

type gobCoder interface {
	gob.GobEncoder
	gob.GobDecoder
}

// kindOf returns the kind as which t is stored, or "" if it cannot be.
func kindOf(t reflect.Type) string {
	switch {
	case t.Kind() == reflect.Struct && t.ConvertibleTo(reflect.TypeFor[time.Time]()):
		return kindTime
	case t.Kind() == reflect.Struct && t.ConvertibleTo(reflect.TypeFor[big.Int]()):
		return kindBigInt
	case encodesItself(t, reflect.TypeFor[binaryCoder]()):
		return kindBinary
	case encodesItself(t, reflect.TypeFor[gobCoder]()):
		return kindGob
	}
	switch t.Kind() {
	case reflect.Func, reflect.Chan, reflect.Interface, reflect.UnsafePointer, reflect.Uintptr:
		return ""
	case reflect.Int:
		return "int64"
	case reflect.Uint:
		return "uint64"
	case reflect.Pointer:
		return kindPointer
	case reflect.Slice:
		if t.Elem().Kind() == reflect.Uint8 && kindOf(t.Elem()) == "uint8" {
			return kindBytes
		}
		return kindSlice
	default:
		return t.Kind().String()
	}
}

// encodesItself is false for a struct that may have the methods from a field it embeds, since those would leave out its
// other fields.
func encodesItself(t, coder reflect.Type) bool {
	if !reflect.PointerTo(t).Implements(coder) {
		return false
	}
	if t.Kind() != reflect.Struct {
		return true
	}
	for field := range t.Fields() {
		if field.Anonymous && (field.Type.Implements(coder) || reflect.PointerTo(field.Type).Implements(coder)) {
			return false
		}
	}
	return true
}

// storedFields returns those of a struct's fields that are stored, in order of name.
func storedFields(t reflect.Type) (fields []reflect.StructField) {
	for field := range t.Fields() {
		if IsStored(field) {
			fields = append(fields, field)
		}
	}
	slices.SortFunc(fields, func(a, b reflect.StructField) int { return strings.Compare(a.Name, b.Name) })
	return fields
}

type describer struct {
	// enclosing are the types that are being described, the outermost first.
	enclosing []reflect.Type
	parts     int
	problems  []string
}

func describe(t reflect.Type) (*description, error) {
	var d describer
	described := d.describe(t, "")
	if d.parts > maxParts {
		return nil, fmt.Errorf("%s cannot be stored: it is made of more than %d types", t, maxParts)
	}
	if len(d.problems) > 0 {
		return nil, fmt.Errorf(`%s cannot be stored whole: %s; use a concrete type, or tag a field cbor:"-" to leave it out`,
			t, strings.Join(d.problems, ", "))
	}
	return described, nil
}

func (d *describer) describe(t reflect.Type, path string) *description {
	if place := slices.Index(d.enclosing, t); place >= 0 {
		return &description{Kind: kindRecursive, Up: len(d.enclosing) - place}
	}
	d.parts++
	if d.parts > maxParts {
		return nil
	}
	d.enclosing = append(d.enclosing, t)
	defer func() { d.enclosing = d.enclosing[:len(d.enclosing)-1] }()

	described := &description{Kind: kindOf(t)}
	switch described.Kind {
	case "":
		d.problems = append(d.problems, fmt.Sprintf("%s is of type %s (%s)", place(path), t, t.Kind()))
	case kindBinary, kindGob:
		// Type arguments are left out, since they are spelled with their import paths.
		described.Name, _, _ = strings.Cut(t.Name(), "[")
	case kindArray:
		described.Len, described.Elem = t.Len(), d.describe(t.Elem(), path+"[]")
	case kindSlice:
		described.Elem = d.describe(t.Elem(), path+"[]")
	case kindMap:
		described.Key, described.Elem = d.describe(t.Key(), path+"[key]"), d.describe(t.Elem(), path+"[]")
	case kindPointer:
		if t.Elem().Kind() == reflect.Pointer {
			d.problems = append(d.problems, place(path)+" is a pointer to a pointer")
		}
		described.Elem = d.describe(t.Elem(), path)
	case kindStruct:
		described.Fields = map[string]*description{}
		for _, field := range storedFields(t) {
			described.Fields[field.Name] = d.describe(field.Type, path+"."+field.Name)
		}
	}
	return described
}

// place puts a path within a value into words.
func place(path string) string {
	if path == "" {
		return "the value"
	}
	if field, isField := strings.CutPrefix(path, "."); isField {
		return "field " + field
	}
	return "the value's " + path
}

func (d *description) json() json.RawMessage {
	encoded, _ := json.Marshal(d) // it has only strings and integers, and no cycle
	return encoded
}

// parse reads a description, and checks that it has every part that its kinds call for.
func parse(schema json.RawMessage) (*description, error) {
	var d *description
	if err := json.Unmarshal(schema, &d); err != nil {
		return nil, fmt.Errorf("the description of its type is damaged: %w", err)
	}
	if !d.isWhole(0) {
		return nil, fmt.Errorf("the description of its type is incomplete: %.200s", schema)
	}
	return d, nil
}

func (d *description) isWhole(depth int) bool {
	if d == nil {
		return false
	}
	switch d.Kind {
	case kindRecursive:
		return d.Up >= 1 && d.Up <= depth
	case kindMap:
		return d.Key.isWhole(depth+1) && d.Elem.isWhole(depth+1)
	case kindSlice, kindArray, kindPointer:
		return d.Elem.isWhole(depth + 1)
	case kindStruct:
		for _, field := range d.Fields {
			if !field.isWhole(depth + 1) {
				return false
			}
		}
	}
	return d.Kind != ""
}

// String names the type briefly, for messages.
func (d *description) String() string {
	switch d.Kind {
	case kindBinary, kindGob:
		return fmt.Sprintf("%s (in its own %s form)", d.Name, d.Kind)
	case kindBytes:
		return "[]byte"
	case kindSlice:
		return "[]" + d.Elem.String()
	case kindArray:
		return fmt.Sprintf("[%d]%s", d.Len, d.Elem)
	case kindMap:
		return fmt.Sprintf("map[%s]%s", d.Key, d.Elem)
	case kindPointer:
		return "*" + d.Elem.String()
	case kindRecursive:
		return fmt.Sprintf("the type %d levels out", d.Up)
	default:
		return d.Kind
	}
}
