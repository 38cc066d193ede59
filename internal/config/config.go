// Package config holds Storm's flat configuration and the typed keys that Gale reads from it.
package config

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
)

// Config maps dotted keys to values. It holds only what was set: defaults live in the keys.
type Config map[string]any

// Merge returns a new Config in which each layer replaces, key by key, those before it.
func Merge(layers ...Config) Config {
	merged := Config{}
	for _, layer := range layers {
		maps.Copy(merged, layer)
	}
	return merged
}

// Normalize returns c with the value of each known key in that key's type. Unknown keys and nulls pass unchanged.
// The error names every key whose value does not fit.
func Normalize(c Config) (Config, error) {
	normal := make(Config, len(c))
	var problems []error
	for _, name := range slices.Sorted(maps.Keys(c)) {
		value, err := NormalizeValue(name, c[name])
		problems = append(problems, err)
		normal[name] = value
	}
	return normal, errors.Join(problems...)
}

// NormalizeValue is [Normalize] for one key.
func NormalizeValue(name string, value any) (any, error) {
	normalize, isKnown := known[name]
	if !isKnown || value == nil {
		return value, nil
	}
	normal, err := normalize(value)
	if err != nil {
		shown, _ := json.Marshal(value)
		return value, fmt.Errorf("%s is %s, but must be %w", name, shown, err)
	}
	return normal, nil
}

// UnmarshalJSON keeps numbers as [json.Number], so that large integers stay exact.
func (c *Config) UnmarshalJSON(data []byte) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	return decoder.Decode((*map[string]any)(c))
}
