package kafka_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/galestream/gale/connect/kafka"
	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/transactional"
)

func TestTheBoltAcksOnlyWhatTheBrokerConfirms(t *testing.T) {
	t.Parallel()
	b := startBroker(t, 1)
	b.write(0, 7)
	refusal := b.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Produce}, Topic: "dead", Err: kerr.TopicAuthorizationFailed, Count: -1})
	j := startJob(t, func(builder *topology.Builder, _ *job) {
		builder.Spout("kafka", kafka.Spout(b.source()))
		builder.Bolt("copy", kafka.Bolt(kafka.Sink{Cluster: b.cluster(), Topic: "dead"})).ShuffleGrouping("kafka")
	})
	j.awaitError("writing to the topic dead: TOPIC_AUTHORIZATION_FAILED")
	b.awaitCommit(0, 0)
	refusal.Remove()
	b.awaitCommit(0, 1)
	if r := b.read("dead", 1)[0]; r.Key != nil || string(r.Value) != "7" {
		t.Errorf("got %+v", r)
	}
}

func TestEachSASLMechanismLogsIn(t *testing.T) {
	t.Setenv("RIGHT", "gale force")
	t.Setenv("WRONG", "breeze")
	for _, mechanism := range []string{"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"} {
		b := startBroker(t, 1, kfake.EnableSASL(), kfake.Superuser(mechanism, "user", "gale force"))
		source := b.source()
		source.Topics = []string{"typo"}
		source.Cluster.SASL, source.Cluster.User, source.Cluster.Password = mechanism, "user", "env:RIGHT"
		consume(t, source, ack).awaitError("does it exist?")
		if mechanism == "PLAIN" {
			source.Cluster.Password = "env:WRONG"
			consume(t, source, ack).awaitError("check the address, TLS and SASL")
		}
	}
}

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
	return g.commit(batch.Txid(), g.offsets)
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
		tx.Spout("kafka", kafka.Transactional(kafka.Batches{Cluster: b.cluster(), Topics: []string{"in"}, Size: 10})).Parallelism(2)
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
