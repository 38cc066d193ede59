package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"
)

// A tolerance is how far a level may rise without counting as a leak: by a share of itself, and by an amount.
type tolerance struct {
	share, amount float64
	// warmUp is a further amount, for a soak so short that the level has not settled.
	warmUp float64
}

// settledSoak is the shortest soak whose first quarter covers the warm-up.
const settledSoak = 10 * time.Minute

// A history has each gauge's level in each round.
type history struct {
	gauges []gauge
	levels []runs
}

// read adds a round. If any gauge cannot be read, it adds nothing, and fails.
func (h *history) read(ctx context.Context, gauges []gauge) error {
	round := make([]float64, len(gauges))
	for i, g := range gauges {
		level, err := g.read(ctx)
		if err != nil {
			return fmt.Errorf("the gauge %q cannot be read: %w", g.name, err)
		}
		round[i] = level
	}
	if h.levels == nil {
		h.gauges, h.levels = gauges, make([]runs, len(gauges))
	}
	for i, level := range round {
		h.levels[i] = append(h.levels[i], level)
	}
	return nil
}

// judge compares the last quarter with the second, since the first is spent warming up. A level has grown if even its
// lowest reading is too high: a leak never comes down again, as garbage and files that await a merge do.
func (h *history) judge(length time.Duration) (rows [][]string, grown error) {
	rows = [][]string{{"", "second quarter", "last quarter"}}
	for i, g := range h.gauges {
		levels := h.levels[i]
		early, late := levels[len(levels)/4:len(levels)/2], levels[len(levels)*3/4:]
		rows = append(rows, []string{g.name, early.String(), late.String()})
		limit := early.median()*(1+g.share) + g.amount
		if length < settledSoak {
			limit += g.warmUp
		}
		if slices.Min(late) > limit {
			grown = errors.Join(grown, fmt.Errorf("%s grew from %v to %v", g.name, early, late))
		}
	}
	return rows, grown
}
