//go:build linux && pipelines

package pipelines

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"path"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/galestream/gale"
	"github.com/galestream/gale/connect/kafka"
	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/internal/testenv/cluster"
	"github.com/galestream/gale/topology"
)

var clicks = flag.Int("clicks", 1_000_000, "how many clicks to catch up on")

const campaigns = 20

// clickHistory spreads two hours of clicks over eight partitions, each with half the last one's share. It counts
// them as it goes, by campaign and minute.
func clickHistory() (records []*kgo.Record, counts map[string]float64, bad int) {
	random, start := rand.New(rand.NewPCG(1, 2)), time.Date(2020, 3, 1, 12, 0, 0, 0, time.UTC)
	add := func(partition int, format string, args ...any) {
		records = append(records, &kgo.Record{Topic: "clicks", Partition: int32(partition), Value: fmt.Appendf(nil, format, args...)})
	}
	counts = map[string]float64{}
	for i := range *clicks {
		partition, ad := min(int(random.ExpFloat64()/0.69), 7), random.IntN(500)
		at := start.Add(2*time.Hour/time.Duration(*clicks)*time.Duration(i) - time.Duration(random.IntN(4000))*time.Millisecond)
		if i%1000 == 999 {
			add(partition, `{"ad": "%d", "ti`, ad)
			bad++
			continue
		}
		add(partition, `{"ad": "%d", "time": %q}`, ad, at.Format(time.RFC3339Nano))
		counts[fmt.Sprint(ad%campaigns, " ", at.Truncate(time.Minute).Format(time.RFC3339))]++
	}
	// This ends the last minute, also for the task in the other worker, which does not read its partition.
	add(0, `{"ad": "0", "time": %q}`, start.Add(3*time.Hour).Format(time.RFC3339))
	return records, counts, bad
}

func TestClickstreamCatchesUpExactlyThoughTheBrokerIsRestarted(t *testing.T) {
	s := startServers(t, "clicks", "clicks.dead", "keys", "keyed", "shared")
	expectKeysToBePartitionedAsInJava(t, s) // it shares the broker, which is slow to start
	records, want, bad := clickHistory()
	s.produce(records)
	var lookups, inFlight, most atomic.Int64
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if n := inFlight.Add(1); n > most.Load() {
			most.Store(n)
		}
		time.Sleep(5 * time.Millisecond)
		inFlight.Add(-1)
		lookups.Add(1)
		ad, _ := strconv.Atoi(path.Base(r.URL.Path))
		fmt.Fprint(w, ad%campaigns)
	}))
	t.Cleanup(service.Close)
	c := workspace.StartForTest(t, cluster.Options{Slots: []int{1, 1}})
	s.submit(c, "examples/clickstream", "clickstream", "clicks", "--lookup", service.URL, "-c", "topology.workers=2")
	started := time.Now()

	awaitProgress(t, "look-ups", int64(*clicks/4), lookups.Load)
	s.broker.Crash()
	s.broker.Start()
	awaitProgress(t, "look-ups", int64(*clicks-bad), lookups.Load)
	awaitProgress(t, "committed offsets", int64(*clicks), func() int64 { return s.committedClicks("clicks") })
	t.Logf("caught up on %d clicks in %v, with up to %d look-ups at once", *clicks, time.Since(started).Round(time.Second), most.Load())

	got := map[string]float64{}
	for campaign := range campaigns {
		for _, minute := range s.redis.ZRangeWithScores(t.Context(), fmt.Sprint("clicks:", campaign), 0, -1).Val() {
			got[fmt.Sprint(campaign, " ", minute.Member)] = minute.Score
		}
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("the counts (-want +got):\n%.3000s", diff)
	}
	for _, letter := range s.read("clicks.dead", bad) {
		if !strings.HasSuffix(string(letter.Value), `"ti`) {
			t.Fatalf("a good click is a dead letter: %s %s", letter.Value, letter.Headers)
		}
	}
	if most.Load() < 100 || most.Load() > 200 {
		t.Errorf("there were up to %d look-ups at once", most.Load())
	}
	awaitDescribed(t, c, "clicks", "the watermark stands at 2020-03-01T14:59:55Z: it waits for a newer record")
	testenv.StartCommand(t, c.Storm(t.Context(), "kill", "clicks", "-w", "0")).Expect(0)
	expectAGroupToServeOneTopologyAtATime(t, s, c) // it shares the broker too
}

func expectKeysToBePartitionedAsInJava(t *testing.T, s *servers) {
	keys := []string{"", "a", "ab", "abc", "abcd", "Sturm über Köln", "嵐"}
	for i := range 50 {
		keys = append(keys, fmt.Sprint("user-", i*i))
	}
	var records []*kgo.Record
	for i, key := range keys {
		records = append(records, &kgo.Record{Topic: "keys", Key: []byte(key), Value: fmt.Append(nil, i)})
	}
	s.produce(records)
	local := gale.NewLocalCluster()
	defer local.Close()
	testenv.Must(t, local.Submit(t.Context(), "copy", topology.Define("copy", func(b *topology.Builder, c kafka.Cluster) error {
		b.Spout("in", kafka.Spout(kafka.SpoutConfig{Cluster: c, Topics: []string{"keys"}, Group: "copy"}))
		b.Bolt("out", kafka.Bolt(kafka.BoltConfig{Cluster: c, Topic: "keyed"})).ShuffleGrouping("in")
		return nil
	}).With(kafka.Cluster{Brokers: []string{s.address}}), nil))

	source, err := filepath.Abs("testdata/Partitions.java")
	testenv.Must(t, err)
	want := strings.Fields(s.broker.Java(append([]string{source}, keys...)...).Expect(0).Stdout())
	for _, r := range s.read("keyed", len(keys)) {
		if i, _ := strconv.Atoi(string(r.Value)); fmt.Sprint(r.Partition) != want[i] {
			t.Errorf("key %q went to partition %d, and Java's goes to %s", r.Key, r.Partition, want[i])
		}
	}
}
