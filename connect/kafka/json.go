package kafka

import (
	"bytes"
	"encoding/json"
	"errors"
)

// FromJSON reads a record's value with encoding/json, for [Source] and [Table]. A value that is missing or null is an error.
func FromJSON[T any](r Record) (T, error) {
	var decoded T
	text := bytes.TrimSpace(r.Value)
	if len(text) == 0 || string(text) == "null" {
		return decoded, errors.New("its value is empty or null")
	}
	err := json.Unmarshal(text, &decoded)
	return decoded, err
}

// ToJSON returns an encode function for [Sink], which writes each row as its record's value with encoding/json. The
// function key gives the record's key, and the rows of one key keep their order. If it is nil the records have no key,
// and are spread over the partitions.
func ToJSON[T any](key func(row T) string) func(row T) (Record, error) {
	return func(row T) (Record, error) {
		value, err := json.Marshal(row)
		record := Record{Value: value}
		if key != nil {
			record.Key = []byte(key(row))
		}
		return record, err
	}
}
