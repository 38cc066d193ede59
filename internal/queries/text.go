package queries

import (
	"cmp"
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/galestream/gale/internal/schema"
)

// This file writes and reads a key as a query's argument. A string is itself, and so is the text of a type that has one, such
// as a time. Anything else is JSON. Package json alone would leave out unexported fields, and take a missing one for zero,
// and either would make it another key.

// KeyText returns the argument that stands for *key.
func KeyText(key any) (string, error) {
	v := asTime(reflect.ValueOf(key).Elem())
	if v.Kind() == reflect.Interface && !v.IsNil() {
		held := reflect.New(v.Elem().Type())
		held.Elem().Set(v.Elem())
		return KeyText(held.Interface())
	}
	if v.Kind() == reflect.String {
		return v.String(), nil
	}
	if own, hasText := v.Addr().Interface().(encoding.TextMarshaler); hasText {
		text, err := own.MarshalText()
		return string(text), err
	}
	text, err := json.Marshal(plain(v))
	return string(text), err
}

// plain returns what package json shows whole.
func plain(v reflect.Value) any {
	v = asTime(v)
	if !isCompound(v.Type()) {
		return v.Addr().Interface()
	}
	var items []any
	for _, part := range parts(v) {
		items = append(items, plain(part))
	}
	if v.Kind() == reflect.Array {
		return items
	}
	fields := map[string]any{}
	for i, name := range fieldNames(v.Type()) {
		fields[name] = items[i]
	}
	return fields
}

// readKey sets key, which is addressable and zero.
func readKey(text string, key reflect.Value) error {
	key = asTime(key)
	if key.Kind() == reflect.String {
		key.SetString(text)
		return nil
	}
	if own, hasText := key.Addr().Interface().(encoding.TextUnmarshaler); hasText {
		return own.UnmarshalText([]byte(text))
	}
	if key.Kind() == reflect.Struct {
		text = cmp.Or(text, "{}")
	}
	return readJSON([]byte(text), key)
}

func readJSON(text json.RawMessage, v reflect.Value) error {
	v = asTime(v)
	if strings.TrimSpace(string(text)) == "null" && v.Kind() != reflect.Pointer {
		return errors.New("it has a null")
	}
	if !isCompound(v.Type()) {
		return json.Unmarshal(text, v.Addr().Interface())
	}
	items, err := splitJSON(text, v.Type())
	if err != nil {
		return err
	}
	for i, part := range parts(v) {
		if err := readJSON(items[i], part); err != nil {
			return err
		}
	}
	return nil
}

// splitJSON returns the text of each of the [parts] of a struct or an array.
func splitJSON(text json.RawMessage, t reflect.Type) (items []json.RawMessage, _ error) {
	if t.Kind() == reflect.Array {
		if json.Unmarshal(text, &items) != nil || len(items) != t.Len() {
			return nil, fmt.Errorf("write a JSON array of %d items", t.Len())
		}
		return items, nil
	}
	names := fieldNames(t)
	wrong := fmt.Errorf("write a JSON object with just the fields %q", names)
	var fields map[string]json.RawMessage
	if json.Unmarshal(text, &fields) != nil || len(fields) != len(names) {
		return nil, wrong
	}
	items = make([]json.RawMessage, len(names))
	for given, item := range fields {
		place := slices.Index(names, given)
		if place < 0 {
			place = slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, given) })
		}
		if place < 0 || items[place] != nil {
			return nil, wrong
		}
		items[place] = item
	}
	return items, nil
}

// isCompound reports whether t is a struct or an array that has no text of its own.
func isCompound(t reflect.Type) bool {
	hasText := reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]())
	return !hasText && (t.Kind() == reflect.Struct || t.Kind() == reflect.Array)
}

// parts returns the items of an addressable array, or the named fields of such a struct. Unexported ones can be used too.
func parts(v reflect.Value) (all []reflect.Value) {
	if v.Kind() == reflect.Array {
		for i := range v.Len() {
			all = append(all, v.Index(i))
		}
		return all
	}
	for i := range v.NumField() {
		if field := v.Field(i); v.Type().Field(i).Name != "_" {
			all = append(all, reflect.NewAt(field.Type(), field.Addr().UnsafePointer()).Elem())
		}
	}
	return all
}

func fieldNames(t reflect.Type) (names []string) {
	for field := range t.Fields() {
		if field.Name != "_" {
			names = append(names, field.Name)
		}
	}
	return names
}

// asTime gives a type that is defined as a time its methods back.
func asTime(v reflect.Value) reflect.Value {
	if schema.IsTime(v.Type()) {
		return reflect.NewAt(reflect.TypeFor[time.Time](), v.Addr().UnsafePointer()).Elem()
	}
	return v
}
