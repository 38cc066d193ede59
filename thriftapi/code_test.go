package thriftapi

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"testing"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/testenv"
)

// everyFeature is in the order that decoding gives.
func everyFeature() *graph.Topology {
	key := []string{"user", "page"}
	return &graph.Topology{Definition: "clicks", Parameters: json.RawMessage(`{"Input":"ü"}`), Components: []graph.Component{
		{
			ID: "source", Spout: true, Parallelism: 2, Code: graph.Code{Language: graph.Go},
			Config:  config.Config{"large": json.Number("9007199254740993")},
			Streams: []graph.Stream{{ID: "bare"}, {ID: "default", Fields: key, Direct: true}},
		},
		{ID: "java", Code: graph.Code{Language: graph.JVM}},
		{ID: "shell", Parallelism: 1, Code: graph.Code{Language: graph.Shell, Command: "python3", Script: "a b.py"}, Inputs: []graph.Input{
			{Source: "a", Stream: "1", Grouping: graph.Shuffle},
			{Source: "a", Stream: "2", Grouping: graph.Fields, Fields: key},
			{Source: "b", Grouping: graph.All},
			{Source: "c", Grouping: graph.Global},
			{Source: "d", Grouping: graph.None},
			{Source: "e", Grouping: graph.Direct},
			{Source: "f", Grouping: graph.LocalOrShuffle},
			{Source: "g", Grouping: graph.PartialKey, Fields: key},
			{Source: "h", Grouping: graph.Custom},
			{Source: "i", Grouping: graph.CustomJVM},
		}},
	}}
}

func TestStoredCodeRoundTripsAndDamageIsNoticed(t *testing.T) {
	data, err := EncodeCode(everyFeature())
	must(t, err)
	got, err := DecodeCode(data)
	must(t, err)
	equal(t, got, everyFeature())
	for length := range data {
		_, err := DecodeCode(data[:length])
		expectError(t, err, "not a stored topology")
	}
}

func TestVersion1CodeOpensWhole(t *testing.T) {
	got, err := DecodeCode(testenv.Sample(t, "v1/records/stormcode.ser"))
	must(t, err)
	equal(t, got, everyFeature())
}

func TestWhatTheWireCannotExpressIsRefused(t *testing.T) {
	goCode := graph.Code{Language: graph.Go}
	_, err := EncodeCode(&graph.Topology{Components: []graph.Component{
		{ID: "twin", Code: goCode, Streams: []graph.Stream{{ID: "s"}, {ID: "s"}}},
		{ID: "twin", Code: goCode, Inputs: []graph.Input{{Source: "x", Grouping: graph.Fields}}},
		{ID: "odd", Config: config.Config{"f": func() {}}},
	}})
	expectError(t, err, `two components have the id "twin"`, `stream "s" is declared twice`, "at least one field",
		`"odd": its configuration must be JSON`, `"odd": unknown language`)
	equal(t, errors.Is(err, ErrInvalidTopology), true)
}

func FuzzAnyTopologyThatDecodesCanBeStored(f *testing.F) {
	encoded, _ := encodeTopology(everyFeature())
	var seed bytes.Buffer
	if err := encoded.Write(f.Context(), protocolOn(&seed)); err != nil {
		f.Fatal(err)
	}
	f.Add(seed.Bytes())
	f.Fuzz(func(t *testing.T, plain []byte) {
		var zipped bytes.Buffer
		zipper, _ := gzip.NewWriterLevel(&zipped, gzip.NoCompression)
		_, _ = zipper.Write(plain)
		must(t, zipper.Close())
		topology, err := DecodeCode(zipped.Bytes())
		if err != nil {
			return
		}
		// A spout and a bolt may share an id until they are validated.
		if _, err := EncodeCode(topology); err != nil {
			expectError(t, err, "two components")
		}
	})
}
