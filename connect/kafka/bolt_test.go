package kafka_test

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/galestream/gale/connect/kafka"
	"github.com/galestream/gale/topology"
)

func TestTheBoltAcksOnlyWhatTheBrokerConfirms(t *testing.T) {
	t.Parallel()
	b := startBroker(t, 1)
	b.write(0, 7)
	refusal := b.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Produce}, Topic: "dead", Err: kerr.TopicAuthorizationFailed, Count: -1})
	j := startJob(t, func(builder *topology.Builder, _ *job) {
		builder.Spout("kafka", kafka.Spout(b.source()))
		builder.Bolt("copy", kafka.Bolt(kafka.BoltConfig{Cluster: b.cluster(), Topic: "dead"})).ShuffleGrouping("kafka")
	})
	j.awaitError("writing to the topic dead: TOPIC_AUTHORIZATION_FAILED")
	b.awaitCommit(0, 0)
	refusal.Remove()
	b.awaitCommit(0, 1)
	if r := b.deadLetters(1)[0]; r.Key != nil || string(r.Value) != "7" {
		t.Errorf("got %+v", r)
	}
}

func TestTheBoltFailsWhatNoBrokerConfirmsInTime(t *testing.T) {
	t.Parallel()
	source, sink := startBroker(t, 1), startBroker(t, 1)
	source.write(0, 7)
	outage := sink.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Produce}, Topic: "dead", Err: kerr.NotEnoughReplicas, Count: -1})
	j := startJob(t, func(builder *topology.Builder, _ *job) {
		builder.MessageTimeout(2 * time.Second)
		builder.Spout("kafka", kafka.Spout(source.source()))
		builder.Bolt("copy", kafka.Bolt(kafka.BoltConfig{Cluster: sink.cluster(), Topic: "dead"})).ShuffleGrouping("kafka")
	})
	j.awaitError("no broker has confirmed it within 1s")
	outage.Remove()
	source.awaitCommit(0, 1)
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
