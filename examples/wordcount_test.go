package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	"github.com/galestream/gale"
	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/topology"
)

// runUntilCounted runs a definition in local mode on a text, until its files hold exactly the wanted lines.
func runUntilCounted(t *testing.T, definition *topology.Definition[wordcountParams], text string, want ...string) {
	t.Helper()
	p := wordcountParams{Input: filepath.Join(t.TempDir(), "input"), Output: t.TempDir()}
	if err := os.WriteFile(p.Input, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	cluster := gale.NewLocalCluster()
	defer cluster.Close()
	if err := cluster.Submit(t.Context(), "test", definition.With(p), nil); err != nil {
		t.Fatal(err)
	}
	testenv.Eventually(t, fmt.Sprintf("the counts %q", want), func() bool {
		paths, _ := filepath.Glob(filepath.Join(p.Output, "*.tsv"))
		var tables []byte
		for _, path := range paths {
			table, _ := os.ReadFile(path)
			tables = append(tables, table...)
		}
		return slices.Equal(slices.Sorted(strings.Lines(string(tables))), want)
	})
}

func TestWordsAreSplitOnAnyWhiteSpace(t *testing.T) {
	runUntilCounted(t, wordcount, "a b\r\n\r\n\n \ta\u00a0\xff\nb a", "a\t3\n", "b\t2\n", "\xff\t1\n")
}

func TestTextCountsAlikeHoweverWindowsSavesIt(t *testing.T) {
	for name, saved := range map[string]encoding.Encoding{
		"UTF-8 with a mark": unicode.UTF8BOM,
		"UTF-16 LE":         unicode.UTF16(unicode.LittleEndian, unicode.UseBOM),
		"UTF-16 BE":         unicode.UTF16(unicode.BigEndian, unicode.UseBOM),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			text, err := saved.NewEncoder().String("the café\r\nthe end\r\n")
			if err != nil {
				t.Fatal(err)
			}
			runUntilCounted(t, wordcount, text, "café\t1\n", "end\t1\n", "the\t2\n")
		})
	}
}

func TestAnOverlongLineIsBrokenBetweenWords(t *testing.T) {
	// The limit falls inside the second word.
	runUntilCounted(t, wordcount, "first"+strings.Repeat(" ", maxLineBytes-8)+"second third", "first\t1\n", "second\t1\n", "third\t1\n")
}

func TestAFailedLineIsTriedAgain(t *testing.T) {
	var calls atomic.Int32
	unreliable := topology.Define("unreliable", func(b *topology.Builder, p wordcountParams) error {
		b.Spout("lines", func() topology.Spout { return &lineSpout{path: p.Input} }).Keeps(bookmarks)
		b.BasicBolt("split", topology.Func(func(ctx context.Context, in *topology.Tuple, out *topology.BasicCollector) error {
			if calls.Add(1) <= 3 {
				return errors.New("not yet")
			}
			return split(ctx, in, out)
		}, "word")).ShuffleGrouping("lines")
		b.BasicBolt("count", func() topology.BasicBolt { return &counter{dir: p.Output} }).
			FieldsGrouping("split", "word").Keeps(counts).TickEvery(saveInterval)
		return nil
	})
	runUntilCounted(t, unreliable, "a b\nb\n", "a\t1\n", "b\t2\n")
}

func TestOnlyTheUnfinishedFilesOfKilledTasksAreRemoved(t *testing.T) {
	dir := t.TempDir()
	kept := []string{".count-0.tsv123", ".count-1.tsv.swp", "count-1.tsv"}
	for _, name := range append([]string{".count-1.tsv5036516903270354215", ".count-7.tsv9"}, kept...) {
		testenv.Must(t, os.WriteFile(filepath.Join(dir, name), nil, 0o600))
	}
	testenv.Must(t, removeUnfinishedFiles(dir, 3, 1))
	left, err := fs.Glob(os.DirFS(dir), "*")
	testenv.Must(t, err)
	if !slices.Equal(left, kept) {
		t.Errorf("%q are left", left)
	}
}
