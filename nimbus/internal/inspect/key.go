package inspect

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strconv"

	"github.com/galestream/gale/internal/value"
)

// encodeKey returns the key and the hash that a fields grouping gives a tuple with these values.
func encodeKey(fields []json.RawMessage) (key []byte, hash uint64, _ error) {
	for _, field := range fields {
		decoder := json.NewDecoder(bytes.NewReader(field))
		decoder.UseNumber()
		var parsed any
		if err := decoder.Decode(&parsed); err != nil {
			return nil, 0, fmt.Errorf("the key %.80q is not JSON: %w", field, err)
		}
		encoded, err := value.Append(nil, withNumbers(parsed))
		if err != nil {
			return nil, 0, fmt.Errorf("the key %.80q: %w", field, err)
		}
		key, hash = value.AppendKey(key, encoded), value.Hash(hash, encoded)
	}
	return key, hash, nil
}

// withNumbers turns each number into an integer if it is written as one, and otherwise into a float.
func withNumbers(parsed any) any {
	switch v := parsed.(type) {
	case json.Number:
		if n, err := v.Int64(); err == nil {
			return n
		}
		if n, err := strconv.ParseUint(v.String(), 10, 64); err == nil {
			return n
		}
		f, _ := v.Float64() // one that is too large is infinite
		return f
	case []any:
		for i, item := range v {
			v[i] = withNumbers(item)
		}
	case map[string]any:
		for name, item := range v {
			v[name] = withNumbers(item)
		}
	}
	return parsed
}

// entryName takes a number for its digits, since the names in a table are all text.
func entryName(field json.RawMessage) string {
	var name string
	if json.Unmarshal(field, &name) != nil {
		return string(field)
	}
	return name
}
