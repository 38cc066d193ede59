package scaling

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestAStoredRecordOpensWhole(t *testing.T) {
	sample, err := os.ReadFile("testdata/record.json")
	if err != nil {
		t.Fatal(err)
	}
	parse := func(text []byte, into any) {
		if err := json.Unmarshal(text, into); err != nil {
			t.Fatal(err)
		}
	}
	var record Record
	parse(sample, &record)
	written, err := json.Marshal(record)
	if err != nil {
		t.Fatal(err)
	}
	var want, got any
	parse(sample, &want)
	parse(written, &got)
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-sample +read):\n%s", diff)
	}
}

func TestARecordKeepsItsNewestDecisionsWithinItsLimits(t *testing.T) {
	for _, reason := range []string{"short", strings.Repeat("long ", 1000)} {
		var record Record
		for i := range 100 {
			record = record.With(Decision{Step: Step{ToWorkers: i, Reason: reason}})
		}
		kept := record.Decisions
		if len(kept) < 5 || len(kept) > maxDecisions || encodedSize(kept) > maxDecisionBytes || kept[0].ToWorkers != 99 {
			t.Errorf("%d decisions of %d bytes are kept, from number %d", len(kept), encodedSize(kept), kept[0].ToWorkers)
		}
	}
}

func TestACommandQuotesWhatAShellWouldRead(t *testing.T) {
	step := Step{FromWorkers: 1, ToWorkers: 3, Changes: []Change{{Component: "count", From: 1, To: 7}, {Component: "it's $(x)", From: 2, To: 4}}}
	const flags = `-n 3 --tasks count=7 --tasks 'it'\''s $(x)=4'`
	for name, want := range map[string]string{
		"words":    "storm rebalance words " + flags,
		"my words": "storm rebalance 'my words' " + flags,
		"-w":       "storm rebalance " + flags + " -- '-w'",
	} {
		if got := step.Command(name); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}
