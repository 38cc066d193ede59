package value

import (
	"cmp"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/galestream/gale/internal/cbortype"
)

// A namedField is a struct's field with the key that the library gives it.
type namedField struct {
	reflect.StructField
	name string
	// depth counts the embedded structs that it is in.
	depth int
}

var namedFields sync.Map // reflect.Type → []namedField

// fieldsOf lists the fields that the library fills, in order, with those of embedded structs in their places.
func fieldsOf(t reflect.Type) []namedField {
	cached, found := namedFields.Load(t)
	if !found {
		cached = listFields(t, nil)
		namedFields.Store(t, cached)
	}
	return cached.([]namedField)
}

func listFields(t reflect.Type, outer []reflect.Type) (fields []namedField) {
	if slices.Contains(outer, t) {
		return nil
	}
	for field := range t.Fields() {
		tag := cmp.Or(field.Tag.Get("cbor"), field.Tag.Get("json"))
		name, _, _ := strings.Cut(tag, ",")
		switch {
		case tag == "-":
		case field.Anonymous && name == "" && pointee(field.Type).Kind() == reflect.Struct:
			fields = append(fields, listFields(pointee(field.Type), append(outer, t))...)
		case field.IsExported():
			fields = append(fields, namedField{field, cmp.Or(name, field.Name), len(outer)})
		}
	}
	return fields
}

// fieldFor pairs a key with a field as the library does: exactly, or else whatever its case, and the outermost first.
func fieldFor(key item, fields []namedField) (_ namedField, found bool) {
	name := string(key.content())
	if key.major() != cbortype.Text { // The field is tagged keyasint.
		name = Encoded{data: key.whole}.String()
	}
	for _, matches := range []func(a, b string) bool{func(a, b string) bool { return a == b }, strings.EqualFold} {
		var best *namedField
		for i := range fields {
			if matches(fields[i].name, name) && (best == nil || fields[i].depth < best.depth) {
				best = &fields[i]
			}
		}
		if best != nil {
			return *best, true
		}
	}
	return namedField{}, false
}
