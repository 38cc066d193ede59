package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/galestream/gale/bench/internal/workload"
	"github.com/galestream/gale/internal/testenv"
)

func TestTheCheckCatchesOneWrongResultInEveryJob(t *testing.T) {
	const lastWhole = workload.StartMillis + 2*workload.StretchMillis
	for definition, compute := range workload.Direct {
		digest := new(workload.Digest)
		compute(leastEvents, digest)
		right := digest.Sums()[:workload.WholeStretches(leastEvents)]
		if _, err := agree(prefixesOf(right), prefixesOf(right)); err != nil {
			t.Errorf("%s: equal results: %v", definition, err)
		}

		digest.Add(lastWhole, workload.Row(0).Int(1))
		oneMore := digest.Sums()[:len(right)]
		changed := slices.Clone(oneMore)
		changed[len(changed)-1].Rows--
		for fault, wrong := range map[string][]workload.Sum{"one more": oneMore, "a changed one": changed, "no stretch": nil} {
			if _, err := agree(prefixesOf(wrong), prefixesOf(right)); err == nil {
				t.Errorf("%s: %s passed the check", definition, fault)
			}
		}
	}
}

func TestStretchesWithNoResultsProveNothing(t *testing.T) {
	empty := prefixesOf(make([]workload.Sum, 5))
	if _, err := agree(empty, empty); err == nil {
		t.Error("two empty runs passed the check")
	}
}

func TestRunsAreCheckedAndTabledAcrossInvocations(t *testing.T) {
	file := filepath.Join(t.TempDir(), "results.jsonl")
	invoke := func(system string, rate float64, hash uint64) (*bench, error) {
		b := &bench{options: options{Results: file}, results: results{}}
		testenv.Must(t, b.loadOutcomes())
		o := b.newOutcome(system, wordsJob)
		o.Figures[metricRate], o.Prefixes = rate, []workload.Sum{{Rows: 1, Hash: hash}}
		return b, b.record(o)
	}
	for system, rate := range map[string]float64{flink: 100, flinkRocks: 200} {
		_, err := invoke(system, rate, 1<<63+1)
		testenv.Must(t, err)
	}
	if _, err := invoke(gale, 900, 1<<63+2); err == nil {
		t.Error("different results were recorded")
	}
	b, err := invoke(gale, 500, 1<<63+1)
	testenv.Must(t, err)

	want := []string{"word count as a stream: per second", "500", flinkRocks, "200", "2.50×", "3×", "no", "–"}
	if rows := tableOf(b.results.speedLines()); len(rows) != 2 || !slices.Equal(rows[1], want) {
		t.Errorf("the table is %q, and should have only %q", rows, want)
	}
	chart := filepath.Join(t.TempDir(), "chart.svg")
	testenv.Must(t, writeBars(chart, b.results.speedLines()))
	if svg, _ := os.ReadFile(chart); !strings.Contains(string(svg), "2.50×") {
		t.Errorf("the chart lacks the ratio:\n%s", svg)
	}
}

func TestTheAuditOfKafkasOutput(t *testing.T) {
	converted := func(numbers ...int64) (offers []workload.Offer) {
		for _, n := range numbers {
			offers = append(offers, workload.OfferAt(n).InEuros())
		}
		return offers
	}
	for name, c := range map[string]struct {
		written []workload.Offer
		sound   bool
	}{
		"one partition ahead": {converted(0, 4, 8, 1), true},
		"a gap":               {converted(0, 8, 1), false},
		"a repeat":            {converted(0, 4, 4), false},
		"not converted":       {[]workload.Offer{workload.OfferAt(0)}, false},
		"not of the input":    {converted(100), false},
		"nothing":             {nil, false},
	} {
		audit := offerAudit{seen: make([]bool, 20)}
		sound := true
		for _, offer := range c.written {
			value, err := json.Marshal(offer)
			testenv.Must(t, err)
			sound = sound && audit.add(value, true) == nil
		}
		if sound = sound && audit.checkWhole() == nil; sound != c.sound {
			t.Errorf("%s: the audit found it sound: %v", name, sound)
		}
	}
}
