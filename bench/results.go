package main

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// A key names one figure of one job on one system.
type key struct{ system, job, metric string }

// results holds each figure's runs.
type results map[key]runs

func (r results) add(k key, figure float64) { r[k] = append(r[k], figure) }

type runs []float64

func (r runs) median() float64 {
	sorted := slices.Sorted(slices.Values(r))
	return (sorted[(len(r)-1)/2] + sorted[len(r)/2]) / 2
}

// String gives the median, and after it the lowest and the highest run.
func (r runs) String() string {
	switch len(r) {
	case 0:
		return "–"
	case 1:
		return number(r[0])
	default:
		return fmt.Sprintf("%s (%s–%s)", number(r.median()), number(slices.Min(r)), number(slices.Max(r)))
	}
}

// number rounds to three figures.
func number(n float64) string {
	unit := ""
	switch {
	case n < 0:
		return "-" + number(-n)
	case n >= 999_500:
		n, unit = n/1e6, " M"
	case n >= 10_000:
		n, unit = n/1e3, " k"
	case n == 0:
		return "0"
	}
	return strconv.FormatFloat(n, 'f', max(0, 2-int(math.Floor(math.Log10(n)))), 64) + unit
}

// printTable prints Markdown whose columns also line up in a terminal.
func printTable(rows [][]string) {
	widths := make([]int, len(rows[0]))
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], len([]rune(cell)))
		}
	}
	var rule []string
	for _, width := range widths {
		rule = append(rule, strings.Repeat("-", width))
	}
	for _, row := range slices.Insert(rows, 1, rule) {
		for i, cell := range row {
			fmt.Printf("| %-*s ", widths[i], cell)
		}
		fmt.Println("|")
	}
}
