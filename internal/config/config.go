// Package config holds Storm's flat configuration and the typed keys that Gale reads from it.
package config

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/galestream/gale/internal/exact"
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

// CheckText refuses a key or a value that is not UTF-8, which JSON would change.
func (c Config) CheckText() error {
	var problems []error
	for _, name := range slices.Sorted(maps.Keys(c)) {
		if err := exact.CheckString(name); err != nil {
			problems = append(problems, fmt.Errorf("the key %w", err))
		} else if err := exact.CheckText(c[name]); err != nil {
			problems = append(problems, fmt.Errorf("%s: %w", name, err))
		}
	}
	return errors.Join(problems...)
}

// MarshalJSON refuses what [Config.CheckText] does.
func (c Config) MarshalJSON() ([]byte, error) {
	if err := c.CheckText(); err != nil {
		return nil, err
	}
	return json.Marshal(map[string]any(c))
}

// UnmarshalJSON keeps numbers as [json.Number], so that large integers stay exact, and refuses text that is not UTF-8.
func (c *Config) UnmarshalJSON(data []byte) error {
	if err := exact.CheckJSON(data); err != nil {
		return err
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	return decoder.Decode((*map[string]any)(c))
}
