package kafka_test

import (
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/topology"
)

func aSecondTopologyInTheGroupIsRefusedByName(t *testing.T, s *site) {
	s.create(s.in, 1)
	var sinkIsUp atomic.Bool
	var stored atomic.Int64
	first := s.consumeAs("billing", 1, s.source(), func(in *topology.Tuple, out *topology.Collector) {
		if !sinkIsUp.Load() {
			out.Fail(in, errNo)
			return
		}
		stored.Add(1)
		out.Ack(in)
	})
	s.awaitCommit(0, 0)
	second := s.consumeAs("audit", 1, s.source(), ack)
	s.produce(0, labelled("r", 100)...)
	second.awaitError(fmt.Sprintf(`group %s is in use by the spout "kafka" of the topology billing`, s.group))
	second.awaitError("and then restart this one")
	sinkIsUp.Store(true)
	s.awaitCommit(0, 100)
	if stored.Load() != 100 {
		t.Errorf("the first stored %d records", stored.Load())
	}

	// The second must not slip in while the first restarts.
	testenv.Must(t, first.Close())
	s.produce(0, labelled("meanwhile", 5)...)
	s.consumeAs("billing", 1, s.source(), ack).expectValues(labelled("meanwhile", 5))
	if got := len(second.seen(0)); got > 0 {
		t.Errorf("the second read %d records", got)
	}
}

// The tasks of the first close, and their successors take some seconds to start.
func aWaitingTopologyDoesNotTakeTheGroupDuringARebalance(t *testing.T, s *site) {
	s.create(s.in, 1)
	first := s.consumeAs("billing", 1, s.source(), ack)
	s.awaitCommit(0, 0)
	second := s.consumeAs("audit", 1, s.source(), ack)
	second.awaitError("waiting for it to stop")
	testenv.Must(t, first.Close())
	s.produce(0, labelled("meanwhile", 5)...)
	time.Sleep(2 * time.Second)
	if got := len(second.seen(0)); got > 0 {
		t.Fatalf("the second read %d records", got)
	}
	s.consumeAs("billing", 1, s.source(), ack).expectValues(labelled("meanwhile", 5))
}

func aGroupPassesToTheNextTopologyAfterAKill(t *testing.T, s *site) {
	s.create(s.in, 1)
	for i, name := range []string{"orders", "orders", "renamed"} {
		records := labelled(fmt.Sprint(name, i), 3)
		s.produce(0, records...)
		j := s.consumeAs(name, 2, s.source(), ack)
		j.expectValues(records)
		s.awaitCommit(0, int64(3*i+3))
		testenv.Must(t, j.Close())
	}
}

func aGroupPassesToTheNextTopologyAfterACrash(t *testing.T, s *site) {
	s.create(s.in, 1)
	s.produce(0, labelled("done", 3)...)
	first := s.consumeAs("orders", 1, s.source(), ack)
	s.awaitCommit(0, 3)
	whileRunning := s.stored(s.group, 0)
	testenv.Must(t, first.Close())
	s.produce(0, labelled("next", 3)...)
	s.store(s.group, whileRunning) // a worker that crashes makes no last commit
	s.consumeAs("renamed", 1, s.source(), ack).expectValues(labelled("next", 3))
}

func ofTwoTopologiesThatStartTogetherOneGetsEverything(t *testing.T, s *site) {
	s.create(s.in, 4)
	for partition := range int32(4) {
		s.produce(partition, labelled("r", 25)...)
	}
	jobs := []*job{s.consumeAs("left", 4, s.source(), ack), s.consumeAs("right", 4, s.source(), ack)}
	refused := func(j *job) bool { return j.hasError("and then restart this one") }
	testenv.Eventually(t, "one to be refused", func() bool { return refused(jobs[0]) || refused(jobs[1]) })
	winner := jobs[0]
	if refused(winner) {
		winner = jobs[1]
	}
	winner.seen(100)
	for partition := range int32(4) {
		s.awaitCommit(partition, 25)
	}
	if refused(winner) {
		t.Error("both are refused")
	}
}

func aGroupWithMembersIsRefused(t *testing.T, s *site) {
	s.create(s.in, 1)
	s.produce(0, labelled("r", 3)...)
	member := s.connect(kgo.ConsumerGroup(s.group), kgo.ConsumeTopics(s.in), kgo.DisableAutoCommit())
	testenv.Must(t, member.PollFetches(t.Context()).Err())
	j := consume(t, s.source(), ack)
	j.awaitError("has other consumers")
	member.Close()
	j.expectValues(labelled("r", 3))
}
