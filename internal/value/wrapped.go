package value

import (
	"bytes"
	"reflect"
	"time"

	"github.com/fxamacker/cbor/v2"

	"github.com/galestream/gale/internal/cbortype"
)

// wrappedTimeTag marks the bytes of a struct that only embeds a time, and so is written by the time's MarshalBinary.
// It is Gale's own. wrappedTimeHead is its encoding.
const wrappedTimeTag = 1 << 62

var wrappedTimeHead = []byte{0xdb, 0x40, 0, 0, 0, 0, 0, 0, 0}

// tagWrappedTimes tags each byte string of an encoding that is one of the given binary forms. The library can tag only
// types that have a name.
func tagWrappedTimes(data []byte, forms map[string]bool) []byte {
	if len(forms) == 0 {
		return data
	}
	root, ok := parseItem(data)
	if !ok {
		return data
	}
	return appendTagged(nil, root, forms)
}

func appendTagged(dst []byte, it item, forms map[string]bool) []byte {
	if it.major() == cbortype.Bytes && forms[string(it.content())] {
		dst = append(dst, wrappedTimeHead...)
	}
	if it.children == nil || bytes.Equal(it.head, wrappedTimeHead) {
		return append(dst, it.whole...)
	}
	dst = append(dst, it.head...)
	for _, child := range it.children {
		dst = appendTagged(dst, child, forms)
	}
	return dst
}

// unwrapTimes puts a time.Time in each interface of a decoded variable where the library has left a wrapped time's tag.
func unwrapTimes(v reflect.Value) {
	switch v.Kind() {
	case reflect.Interface:
		if v.IsNil() || !v.CanSet() {
			return
		}
		instant, isTime := timeInTag(v.Interface())
		if isTime {
			v.Set(reflect.ValueOf(instant))
			return
		}
		unwrapTimes(v.Elem())
	case reflect.Pointer:
		unwrapTimes(v.Elem())
	case reflect.Slice, reflect.Array:
		for i := range v.Len() {
			unwrapTimes(v.Index(i))
		}
	case reflect.Struct:
		for _, i := range layoutOf(v.Type()).fields {
			unwrapTimes(v.Field(i))
		}
	case reflect.Map:
		unwrapEntries(v)
	}
}

func unwrapEntries(m reflect.Value) {
	if !m.CanInterface() {
		return
	}
	var keys, values []reflect.Value
	for key, value := range m.Seq2() {
		keys, values = append(keys, unwrappedCopy(key)), append(values, unwrappedCopy(value))
	}
	m.Clear()
	for i, key := range keys {
		m.SetMapIndex(key, values[i])
	}
}

func unwrappedCopy(v reflect.Value) reflect.Value {
	variable := reflect.New(v.Type()).Elem()
	variable.Set(v)
	unwrapTimes(variable)
	return variable
}

func timeInTag(decoded any) (instant time.Time, isTime bool) {
	tag, _ := decoded.(cbor.Tag)
	if tag.Number != wrappedTimeTag {
		return instant, false
	}
	binary, _ := tag.Content.([]byte)
	if key, isKey := tag.Content.(cbor.ByteString); isKey {
		binary = key.Bytes()
	}
	err := instant.UnmarshalBinary(binary)
	return instant, err == nil
}
