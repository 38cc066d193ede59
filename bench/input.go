package main

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"sort"
	"strings"
)

const (
	inputLines   = 5000
	wordsPerLine = 10
	vocabulary   = 10_000
)

// writeInputs writes the lines that each job loops over, and returns the files by definition.
// A word count's line is ten words from a Zipf vocabulary, and a relay's is 100 letters.
func writeInputs(dir string) (map[string]string, error) {
	random := rand.New(rand.NewPCG(1, 1))
	letters := func(n int) string {
		text := make([]byte, n)
		for i := range text {
			text[i] = byte('a' + random.IntN(26))
		}
		return string(text)
	}
	words, cumulative, total := make([]string, vocabulary), make([]float64, vocabulary), 0.0
	for rank := range words {
		total += 1 / float64(rank+1)
		words[rank], cumulative[rank] = letters(3+random.IntN(7)), total
	}

	lines := map[string][]string{}
	for range inputLines {
		sentence := make([]string, wordsPerLine)
		for i := range sentence {
			sentence[i] = words[sort.SearchFloat64s(cumulative, random.Float64()*total)]
		}
		lines["wordcount"], lines["relay"] = append(lines["wordcount"], strings.Join(sentence, " ")), append(lines["relay"], letters(100))
	}
	files := map[string]string{}
	for definition, text := range lines {
		files[definition] = filepath.Join(dir, definition+".txt")
		if err := os.WriteFile(files[definition], []byte(strings.Join(text, "\n")+"\n"), 0o600); err != nil {
			return nil, err
		}
	}
	return files, nil
}
