package inspect

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"time"

	"github.com/galestream/gale/internal/store"
	"github.com/galestream/gale/internal/value"
)

// maxReadings bounds the keys that are tried for one query, beyond which a field is taken only as it stands.
const maxReadings = 64

// A wantedKey has a key's fields as JSON gives them.
type wantedKey []any

func parseKey(fields []json.RawMessage) (wanted wantedKey, _ error) {
	for _, field := range fields {
		decoder := json.NewDecoder(bytes.NewReader(field))
		decoder.UseNumber()
		var parsed any
		if err := decoder.Decode(&parsed); err != nil {
			return nil, fmt.Errorf("the key %.80q is not JSON: %w", field, err)
		}
		wanted = append(wanted, withNumbers(parsed))
	}
	return wanted, nil
}

// shownKey returns a stored key as a user would ask for it, having seen it in a listing.
func shownKey(key []byte) (wantedKey, error) {
	described, err := value.DescribeKey(key)
	if err != nil {
		return nil, err
	}
	fields := make([]json.RawMessage, len(described))
	for i, field := range described {
		fields[i], err = json.Marshal(field)
		if err != nil {
			return nil, err
		}
	}
	return parseKey(fields)
}

// readings returns the stored keys that w may stand for, as a fields grouping makes them. Their State is not set.
func (w wantedKey) readings() ([]store.Key, error) {
	keys := []store.Key{{}}
	for _, field := range w {
		meanings := meaningsOf(field)
		if len(keys)*len(meanings) > maxReadings {
			meanings = meanings[:1]
		}
		var longer []store.Key
		for _, meaning := range meanings {
			encoded, err := value.Append(nil, meaning)
			if err != nil {
				return nil, fmt.Errorf("the key %.80v: %w", field, err)
			}
			for _, key := range keys {
				longer = append(longer, store.Key{Key: value.AppendKey(slices.Clip(key.Key), encoded), Hash: value.Hash(key.Hash, encoded)})
			}
		}
		keys = longer
	}
	return keys, nil
}

// meaningsOf returns a field, and the values of other types that JSON shows in the same way.
func meaningsOf(field any) []any {
	meanings := []any{field}
	switch v := field.(type) {
	case int64:
		if float := float64(v); int64(float) == v {
			meanings = append(meanings, float)
		}
	case string:
		if instant, err := time.Parse(time.RFC3339Nano, v); err == nil {
			meanings = append(meanings, instant)
		}
		if data, err := base64.StdEncoding.DecodeString(v); err == nil {
			meanings = append(meanings, data)
		}
	}
	return meanings
}

// canBeComputed reports whether a stored key can be made again from its JSON. One with a struct in it cannot.
func canBeComputed(key []byte) bool {
	shown, err := shownKey(key)
	if err != nil {
		return false
	}
	readings, _ := shown.readings() // there are then none
	return slices.ContainsFunc(readings, func(reading store.Key) bool { return bytes.Equal(reading.Key, key) })
}

// matches reports whether a listing shows a stored key as w.
func (w wantedKey) matches(key []byte) bool {
	shown, err := shownKey(key)
	return err == nil && reflect.DeepEqual(shown, w)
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
