package config

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
)

// known maps each key's name to the function that gives its value in stored form.
var known = map[string]func(any) (any, error){}

// defaults holds each key's default as storm.yaml would, if it is a value and not just the absence of one.
var defaults = map[string]any{}

// Default returns a key's default as storm.yaml would hold it, or nil if it has none.
func Default(name string) any { return defaults[name] }

// Names lists the keys that Gale reads, sorted.
func Names() []string { return slices.Sorted(maps.Keys(known)) }

// WithDefaults returns c with a default for each key that starts with prefix, and that c leaves unset or null.
func WithDefaults(c Config, prefix string) Config {
	full := Merge(c)
	for name, value := range defaults {
		if full[name] == nil && strings.HasPrefix(name, prefix) {
			full[name] = value
		}
	}
	return full
}

// A Key reads one setting as a T.
type Key[T any] struct {
	Name     string
	fallback T
	parse    func(any) (T, error)
}

// Get returns the key's value in c, or its default if it is unset or null. Errors are for [Normalize] to find.
func (k Key[T]) Get(c Config) T {
	if value, set := k.Lookup(c); set {
		return value
	}
	return k.fallback
}

// Lookup returns the key's value, and whether c sets it.
func (k Key[T]) Lookup(c Config) (value T, set bool) {
	if c[k.Name] == nil {
		return value, false
	}
	value, err := k.parse(c[k.Name])
	return value, err == nil
}

// newKey declares a key. An error from parse completes the phrase "must be".
func newKey[T any](name string, fallback T, parse func(any) (T, error)) Key[T] {
	defaults[name] = fallback
	return optionalKey(name, fallback, parse)
}

// optionalKey declares a key whose fallback only stands for "none" or "no limit".
func optionalKey[T any](name string, fallback T, parse func(any) (T, error)) Key[T] {
	known[name] = func(value any) (any, error) { return parse(value) }
	return Key[T]{Name: name, fallback: fallback, parse: parse}
}

// durationKey declares a key that is a positive number of units. Unlike Storm's, it may have a fraction.
func durationKey(name string, fallback, unit time.Duration) Key[time.Duration] {
	known[name] = func(value any) (any, error) { return positive(value) }
	if fallback > 0 {
		defaults[name] = float64(fallback) / float64(unit)
	}
	return Key[time.Duration]{Name: name, fallback: fallback, parse: func(value any) (time.Duration, error) {
		units, err := positive(value)
		return time.Duration(math.Round(units * float64(unit))), err
	}}
}

const maxInt = math.MaxInt32

// number reads every Go number, json.Number and a quoted number alike.
func number(value any) (float64, bool) {
	if _, isDuration := value.(time.Duration); isDuration {
		return 0, false // its unit is not the key's
	}
	n, err := strconv.ParseFloat(strings.TrimSpace(fmt.Sprint(value)), 64)
	return n, err == nil && !math.IsNaN(n)
}

func positive(value any) (float64, error) {
	n, ok := number(value)
	if !ok || n <= 0 || n > maxInt {
		return 0, fmt.Errorf("a number above 0 and at most %d", maxInt)
	}
	return n, nil
}

func integer(lowest, highest int) func(any) (int, error) {
	return func(value any) (int, error) {
		n, ok := number(value)
		if !ok || n != math.Trunc(n) || n < float64(lowest) || n > float64(highest) {
			return 0, fmt.Errorf("a whole number from %d to %d", lowest, highest)
		}
		return int(n), nil
	}
}

var port = integer(1, math.MaxUint16)

func boolean(value any) (bool, error) {
	switch strings.ToLower(fmt.Sprint(value)) {
	case "true", "yes", "on":
		return true, nil
	case "false", "no", "off":
		return false, nil
	}
	return false, errors.New("true or false")
}

func text(value any) (string, error) {
	if kind := reflect.ValueOf(value).Kind(); value == nil || kind == reflect.Slice || kind == reflect.Map {
		return "", errors.New("a string")
	}
	return fmt.Sprint(value), nil
}

// listOf also takes a lone value, or a comma-separated string, for a list.
func listOf[T any](parse func(any) (T, error)) func(any) ([]T, error) {
	return func(value any) ([]T, error) {
		if s, isString := value.(string); isString {
			value = strings.FieldsFunc(s, func(r rune) bool { return r == ',' || r == ' ' })
		}
		items := reflect.ValueOf(value)
		if items.Kind() != reflect.Slice {
			items = reflect.ValueOf([]any{value})
		}
		list := make([]T, items.Len())
		for i := range list {
			var err error
			if list[i], err = parse(items.Index(i).Interface()); err != nil {
				return nil, fmt.Errorf("a list in which each item is %w", err)
			}
		}
		return list, nil
	}
}

func textMap(value any) (map[string]string, error) {
	errShape := errors.New("a map from names to strings")
	entries := reflect.ValueOf(value)
	if entries.Kind() != reflect.Map {
		return nil, errShape
	}
	texts := map[string]string{}
	for name, entry := range entries.Seq2() {
		s, err := text(entry.Interface())
		if err != nil {
			return nil, errShape
		}
		texts[fmt.Sprint(name.Interface())] = s
	}
	return texts, nil
}

// Unwritable adds the fix to err, which came from writing in the folder that key names.
func Unwritable(key Key[string], err error) error {
	return fmt.Errorf("%w: set %s to a folder that this user can write", err, key.Name)
}
