package main

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/galestream/gale/galetest"
	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/topology/stream"
)

// asProgram makes the test's executable be the example, which saves building that.
const asProgram = "RUN_STREAMS_EXAMPLE"

func TestMain(m *testing.M) {
	if os.Getenv(asProgram) != "" {
		main()
	}
	m.Run()
}

var start = time.Date(2024, 3, 1, 0, 0, 0, 0, time.UTC)

// someMessages are ten seconds apart, and up to 30 s out of order.
func someMessages() (messages []message) {
	random := rand.New(rand.NewPCG(1, 2))
	for i := range 200 {
		text := fmt.Sprintf("w%d w%d  w%d", random.IntN(4), random.IntN(10), random.IntN(30))
		messages = append(messages, message{text, start.Add(time.Duration(10*i-random.IntN(31)) * time.Second)})
	}
	return messages
}

func TestWordcountGivesEachWordsCountsInOrderThroughACrash(t *testing.T) {
	galetest.Topology(wordcount.With(wordcountParams{Input: "fed"})).Feed("lines").Capture("counts").Test(t, func(t *testing.T, run *galetest.Run) {
		want := map[string][]int64{}
		for i, m := range someMessages() {
			galetest.Send(run, "lines", strings.ToUpper(m.Text))
			for word := range strings.FieldsSeq(m.Text) {
				want[word] = append(want[word], int64(len(want[word])+1))
			}
			switch i {
			case 50:
				run.Checkpoint()
			case 100:
				run.CrashWorker()
			}
		}
		got := map[string][]int64{}
		for _, count := range galetest.Written[stream.Result[string, int64]](run, "counts") {
			got[count.Key] = append(got[count.Key], count.Value)
		}
		if !reflect.DeepEqual(got, want) {
			t.Errorf("got %v\nwant %v", got, want)
		}
	})
}

func TestTopwordsRanksEveryWindowThroughACrash(t *testing.T) {
	messages := someMessages()
	var want []ranking
	for until := start; until.Before(start.Add(time.Hour)); until = until.Add(time.Minute) {
		counts := map[string]int64{}
		for _, m := range messages {
			if m.At.Before(until) && until.Sub(m.At) <= 5*time.Minute {
				for word := range strings.FieldsSeq(m.Text) {
					counts[word]++
				}
			}
		}
		var words []ranked
		for _, word := range slices.Sorted(maps.Keys(counts)) {
			words = append(words, ranked{word, counts[word]})
		}
		slices.SortStableFunc(words, func(a, b ranked) int { return cmp.Compare(b.Count, a.Count) })
		if len(words) > 0 {
			want = append(want, ranking{until, words[:min(4, len(words))]})
		}
	}

	galetest.Topology(topwords.With(topwordsParams{"fed", 4})).Feed("messages").Capture("top").Test(t, func(t *testing.T, run *galetest.Run) {
		galetest.Send(run, "messages", messages[:50]...)
		run.Checkpoint()
		galetest.Send(run, "messages", messages[50:100]...)
		run.CrashWorker()
		galetest.Send(run, "messages", messages[100:]...)
		run.Watermark("messages", start.Add(time.Hour))
		if got := galetest.Written[ranking](run, "top"); !reflect.DeepEqual(got, want) {
			t.Errorf("got %v\nwant %v", got, want)
		}
	})
}

func TestJoinFindsEveryPairWithinADayThroughACrash(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	var orders []order
	var parcels []parcel
	for i := range 200 {
		at := start.Add(time.Duration(i) * time.Hour)
		orders = append(orders, order{fmt.Sprint(i), fmt.Sprint("item", i), at})
		parcels = append(parcels, parcel{fmt.Sprint(i + 3 - random.IntN(32)), fmt.Sprint("van", i), at})
	}
	want := map[shipment]int{}
	for _, o := range orders {
		for _, p := range parcels {
			if wait := p.At.Sub(o.At); p.Order == o.ID && wait >= 0 && wait <= 24*time.Hour {
				want[shipment{o.ID, o.Item, p.Carrier, wait}]++
			}
		}
	}

	galetest.Topology(join.With(joinParams{"fed", "fed"})).Feed("orders", "parcels").Capture("shipments").Test(t, func(t *testing.T, run *galetest.Run) {
		galetest.Send(run, "parcels", parcels[:100]...)
		run.Checkpoint()
		galetest.Send(run, "orders", orders...)
		run.CrashWorker()
		galetest.Send(run, "parcels", parcels[100:]...)
		got := map[shipment]int{}
		for _, s := range galetest.Written[shipment](run, "shipments") {
			got[s]++
		}
		if !maps.Equal(got, want) {
			t.Errorf("got %v\nwant %v", got, want)
		}
	})
}

func TestEachJobRunsOnItsSampleAndExits(t *testing.T) {
	executable, err := os.Executable()
	testenv.Must(t, err)
	for job, line := range map[string]string{
		"wordcount": "counts: wind 2\n",
		"topwords":  "top: {Until:2024-03-01 09:04:00 +0000 UTC Words:[{Word:rain Count:4} {Word:wind Count:3} {Word:and Count:1}]}\n",
		"join":      "shipments: {Order:2 Item:rope Carrier:van Wait:22h40m0s}\n",
	} {
		command := exec.Command(executable, job)
		command.Dir, command.Env = testenv.Root(), append(testenv.EnvironWithSettings(t, ""), asProgram+"=1")
		testenv.StartCommand(t, command).Expect(0, line)
	}
}
