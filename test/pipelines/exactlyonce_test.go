//go:build linux && pipelines

package pipelines

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/internal/testenv/cluster"
)

func TestWordCountIsExactThoughWorkersAreKilled(t *testing.T) {
	const kills, workers = 20, 3
	s := startServers(t)
	s.createTopics("lines")
	random, counts := rand.New(rand.NewPCG(3, 4)), map[string]int{}
	write := func(lines int) {
		var records []*kgo.Record
		for range lines {
			line := []byte("all")
			counts["all"]++
			for range 5 {
				word := fmt.Sprint("w", int(random.ExpFloat64()*100))
				counts[word]++
				line = fmt.Append(line, " ", word)
			}
			records = append(records, &kgo.Record{Topic: "lines", Partition: random.Int32N(8), Value: line})
		}
		s.produce(records)
	}
	counted := func() int64 {
		lines, _ := s.redis.HGet(t.Context(), "words", "all").Int64()
		return lines
	}
	c := workspace.StartForTest(t, cluster.Options{Slots: []int{2, 2}})
	submit := func() {
		s.submit(c, "examples/exactlyonce", "wordcount", "words", "-c", fmt.Sprint("topology.workers=", workers))
	}
	submit()

	// A worker that keeps dying is restarted ever more slowly, so each topology loses only a few.
	midStream := 0
	for kill := range kills {
		before := counted()
		for range 5 { // so that there are several batches
			write(10_000)
		}
		awaitProgress(t, "lines", before+1, counted)
		var running []cluster.Worker
		testenv.Eventually(t, "all workers", func() bool {
			running, _ = c.Workers()
			return len(running) == workers
		})
		slices.SortFunc(running, func(a, b cluster.Worker) int { return a.Port - b.Port })
		time.Sleep(time.Duration(random.IntN(20)) * time.Millisecond) // to hit any phase of a batch
		testenv.Must(t, running[kill%workers].Signal(syscall.SIGKILL))
		if counted() < int64(counts["all"]) {
			midStream++
		}
		if kill%7 == 6 {
			testenv.StartCommand(t, c.Storm(t.Context(), "kill", "words", "-w", "0")).Expect(0)
			testenv.Eventually(t, "the workers to end", func() bool {
				running, _ = c.Workers()
				return len(running) == 0
			})
			submit()
		}
	}
	write(1)
	read := func() (got map[string]int, words int64) {
		got = map[string]int{}
		for word, count := range s.redis.HGetAll(t.Context(), "words").Val() {
			got[word], _ = strconv.Atoi(count)
			words += int64(got[word])
		}
		return got, words
	}
	// Each task commits its own words, so the count of lines can be ahead of the others.
	awaitProgress(t, "words", 6*int64(counts["all"]), func() int64 {
		_, words := read()
		return words
	})
	testenv.StartCommand(t, c.Storm(t.Context(), "kill", "words")).Expect(0)

	got, _ := read()
	if diff := cmp.Diff(counts, got); diff != "" || midStream == 0 {
		t.Fatalf("%d kills came before all was counted, and the counts differ by (-want +got):\n%.3000s", midStream, diff)
	}
	t.Logf("%d lines were counted exactly, in %s batches, through %d killed workers (%d with lines uncounted) and 2 resubmits",
		counts["all"], s.redis.Get(t.Context(), "{words}:txid").Val(), kills, midStream)
}
