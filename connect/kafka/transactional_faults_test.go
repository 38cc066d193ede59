package kafka_test

import (
	"bytes"
	"encoding/base64"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/galestream/gale/connect/kafka"
	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/internal/testenv/txtest"
)

// A batchSite is a fake Kafka whose topic "in" a transactional topology copies to a list.
type batchSite struct {
	t    *testing.T
	fake *kfake.Cluster
	zk   txtest.ZooKeeper
	list txtest.List
}

func newBatchSite(t *testing.T, topicSettings map[string]string) *batchSite {
	t.Parallel()
	fake, err := kfake.NewCluster(kfake.NumBrokers(2))
	testenv.Must(t, err)
	t.Cleanup(fake.Close)
	testenv.Must(t, fake.CreateTopic("in", 1, topicSettings))
	return &batchSite{t: t, fake: fake}
}

func (s *batchSite) start(size int) *txtest.Job {
	return s.zk.Start(s.t, txtest.Values(s.fake.ListenAddrs()[0], "in", size), s.list.Build)
}

func (s *batchSite) write(prefix string, count int) []string {
	values := txtest.Named(prefix, count)
	txtest.Write(s.t, s.fake.ListenAddrs()[0], "in", values...)
	return values
}

func (s *batchSite) makeAnew() {
	testenv.Must(s.t, s.fake.DeleteTopic("in"))
	testenv.Must(s.t, s.fake.CreateTopic("in", 1, nil))
}

func TestAStuckBatchIsNamedAndTheLagGrows(t *testing.T) {
	s := newBatchSite(t, nil)
	s.list.SetDown(true)
	first := s.write("a", 8)
	job := s.start(2)
	awaitLag := func(want float64) {
		testenv.Eventually(t, "the lag", func() bool { return job.Metric("kafka.lag") == want })
	}
	awaitLag(8) // though all are in open batches
	second := s.write("b", 50)
	awaitLag(58)
	job.AwaitError("in/0: offsets 0 to 1", "the list is down", "storm transactions skip state 1")
	s.list.SetDown(false)
	s.list.Await(job, first, second)
	awaitLag(0)
}

func TestARecordThatPanicsABatchIsNamed(t *testing.T) {
	s := newBatchSite(t, nil)
	s.write("a", 8)
	source := kafka.Transactional(kafka.TransactionalConfig{
		Cluster: kafka.Cluster{Brokers: s.fake.ListenAddrs()}, Topics: []string{"in"}, Fields: []string{"value"},
		Decode: func(r kafka.Record) ([]any, error) {
			if string(r.Value) == "a5" {
				panic("malformed")
			}
			return nil, nil
		},
	})
	s.zk.Start(t, source, s.list.Build).AwaitError("offset 5 of partition 0 of in", "panic: malformed")
}

func TestBatchesFollowATopicThatIsMadeAnew(t *testing.T) {
	s := newBatchSite(t, nil)
	first := s.write("a", 10)
	job := s.start(0)
	s.list.Await(job, first)

	job.Stop()
	s.makeAnew()
	second := s.write("b", 15)
	job = s.start(0)
	s.list.Await(job, first, second)

	s.makeAnew()
	s.list.Await(job, first, second, s.write("c", 3))
	job.AwaitError("the topic in was made anew")
}

func TestAnOpenBatchTakesNothingFromATopicThatIsMadeAnew(t *testing.T) {
	s := newBatchSite(t, nil)
	s.write("a", 4)
	s.list.SetDown(true)
	job := s.start(0)
	job.AwaitError("the list is down")
	job.Stop()
	s.makeAnew()
	s.write("b", 6)
	s.list.SetDown(false)

	job = s.start(0)
	job.AwaitError("finds 0 records in offsets 0 to 3", "storm transactions skip state 1 --missing")
	for _, values := range s.list.Offered() {
		if !slices.Equal(values, txtest.Named("a", 4)) {
			t.Fatalf("txid 1 had %v", values)
		}
	}
}

func TestANewLeaderWithTheWholeLogRepeatsNothing(t *testing.T) {
	s := newBatchSite(t, nil)
	all := s.write("a", 10)
	job := s.start(3)
	for _, prefix := range []string{"b", "c", "d"} {
		s.list.Await(job, all)
		testenv.Must(t, s.fake.MoveTopicPartition("in", 0, 1-s.fake.LeaderFor("in", 0)))
		all = append(all, s.write(prefix, 5)...)
	}
	s.list.Await(job, all)
}

func TestACommitIsNotRepeatedWithOtherRecords(t *testing.T) {
	for name, lose := range map[string]func(*batchSite){
		"compacted": func(s *batchSite) { s.fake.Compact() },
		"expired":   func(s *batchSite) { testenv.Must(s.t, s.fake.DeleteRecords("in", 0, 2)) },
	} {
		t.Run(name, func(t *testing.T) {
			s := newBatchSite(t, map[string]string{"cleanup.policy": "compact,delete", "retention.ms": "-1"})
			s.list.SetDown(true)
			first := s.write("a", 5)
			job := s.start(0)
			job.AwaitError("the list is down")
			job.Stop()
			s.write("b", 1)
			lose(s)

			s.start(0).AwaitError("offsets 0 to 4", "cannot be repeated exactly", "storm transactions skip state 1 --missing")
			for _, values := range s.list.Offered() {
				if !slices.Equal(values, first) {
					t.Fatalf("txid 1 had %v", values)
				}
			}
		})
	}
}

func TestABatchOfATopicThatWasCompactedBeforeCanBeRepeated(t *testing.T) {
	s := newBatchSite(t, map[string]string{"cleanup.policy": "compact"})
	s.write("a", 5)
	last := s.write("b", 1)
	s.fake.Compact()
	s.list.SetDown(true)
	job := s.start(0)
	job.AwaitError("the list is down")
	job.Stop()

	s.list.SetDown(false)
	job = s.start(0)
	s.list.Await(job, []string{"a4"}, last)
	if errors := job.Errors(); len(errors) > 0 {
		t.Error(errors)
	}
}

// A leader that was further compacted gave the first attempt one record of the five.
func TestACommitIsNotRepeatedWithMoreRecords(t *testing.T) {
	s := newBatchSite(t, map[string]string{"cleanup.policy": "compact"})
	s.write("a", 5)
	s.write("b", 1)
	s.fake.Compact()
	s.list.SetDown(true)
	job := s.start(5)
	job.AwaitError("the list is down")
	job.Stop()

	other, err := kfake.NewCluster(kfake.NumBrokers(1))
	testenv.Must(t, err)
	t.Cleanup(other.Close)
	testenv.Must(t, other.CreateTopic("in", 1, nil))
	s.standIn(other)
	s.write("a", 5)
	s.start(5).AwaitError("finds all the records in offsets 0 to 4", "had fewer", "storm transactions skip state 1 --missing")
	for _, values := range s.list.Offered() {
		if !slices.Equal(values, []string{"a4"}) {
			t.Fatalf("txid 1 had %v", values)
		}
	}
}

// standIn makes another fake a replica of the site's, by giving the stored plans its topic's id.
func (s *batchSite) standIn(other *kfake.Cluster) {
	idOf := func(fake *kfake.Cluster) []byte {
		return base64.RawURLEncoding.AppendEncode(nil, fake.TopicInfo("in").TopicID[:])
	}
	s.zk.Edit(s.t, func(record []byte) []byte { return bytes.ReplaceAll(record, idOf(s.fake), idOf(other)) })
	s.fake = other
}
