package kafka_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/galestream/gale/connect/kafka"
	"github.com/galestream/gale/internal/program"
	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/transactional"
	"github.com/galestream/gale/worker"
)

// A gatherer lists the offsets in its batch.
type gatherer struct {
	offsets []string
	commit  func(txid int64, offsets []string) error
}

func (*gatherer) Outputs() []topology.Stream { return nil }

func (g *gatherer) Execute(_ context.Context, in *topology.Tuple, _ *transactional.Batch) error {
	g.offsets = append(g.offsets, fmt.Sprint(partitionOf(in), "/", offsetOf(in)))
	return nil
}

func (g *gatherer) Finish(_ context.Context, batch *transactional.Batch) error {
	slices.Sort(g.offsets)
	return g.commit(batch.TxID(), g.offsets)
}

func TestAReplayedBatchHasTheSameRecords(t *testing.T) {
	t.Parallel()
	b := startBroker(t, 3)
	b.write(0, upTo(25)...)
	b.write(2, upTo(12)...)
	var mu sync.Mutex
	var all []string
	firstAttempts := map[int64][]string{}
	commit := func(txid int64, offsets []string) error {
		mu.Lock()
		defer mu.Unlock()
		first, isReplay := firstAttempts[txid]
		if !isReplay {
			firstAttempts[txid] = offsets
			return errors.New("once")
		}
		if all = append(all, offsets...); !slices.Equal(first, offsets) {
			t.Errorf("batch %d had %v, and then %v", txid, first, offsets)
		}
		return nil
	}
	startJob(t, func(builder *topology.Builder, _ *job) {
		tx := transactional.New(builder, "state")
		tx.Spout("kafka", kafka.Transactional(kafka.TransactionalConfig{Cluster: b.cluster(), Topics: []string{"in"}, Size: 10})).Parallelism(2)
		tx.Committer("gather", func() transactional.Bolt { return &gatherer{commit: commit} }).GlobalGrouping("kafka")
	})
	awaitEachOnce := func(count int) {
		testenv.Eventually(t, "each record once", func() bool {
			mu.Lock()
			defer mu.Unlock()
			return len(all) == count && len(slices.Compact(slices.Sorted(slices.Values(all)))) == count
		})
	}
	awaitEachOnce(37)
	_, err := b.admin.UpdatePartitions(t.Context(), 4, "in")
	testenv.Must(t, err)
	b.client = b.connect()
	b.write(3, 1, 2)
	b.write(0, 1)
	awaitEachOnce(40)
}

// The sample has committed txid 41, and planned offsets 2 and 3 for the next.
func TestAVersion1TransactionalStateGoesOn(t *testing.T) {
	t.Parallel()
	b := startBroker(t, 1)
	b.write(0, upTo(7)...)
	commits := make(chan string, 100)
	plan, err := planOf(func(builder *topology.Builder) {
		tx := transactional.New(builder, "state")
		tx.Spout("kafka", kafka.Transactional(kafka.TransactionalConfig{Cluster: b.cluster(), Topics: []string{"in"}}))
		tx.Committer("gather", func() transactional.Bolt {
			return &gatherer{commit: func(txid int64, offsets []string) error { commits <- fmt.Sprint(txid, offsets); return nil }}
		}).GlobalGrouping("kafka")
	})
	testenv.Must(t, err)
	var record struct{ Document json.RawMessage }
	testenv.Must(t, json.Unmarshal(testenv.Sample(t, "v1/records/transactional.json"), &record))
	plan.Journals = new(program.MemoryJournals)
	journal, _, err := plan.Journals.Claim(t.Context(), "state")
	testenv.Must(t, errors.Join(err, journal.Write(t.Context(), record.Document)))

	defer worker.StartLocal("job", plan, plan.Defaults, testenv.Logger(t)).Close()
	testenv.Eventually(t, "two commits", func() bool { return len(commits) >= 2 })
	if got := <-commits + ", " + <-commits; got != "42 [0/2 0/3], 43 [0/4 0/5 0/6]" {
		t.Errorf("got %s", got)
	}
}
