package main

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"
)

// This file has the forms in which all commands print.

// printable keeps another user's text from steering the terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

func printJSON(value any) error {
	encoder := json.NewEncoder(os.Stdout)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// warn prints a warning, which may quote what other users have written.
func warn(text string) { fmt.Fprintln(os.Stderr, "warning:", printable(text)) }

// printTable prints nothing if there are no rows.
func printTable(heading string, write func(io.Writer)) {
	var rows strings.Builder
	write(&rows)
	if rows.Len() > 0 {
		table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
		fmt.Fprintf(table, "\n%s\n%s", heading, &rows)
		_ = table.Flush()
	}
}

// figure has at least three digits that count, and no exponent.
func figure(n float64) string {
	if n >= 100 || n <= -100 {
		return fmt.Sprintf("%.0f", n)
	}
	rounded, _ := strconv.ParseFloat(fmt.Sprintf("%.3g", n), 64) // it has only just been written
	return strconv.FormatFloat(rounded, 'f', -1, 64)
}

func ago(then time.Time) string {
	return fmt.Sprint(max(0, time.Since(then)).Round(time.Second), " ago")
}

// unknown stands for a figure that does not apply, or is not known.
const unknown = "-"

// roughly drops the digits of a long time that tell nothing.
func roughly(d time.Duration) time.Duration {
	if d >= 10*time.Second {
		return d.Round(time.Second)
	}
	return d.Round(time.Millisecond)
}

func millis(n int64) time.Duration { return time.Duration(n) * time.Millisecond }
