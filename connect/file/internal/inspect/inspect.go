// Package inspect finds the values in a row that an encoder would change without a word.
package inspect

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"time"
	"unicode/utf8"
)

// ErrNotUTF8 refuses a row.
var ErrNotUTF8 = errors.New("it has text that is not UTF-8: use strings.ToValidUTF8, or a []byte field")

// A Check judges a string, an integer or a time. The tag is that of the field in which it is.
type Check func(value reflect.Value, tag reflect.StructTag) error

// UTF8 is the check that a string is text.
func UTF8(value reflect.Value, _ reflect.StructTag) error {
	if value.Kind() == reflect.String && !utf8.ValidString(value.String()) {
		return ErrNotUTF8
	}
	return nil
}

// Values checks every string, integer and time in a row, but not in unexported fields, or in those whose tag under tagKey is "-".
func Values(row any, tagKey string, check Check) error {
	return walker{tagKey, check}.walk(reflect.ValueOf(row), "")
}

type walker struct {
	tagKey string
	check  Check
}

func (w walker) walk(v reflect.Value, tag reflect.StructTag) (err error) {
	if v.CanInt() || v.CanUint() {
		return w.check(v, tag)
	}
	switch v.Kind() {
	case reflect.String:
		return w.check(v, tag)
	case reflect.Pointer, reflect.Interface:
		return w.walk(v.Elem(), tag)
	case reflect.Slice, reflect.Array:
		if v.Type().Elem().Kind() == reflect.Uint8 {
			return nil
		}
		for i := 0; i < v.Len() && err == nil; i++ {
			err = w.walk(v.Index(i), tag)
		}
	case reflect.Map:
		for key, value := range v.Seq2() {
			err = cmp.Or(err, w.walk(key, tag), w.walk(value, tag))
		}
	case reflect.Struct:
		if v.Type() == reflect.TypeFor[time.Time]() {
			return w.check(v, tag)
		}
		return w.walkFields(v)
	default:
	}
	return err
}

func (w walker) walkFields(v reflect.Value) error {
	for field, value := range v.Fields() {
		if !field.IsExported() && !field.Anonymous || field.Tag.Get(w.tagKey) == "-" {
			continue
		}
		err := w.walk(value, field.Tag)
		if err != nil {
			return fmt.Errorf("field %s: %w", field.Name, err)
		}
	}
	return nil
}
