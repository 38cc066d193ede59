package txtest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/galestream/gale/connect/kafka"
	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/topology/transactional"
)

// Values is a source of the values of a topic's records, as text.
func Values(broker, topic string, size int) transactional.Source {
	return kafka.Transactional(kafka.TransactionalConfig{
		Cluster: kafka.Cluster{Brokers: []string{broker}}, Topics: []string{topic}, Size: size,
		Fields: []string{"value"}, Decode: func(r kafka.Record) ([]any, error) { return []any{string(r.Value)}, nil },
	})
}

// Named returns prefix0, prefix1 and so on.
func Named(prefix string, count int) (values []string) {
	for i := range count {
		values = append(values, fmt.Sprint(prefix, i))
	}
	return values
}

// Write adds records to a topic of one partition, all with one key. It has a client of its own, for a topic made anew.
func Write(t *testing.T, broker, topic string, values ...string) {
	t.Helper()
	client, err := kgo.NewClient(kgo.SeedBrokers(broker), kgo.UnknownTopicRetries(-1), kgo.DisableIdempotentWrite())
	testenv.Must(t, err)
	defer client.Close()
	var records []*kgo.Record
	for _, value := range values {
		records = append(records, &kgo.Record{Topic: topic, Key: []byte("key"), Value: []byte(value)})
	}
	ctx, cancel := context.WithTimeout(t.Context(), testenv.Patience)
	defer cancel()
	testenv.Must(t, client.ProduceSync(ctx, records...).FirstErr())
}

// A List is a store of values that takes each txid once. Its zero value is empty, and up.
type List struct {
	mu     sync.Mutex
	isDown bool
	txid   int64
	values []string
	// offered has the values of each attempt that has reached it.
	offered [][]string
}

// Build adds the list's committer to a job.
func (l *List) Build(tx *transactional.Builder) {
	tx.Committer("list", Gather(l.commit)).GlobalGrouping("source")
}

func (l *List) commit(_ context.Context, batch *transactional.Batch, values []string) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.offered = append(l.offered, values)
	if l.isDown {
		return errors.New("the list is down")
	}
	if batch.TxID() > l.txid {
		l.txid, l.values = batch.TxID(), append(l.values, values...)
	}
	return nil
}

// SetDown says whether commits fail.
func (l *List) SetDown(isDown bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.isDown = isDown
}

// Offered returns the values of each attempt that has reached the list.
func (l *List) Offered() [][]string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.offered)
}

// Await waits for the last of the values, and for the record to have its commit. It requires exactly those values.
func (l *List) Await(j *Job, want ...[]string) {
	j.t.Helper()
	all := slices.Concat(want...)
	var txid int64
	var got []string
	testenv.Eventually(j.t, "the value "+all[len(all)-1], func() bool {
		l.mu.Lock()
		defer l.mu.Unlock()
		txid, got = l.txid, slices.Clone(l.values)
		return slices.Contains(got, all[len(all)-1])
	})
	if !slices.Equal(got, all) {
		j.t.Fatalf("got %v; want %v", got, all)
	}
	j.AwaitCommit(int(txid))
}
