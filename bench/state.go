package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
	"strings"
	"time"
)

// stateOptions size the measurements of state.
type stateOptions struct {
	Keys     []int64       `help:"Numbers of keys at which the cost of checkpoints is measured." default:"10000,1000000"`
	Measure  time.Duration `help:"How long each rate and latency is measured." default:"8s"`
	PauseMB  int64         `help:"Megabytes of state through a kill, a rescale and a replace." name:"pause-mb" default:"1000"`
	LargeMB  int64         `help:"Megabytes of state in the one worker of the large row." name:"large-mb" default:"5000"`
	WorkerMB int           `help:"That worker's memory." name:"worker-mb" default:"768"`
	Rewrites int64         `help:"How often the large row rewrites every key, to give the merges work." default:"2"`
}

// valueBytes is the data of each key, in the rows that are sized in megabytes.
const valueBytes = 1000

func keysIn(megabytes int64) int64 { return megabytes * 1e6 / valueBytes }

func (o stateOptions) check() error {
	if slices.Min(append(o.Keys, o.PauseMB, o.LargeMB)) < 1 || o.Measure < time.Second || o.Rewrites < 0 {
		return errors.New("the keys and megabytes of state must be 1 or more, its time 1s or more, and its rewrites 0 or more")
	}
	return nil
}

// A stateRow is one line of the table.
type stateRow struct {
	name, target string
	figures      runs
}

// noteState adds a run's figure to the row of that name.
func (b *bench) noteState(name, target string, figure float64) {
	log.Printf("%s: %s", name, number(figure))
	i := slices.IndexFunc(b.stateRows, func(r stateRow) bool { return r.name == name })
	if i < 0 {
		i, b.stateRows = len(b.stateRows), append(b.stateRows, stateRow{name: name, target: target})
	}
	b.stateRows[i].figures = append(b.stateRows[i].figures, figure)
}

// wants reports whether --only, a list with commas, picks a row.
func (b *bench) wants(row string) bool {
	return slices.ContainsFunc(strings.Split(b.Only, ","), func(text string) bool { return strings.Contains(row, text) })
}

// state measures the rows that are wanted. It prints those that it has, also after a failure.
func (b *bench) state(ctx context.Context) error {
	if b.Quick {
		b.Runs = 1
		b.Sizes = stateOptions{Keys: []int64{10_000}, Measure: time.Second, PauseMB: 20, LargeMB: 50, WorkerMB: b.Sizes.WorkerMB, Rewrites: 1}
	}
	if err := b.Sizes.check(); err != nil {
		return err
	}
	err := b.measureState(ctx)
	if len(b.stateRows) == 0 && err == nil {
		return fmt.Errorf("--only %s picks no row: they are kill, rescale, replace, cost-KEYS and large", b.Only)
	}
	rows := [][]string{{"", "Measured", "Target"}}
	for _, row := range b.stateRows {
		rows = append(rows, []string{row.name, row.figures.String(), row.target})
	}
	printTable(rows)
	return err
}

func (b *bench) measureState(ctx context.Context) error {
	if err := b.measurePauses(ctx); err != nil {
		return err
	}
	for _, keys := range b.Sizes.Keys {
		if !b.wants(fmt.Sprint("cost-", keys)) {
			continue
		}
		if err := b.measureCost(ctx, keys); err != nil {
			return fmt.Errorf("the cost with %d keys: %w", keys, err)
		}
	}
	if !b.wants("large") {
		return nil
	}
	return b.measureLarge(ctx)
}
