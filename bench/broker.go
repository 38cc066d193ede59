package main

import (
	"context"
	"errors"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/galestream/gale/bench/internal/workload"
	"github.com/galestream/gale/internal/network"
	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/internal/testenv/kafkatest"
	"github.com/galestream/gale/internal/wait"
)

// brokerOptions put back the defaults that the tests change, since a benchmark's load can keep a broker from its heartbeats.
var brokerOptions = kafkatest.Options{Settings: `auto.create.topics.enable=true
group.initial.rebalance.delay.ms=3000
broker.session.timeout.ms=9000
broker.heartbeat.interval.ms=2000
`}

// The input's offers take its partitions in turn.
const (
	offersTopic = "offers"
	partitions  = 4
)

// A broker is Kafka, with a backlog of offers that every run reads from its start.
type broker struct {
	address string
	client  *kgo.Client
	admin   *kadm.Client
	offers  int64
	outputs int
	stops   []func() error
}

func (b *bench) startKafka(ctx context.Context) (*broker, error) {
	const spare = 10 * time.Second
	k := &broker{offers: int64(float64(b.KafkaRate) * (b.WarmUp + b.Measure + spare).Seconds())}
	log.Printf("starting Kafka, with %s records", number(float64(k.offers)))
	err := k.start(ctx, filepath.Join(b.workspace.Dir, "kafka"))
	if err == nil {
		err = k.fill(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, k.close())
	}
	return k, nil
}

func (k *broker) start(ctx context.Context, home string) error {
	if err := fetchJars(ctx, "internal/testenv/kafkatest/pom.xml", filepath.Join(home, "lib")); err != nil {
		return err
	}
	k.stops = append(k.stops, func() error { return os.RemoveAll(home) })
	var ports [2]int
	for i := range ports {
		port, release, err := network.ReservePort(ctx)
		if err != nil {
			return err
		}
		ports[i], k.stops = port, append(k.stops, func() error { release(); return nil })
	}
	k.address = network.Address("127.0.0.1", ports[1])
	properties := brokerOptions.Properties(network.Address("127.0.0.1", ports[0]), k.address)
	if err := os.WriteFile(filepath.Join(home, "server.properties"), properties, 0o600); err != nil {
		return err
	}
	jvm := []string{"-Xmx1g", "-XX:+UseParallelGC", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-cp", "lib/*"}
	format := exec.CommandContext(ctx, "java", slices.Concat(jvm, brokerOptions.FormatArguments())...)
	format.Dir = home
	if err := execute(format); err != nil {
		return err
	}
	_, stop, err := startJava(home, "kafka", append(jvm, "kafka.Kafka", "server.properties")...)
	if err != nil {
		return err
	}
	k.stops = append(k.stops, stop)
	k.client, err = kgo.NewClient(kgo.SeedBrokers(k.address), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.MaxBufferedRecords(100_000),
		kgo.MetadataMinAge(100*time.Millisecond))
	if err != nil {
		return err
	}
	k.admin = kadm.NewClient(k.client)
	k.stops = append(k.stops, func() error { k.client.Close(); return nil })

	ctx, cancel := context.WithTimeoutCause(ctx, patience, errors.New("the Kafka broker did not come up"))
	defer cancel()
	return testenv.Poll(ctx, func() bool { return wait.For(ctx, 200*time.Millisecond) == nil && k.client.Ping(ctx) == nil })
}

func (k *broker) createTopic(ctx context.Context, topic string) error {
	_, err := k.admin.CreateTopic(ctx, partitions, 1, nil, topic)
	return err
}

func (k *broker) fill(ctx context.Context) error {
	if err := k.createTopic(ctx, offersTopic); err != nil {
		return err
	}
	produced := kgo.AbortingFirstErrPromise(k.client)
	for n := int64(0); n < k.offers && ctx.Err() == nil; n++ {
		value := workload.OfferAt(n).AppendJSON(make([]byte, 0, 80))
		k.client.Produce(ctx, &kgo.Record{Topic: offersTopic, Partition: int32(n % partitions), Value: value}, produced.Promise())
	}
	return errors.Join(k.client.Flush(ctx), produced.Err())
}

func (k *broker) close() (err error) {
	for _, stop := range slices.Backward(k.stops) {
		err = errors.Join(err, stop())
	}
	return err
}
