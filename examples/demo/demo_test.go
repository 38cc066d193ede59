package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/galestream/gale/internal/stats"
	"github.com/galestream/gale/thriftapi"
)

func TestATallyIsFinalOnlyOnceEveryTaskHasCaughtUp(t *testing.T) {
	for name, test := range map[string]struct {
		tally tally
		final bool
	}{
		"nothing reported": {tally{}, false},
		"still reading":    {tally{lines: 2, splitLines: 2, words: 5, countedWords: 5}, false},
		"stale bolts":      {tally{elapsed: time.Second, lines: 2, splitLines: 1, words: 3, countedWords: 3}, false},
		"a stale counter":  {tally{elapsed: time.Second, lines: 2, splitLines: 2, words: 5, countedWords: 3}, false},
		"all caught up":    {tally{elapsed: time.Second, lines: 2, splitLines: 2, words: 5, countedWords: 5}, true},
		"an empty file":    {tally{elapsed: time.Microsecond}, true},
	} {
		if got := test.tally.isFinal(); got != test.final {
			t.Errorf("%s: final is %v", name, got)
		}
	}
}

func TestWhateverCouldSpoilTheTotalsIsADoubt(t *testing.T) {
	before := tally{lines: 1, splitLines: 1, countedWords: 3}
	healthy := thriftapi.TopologyInfo{}
	failing := thriftapi.TopologyInfo{Errors: map[string][]stats.ErrorReport{"count": {{Text: "disk full"}}}}
	if err := before.doubt(before, healthy); err != nil {
		t.Errorf("doubted a healthy topology: %v", err)
	}
	for want, err := range map[string]error{
		"count reported: disk full": before.doubt(before, failing),
		"rolled back":               tally{lines: 1, splitLines: 1, countedWords: 3, rollbacks: 1}.doubt(before, healthy),
		"restarted":                 tally{lines: 9, splitLines: 9, countedWords: 2}.doubt(before, healthy),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestCountsThatAddUpToTooManyAreRefused(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "count-0.tsv"), []byte("a\t2\nb\t3\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := awaitCounts(t.Context(), dir, 4); err == nil || !strings.Contains(err.Error(), "not exact") {
		t.Errorf("got %v", err)
	}
}

func TestTheOutputMayNotReplaceTheInput(t *testing.T) {
	if _, err := (options{Input: "main.go", Out: "../demo/main.go"}).check(); err == nil {
		t.Error("the input would have been overwritten")
	}
}

func TestWordsCannotCommandTheTerminal(t *testing.T) {
	for word, want := range map[string]string{
		"größe": "größe", "\x1b[2J": `"\x1b[2J"`, "\x9b": `"\x9b"`, strings.Repeat("x", 61): strings.Repeat("x", 60) + "…",
	} {
		if got := printable(word); got != want {
			t.Errorf("%q is shown as %s, want %s", word, got, want)
		}
	}
}
