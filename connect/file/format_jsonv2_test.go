//go:build go1.27

package file

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"testing"
)

type listedNumbers struct{ numbers []int }

func (l *listedNumbers) UnmarshalJSONFrom(from *jsontext.Decoder) error {
	return json.UnmarshalDecode(from, &l.numbers)
}

func TestJSONLinesGivesArraysToARecordThatReadsThemFromADecoder(t *testing.T) {
	expectParts(t, parseText(t, "[1,2]\n[3]\n", JSONLines[listedNumbers]()), "{[1 2]}|{[3]}")
}
