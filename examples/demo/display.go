package main

import (
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
	"golang.org/x/time/rate"
)

const topWords = 10

// newProgress shows how many of size bytes are done: as a bar on a terminal, and otherwise as a line each second.
func newProgress(size int64) (show func(done int64), remove func()) {
	size = max(size, 1)
	if !term.IsTerminal(int(os.Stderr.Fd())) {
		eachSecond := &rate.Sometimes{Interval: time.Second}
		return func(done int64) {
			eachSecond.Do(func() { fmt.Fprintf(os.Stderr, "Counting: %d%%\n", 100*done/size) })
		}, func() {}
	}
	bar := progressbar.NewOptions64(size,
		progressbar.OptionSetWriter(os.Stderr), progressbar.OptionSetDescription("Counting"),
		progressbar.OptionShowBytes(true), progressbar.OptionSetRenderBlankState(true), progressbar.OptionClearOnFinish())
	return func(done int64) { _ = bar.Set64(done) }, func() { _ = bar.Clear() }
}

func printSummary(w io.Writer, final tally, counts []wordCount) {
	fmt.Fprintln(w)
	for _, entry := range counts[:min(topWords, len(counts))] {
		fmt.Fprintf(w, "%12d  %s\n", entry.count, printable(entry.word))
	}
	seconds := final.elapsed.Seconds()
	fmt.Fprintf(w, "\n%d words (%d different) in %d lines took %.3f s: %.0f lines/s, %.0f words/s, %.1f MB/s\n",
		final.words, len(counts), final.lines, seconds,
		float64(final.lines)/seconds, float64(final.words)/seconds, float64(final.bytes)/1e6/seconds)
}

// printable keeps a word from flooding or commanding the terminal.
func printable(word string) string {
	shown := fmt.Sprintf("%.60s", word)
	if len(shown) < len(word) {
		shown += "…"
	}
	if strings.ContainsFunc(shown, func(r rune) bool { return r == utf8.RuneError || !strconv.IsPrint(r) }) {
		return strconv.Quote(shown)
	}
	return shown
}
