// Package exact finds what encoding/json would change without a word: it turns bytes that are not UTF-8 into U+FFFD,
// and drops fields whose names clash.
package exact

import (
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"unicode/utf8"
)

// maxDepth stops a value that contains itself.
const maxDepth = 1000

var errTooDeep = errors.New("it is nested too deep; does it contain itself?")

// CheckString refuses text that is not UTF-8.
func CheckString(text string) error {
	if utf8.ValidString(text) {
		return nil
	}
	return fmt.Errorf("%.200q is not UTF-8, so it would be changed on its way: rename it, or convert it to UTF-8", text)
}

// CheckText refuses a value that holds a string that is not UTF-8, at any depth, as a map's key too.
func CheckText(v any) error { return checkText(reflect.ValueOf(v), 0) }

func checkText(v reflect.Value, depth int) error {
	if depth > maxDepth {
		return errTooDeep
	}
	if v.Kind() == reflect.String {
		return CheckString(v.String())
	}
	for _, part := range partsOf(v) {
		if err := checkText(part, depth+1); err != nil {
			return err
		}
	}
	return nil
}

// partsOf returns the values directly inside v that JSON would write.
func partsOf(v reflect.Value) (parts []reflect.Value) {
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface:
		parts = append(parts, v.Elem())
	case reflect.Slice, reflect.Array:
		if v.Type().Elem().Kind() == reflect.Uint8 {
			return nil
		}
		for _, item := range v.Seq2() {
			parts = append(parts, item)
		}
	case reflect.Map:
		for key, entry := range v.Seq2() {
			parts = append(parts, key, entry)
		}
	case reflect.Struct:
		for field, value := range v.Fields() {
			if (field.IsExported() || field.Anonymous) && !isLeftOut(field) {
				parts = append(parts, value)
			}
		}
	}
	return parts
}

func isLeftOut(field reflect.StructField) bool { return field.Tag.Get("json") == "-" }

// escape matches each escape of a JSON text. Its group is half of a surrogate pair that lacks the other half.
var escape = regexp.MustCompile(`(?i)\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f]..)|\\.`)

// CheckJSON refuses a JSON text whose strings would be changed by decoding. Besides bytes that are not UTF-8, that is
// half of a surrogate pair, which is how Python writes such a byte of a file's name.
func CheckJSON(text []byte) error {
	for rest := text; len(rest) > 0; {
		r, size := utf8.DecodeRune(rest)
		if r == utf8.RuneError && size == 1 {
			return CheckString(string(excerpt(text, len(text)-len(rest)+size)))
		}
		rest = rest[size:]
	}
	for _, match := range escape.FindAllSubmatchIndex(text, -1) {
		if match[2] >= 0 {
			return fmt.Errorf("the text that ends in %s is not UTF-8, since that escape is half of a surrogate pair: convert it to UTF-8",
				excerpt(text, match[3]))
		}
	}
	return nil
}

// excerpt returns enough of what precedes end to find the place by.
func excerpt(text []byte, end int) []byte {
	start := max(0, end-24)
	for start > 0 && !utf8.RuneStart(text[start]) {
		start--
	}
	return text[start:end]
}
