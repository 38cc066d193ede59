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

// ToJSON makes a row the value of its record with encoding/json, for [Sink]. The rows of one key keep their order. If
// key is nil the records have none, and are spread over the partitions.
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
