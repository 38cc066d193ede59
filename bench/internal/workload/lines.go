package workload

import (
	"math/rand/v2"
	"sort"
	"strings"
	"sync"
)

// The word count and the relay each loop over so many lines.
const (
	Lines        = 5000
	WordsPerLine = 10
	vocabulary   = 10_000
)

// Sentences returns the word count's lines, whose words are from a Zipf vocabulary. Do not change them.
var Sentences = sync.OnceValue(func() []string {
	words := texts(12, vocabulary, 3, 9)
	cumulative, total := make([]float64, vocabulary), 0.0
	for rank := range words {
		total += 1 / float64(rank+1)
		cumulative[rank] = total
	}
	random := rand.New(rand.NewPCG(1, 1))
	lines := make([]string, Lines)
	for i := range lines {
		sentence := make([]string, WordsPerLine)
		for j := range sentence {
			sentence[j] = words[sort.SearchFloat64s(cumulative, random.Float64()*total)]
		}
		lines[i] = strings.Join(sentence, " ")
	}
	return lines
})

// Payloads returns the relay's lines, of 100 letters each.
func Payloads() []string { return texts(13, Lines, 100, 100) }

// WordCounts returns how often each word is in the first lines of the repeated [Sentences].
func WordCounts(lines int64) map[string]int64 {
	counts := map[string]int64{}
	for i, line := range Sentences() {
		times := (lines + Lines - 1 - int64(i)) / Lines
		if times == 0 {
			break
		}
		for word := range strings.FieldsSeq(line) {
			counts[word] += times
		}
	}
	return counts
}
