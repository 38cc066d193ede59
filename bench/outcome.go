package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/galestream/gale/bench/internal/workload"
)

// An outcome is one run of one job on one system, and one line of the file of results.
type outcome struct {
	Time           time.Time          `json:"time"`
	System         string             `json:"system"`
	Job            string             `json:"job"`
	Definition     string             `json:"definition"`
	WarmUpSeconds  float64            `json:"warm_up_seconds"`
	MeasureSeconds float64            `json:"measure_seconds"`
	Figures        map[string]float64 `json:"figures"`
	// WarmUpRates are the rates in each warmUpStep.
	WarmUpRates []float64 `json:"warm_up_rates,omitempty"`
	// Prefixes stand for the results of a job on events: see [prefixesOf].
	Prefixes []workload.Sum `json:"prefixes,omitempty"`
}

func (b *bench) newOutcome(system string, j job) outcome {
	return outcome{
		Time: time.Now(), System: system, Job: j.name, Definition: j.definition,
		WarmUpSeconds: b.WarmUp.Seconds(), MeasureSeconds: b.Measure.Seconds(), Figures: map[string]float64{},
	}
}

func (b *bench) loadOutcomes() error {
	text, err := os.ReadFile(b.Results)
	if b.Results == "" || errors.Is(err, fs.ErrNotExist) && !b.Table {
		return nil
	}
	if err != nil {
		return err
	}
	for line := range bytes.Lines(text) {
		var o outcome
		if err := json.Unmarshal(line, &o); err != nil {
			return fmt.Errorf("%s, line %d: %w", b.Results, len(b.outcomes)+1, err)
		}
		b.keep(o)
	}
	return nil
}

func (b *bench) keep(o outcome) {
	b.outcomes = append(b.outcomes, o)
	for metric, figure := range o.Figures {
		b.results.add(key{o.System, o.Job, metric}, figure)
	}
}

// record keeps, prints and stores an outcome, unless its results differ from an earlier one's.
func (b *bench) record(o outcome) error {
	var remarks []string
	for _, metric := range slices.Sorted(maps.Keys(o.Figures)) {
		remarks = append(remarks, metric+" "+number(o.Figures[metric]))
	}
	agreed := map[string]int64{}
	for _, earlier := range b.outcomes {
		if earlier.Definition != o.Definition || len(o.Prefixes) == 0 {
			continue
		}
		rows, err := agree(o.Prefixes, earlier.Prefixes)
		if err != nil {
			return fmt.Errorf("compared with %s: %w", earlier.System, err)
		}
		agreed[earlier.System] = max(agreed[earlier.System], rows)
	}
	for _, system := range slices.Sorted(maps.Keys(agreed)) {
		remarks = append(remarks, fmt.Sprintf("%d results equal those of %s", agreed[system], system))
	}
	log.Printf("  %s: %s", o.System, strings.Join(remarks, ", "))
	b.keep(o)
	return b.store(o)
}

func (b *bench) store(o outcome) error {
	if b.Results == "" {
		return nil
	}
	file, err := os.OpenFile(b.Results, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(json.NewEncoder(file).Encode(o), file.Close())
}
