package kafka_test

import (
	"testing"

	"github.com/galestream/gale/connect/kafka"
	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/internal/testenv/txtest"
	"github.com/galestream/gale/topology/transactional"
)

func (b *broker) values(reset kafka.Reset, topics ...string) transactional.Source {
	return kafka.Transactional(kafka.TransactionalConfig{
		Cluster: b.cluster(), Topics: topics, Reset: reset,
		Fields: []string{"value"}, Decode: func(r kafka.Record) ([]any, error) { return []any{string(r.Value)}, nil },
	})
}

func TestLatestHoldsForATopicThatIsAddedToBatches(t *testing.T) {
	t.Parallel()
	b, z, list := startBroker(t, 2), new(txtest.ZooKeeper), new(txtest.List)
	b.write(0, upTo(50)...)
	b.write(1, upTo(50)...)
	job := z.Start(t, b.values(kafka.Latest, "dead"), list.Build)
	job.AwaitCommit(1)
	job.Stop()

	restore := b.withoutLeader(1) // which must not make it pass for an added partition
	job = z.Start(t, b.values(kafka.Latest, "dead", "in"), list.Build)
	job.AwaitError("partition 1 of in has no leader")
	restore()
	job.AwaitCommit(2)
	b.write(1, 100)
	list.Await(job, []string{"100"})
}

func TestBatchesReadATopicThatIsMadeLaterFromItsStart(t *testing.T) {
	t.Parallel()
	b, z, list := startBroker(t, 1), new(txtest.ZooKeeper), new(txtest.List)
	job := z.Start(t, b.values(kafka.Latest, "in", "later"), list.Build)
	job.AwaitCommit(1)
	job.Stop()
	testenv.Must(t, b.CreateTopic("later", 1, nil))
	txtest.Write(t, b.ListenAddrs()[0], "later", "first")
	list.Await(z.Start(t, b.values(kafka.Latest, "in", "later"), list.Build), []string{"first"})
}

func TestBatchesGoOnWhileAPartitionHasNoLeader(t *testing.T) {
	t.Parallel()
	b, list := startBroker(t, 2), new(txtest.List)
	b.write(1, 1)
	job := new(txtest.ZooKeeper).Start(t, b.values(kafka.Earliest, "in"), list.Build)
	list.Await(job, []string{"1"})
	restore := b.withoutLeader(1)
	b.write(1, 3)
	b.write(0, 2)
	list.Await(job, []string{"1", "2"})
	job.AwaitError("partition 1 of in has no leader")
	restore()
	list.Await(job, []string{"1", "2", "3"})
}

func TestBatchesGoOnWhenOneOfTwoTopicsIsDeleted(t *testing.T) {
	t.Parallel()
	b, list := startBroker(t, 1), new(txtest.List)
	b.write(0, 1)
	job := new(txtest.ZooKeeper).Start(t, b.values(kafka.Earliest, "in", "dead"), list.Build)
	list.Await(job, []string{"1"})
	testenv.Must(t, b.DeleteTopic("dead"))
	job.AwaitError("the topic dead", "take it out of Topics")
	b.write(0, 2)
	list.Await(job, []string{"1", "2"})
}
