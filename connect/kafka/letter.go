package kafka

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/fxamacker/cbor/v2"
)

// maxErrorBytes is how much of its error a dead letter has.
const maxErrorBytes = 1024

// An omission is what a dead letter leaves out of its record, because the topic has refused it with more.
type omission int

const (
	omitNothing omission = iota
	omitValue
	omitAll
)

// A letter is a record or a tuple that has been given up. In a checkpointed topology it is kept in state until it is written.
type letter struct {
	Content storedRecord
	// Origin has the headers that say where it is from, and Place says that in words.
	Origin []Header
	Place  string
	Error  string
	// HeadersAt is set for as long as the letter lacks its record's headers.
	HeadersAt recordAddress
}

func letterOf(r *Record, cause string) letter {
	return letter{
		Content: store(Record{Key: r.Key, Value: r.Value, Headers: r.Headers}),
		Origin: []Header{
			{"gale.topic", []byte(r.Topic)},
			{"gale.partition", strconv.AppendInt(nil, int64(r.Partition), 10)},
			{"gale.offset", strconv.AppendInt(nil, r.Offset, 10)},
		},
		Place: r.place(),
		Error: strings.ToValidUTF8(cause[:min(len(cause), maxErrorBytes)], ""),
	}
}

func (l letter) record(topic string, omit omission) Record {
	content := l.Content.restore()
	origin := slices.Concat(l.Origin, []Header{{"gale.error", []byte(l.Error)}})
	var lacking []string
	if l.HeadersAt.Topic != "" {
		lacking = []string{"headers"}
	}
	// The value that takes the place of an omitted one is empty, since a compacted topic would take nil for a deletion.
	switch omit {
	case omitNothing:
		return Record{Topic: topic, Key: content.Key, Value: content.Value, Headers: slices.Concat(content.Headers, origin, omitted(lacking...))}
	case omitValue:
		lacking = slices.Insert(lacking, 0, "value")
		return Record{Topic: topic, Key: content.Key, Value: []byte{}, Headers: slices.Concat(content.Headers, origin, omitted(lacking...))}
	default: // it has a key of its own, without which a compacted topic takes nothing
		return Record{Topic: topic, Key: []byte(l.Place), Value: []byte{}, Headers: slices.Concat(origin, omitted("value", "key", "headers"))}
	}
}

func omitted(parts ...string) []Header {
	if len(parts) == 0 {
		return nil
	}
	return []Header{{"gale.omitted", []byte(strings.Join(parts, ","))}}
}

// rejectedFields name the [rejectedValues].
var rejectedFields = []string{"topic", "partition", "offset", "key", "value", "headers"}

// rejectedValues are what the spout sends its dead-letter bolt of a record.
func rejectedValues(r *Record) []any {
	headers := []any{}
	for _, h := range r.Headers {
		headers = append(headers, h.Key, orNil(h.Value))
	}
	return []any{r.Topic, r.Partition, r.Offset, orNil(r.Key), orNil(r.Value), headers}
}

// letterOfTuple takes a tuple's values by their fields' names. If they say which record it is, the letter is that
// record's. Otherwise it has them all, as a JSON object.
func letterOfTuple(tuple map[string]any, source, stream, cause string) letter {
	if r, isRecord := recordIn(tuple); isRecord {
		l := letterOf(&r, cause)
		if _, hasHeaders := tuple["headers"].([]any); !hasHeaders {
			l.HeadersAt = recordAddress{r.Topic, r.Partition, r.Offset}
		}
		return l
	}
	readable := map[string]json.RawMessage{}
	for field, value := range tuple {
		readable[field] = jsonOf(value)
	}
	text, _ := json.Marshal(readable) // its parts are JSON
	return letterOfText(text, source, stream, cause)
}

func letterOfText(text []byte, source, stream, cause string) letter {
	l := letterOf(&Record{Value: text}, cause)
	l.Origin = []Header{{"gale.source", []byte(source)}, {"gale.stream", []byte(stream)}}
	l.Place = fmt.Sprintf("a tuple of %q", source)
	return l
}

func recordIn(tuple map[string]any) (r Record, isRecord bool) {
	topic, hasTopic := tuple["topic"].(string)
	partition, hasPartition := tuple["partition"].(int64)
	offset, hasOffset := tuple["offset"].(int64)
	key, isKeyBytes := asBytes(tuple["key"])
	value, isValueBytes := asBytes(tuple["value"])
	_, hasValue := tuple["value"]
	r = Record{Topic: topic, Partition: int32(partition), Offset: offset, Key: key, Value: value}

	headers, _ := tuple["headers"].([]any)
	for pair := range slices.Chunk(headers, 2) {
		name, _ := pair[0].(string)
		content, _ := asBytes(pair[len(pair)-1])
		r.Headers = append(r.Headers, Header{name, content})
	}
	return r, hasTopic && hasPartition && hasOffset && hasValue && isKeyBytes && isValueBytes
}

// objectDecoder reads a [topology.Object] without its type.
var objectDecoder, _ = cbor.DecOptions{DefaultMapType: reflect.TypeFor[map[string]any]()}.DecMode()

// jsonOf gives bytes that are text as a string, and what JSON cannot hold, such as NaN, as Go prints it.
func jsonOf(value any) json.RawMessage {
	switch v := value.(type) {
	case []byte:
		if utf8.Valid(v) {
			value = string(v)
		}
	case cbor.Marshaler:
		var plain any
		data, err := v.MarshalCBOR()
		if err == nil && objectDecoder.Unmarshal(data, &plain) == nil {
			value = plain
		}
	}
	text, err := json.Marshal(value)
	if err != nil {
		text, _ = json.Marshal(fmt.Sprint(value)) // a string always can be
	}
	return text
}
