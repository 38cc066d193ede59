package main

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"
)

type wordCount struct {
	word  string
	count int64
}

// awaitCounts waits until the files in dir account for exactly this many words, and returns them most frequent first.
// Counts only grow, so files that add up are final.
func awaitCounts(ctx context.Context, dir string, words int64) (counts []wordCount, err error) {
	err = poll(ctx, "the counts to be saved", func() (bool, error) {
		if counts, err = readCounts(os.DirFS(dir)); err != nil {
			return false, err
		}
		var saved int64
		for _, entry := range counts {
			saved += entry.count
		}
		if saved > words {
			return false, fmt.Errorf("the counts are not exact: they add up to %d, and the file has %d words", saved, words)
		}
		return saved == words, nil
	})
	slices.SortFunc(counts, func(a, b wordCount) int {
		return cmp.Or(cmp.Compare(b.count, a.count), strings.Compare(a.word, b.word))
	})
	return counts, err
}

// readCounts need not merge: the fields grouping puts each word in one file.
func readCounts(dir fs.FS) (counts []wordCount, err error) {
	names, err := fs.Glob(dir, "*.tsv")
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		table, err := fs.ReadFile(dir, name)
		if err != nil {
			return nil, err
		}
		for line := range strings.Lines(string(table)) {
			word, number, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "\t")
			count, err := strconv.ParseInt(number, 10, 64)
			if err != nil {
				return nil, fmt.Errorf("reading %s: %w", name, err)
			}
			counts = append(counts, wordCount{word, count})
		}
	}
	return counts, nil
}

// writeCounts writes in place, so that path may be a link or a device such as /dev/stdout.
func writeCounts(path string, counts []wordCount) error {
	var table []byte
	for _, entry := range counts {
		table = fmt.Appendf(table, "%s\t%d\n", entry.word, entry.count)
	}
	return os.WriteFile(path, table, 0o644)
}
