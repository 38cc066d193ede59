package submit

import (
	"cmp"
	"encoding/json"
	"reflect"
	"strings"
	"time"
)

// readable returns a decoded JSON value with each duration as a user would type it. JSON has only the nanoseconds, so
// this needs the Go type t that the value came from. With a nil t, or one that does not fit, the value stays as it is.
func readable(value any, t reflect.Type) any {
	if t == nil || value == nil {
		return value
	}
	if t.Kind() == reflect.Pointer {
		return readable(value, t.Elem())
	}
	switch value := value.(type) {
	case map[string]any:
		members := map[string]any{}
		for name, member := range value {
			members[name] = readable(member, typeOfMember(t, name))
		}
		return members
	case []any:
		items := make([]any, len(value))
		for i, item := range value {
			items[i] = readable(item, typeOfMember(t, ""))
		}
		return items
	}
	if t != reflect.TypeFor[time.Duration]() {
		return value
	}
	text, _ := json.Marshal(value) // it has come as JSON
	var duration time.Duration
	err := json.Unmarshal(text, &duration)
	if err != nil {
		return value
	}
	return duration.String()
}

// typeOfMember returns the type of the field of t that JSON calls name, or that of t's elements, or nil.
func typeOfMember(t reflect.Type, name string) reflect.Type {
	if t == nil {
		return nil
	}
	switch t.Kind() {
	case reflect.Map, reflect.Slice, reflect.Array:
		return t.Elem()
	case reflect.Struct:
		for _, field := range reflect.VisibleFields(t) {
			tagged, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			if cmp.Or(tagged, field.Name) == name {
				return field.Type
			}
		}
		return nil
	default:
		return nil
	}
}
