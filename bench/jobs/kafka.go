package main

import (
	"github.com/galestream/gale/bench/internal/workload"
	"github.com/galestream/gale/connect/kafka"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/stream"
)

type kafkaParams struct {
	Meter  string `help:"unused: the runner watches the output's offsets"`
	Broker string `help:"Kafka's address" required:""`
	From   string `help:"topic to read" required:""`
	To     string `help:"topic to write" required:""`
}

// kafkaToKafka reads offers as JSON, converts their prices, and writes them exactly once.
var kafkaToKafka = topology.Define("kafka", func(b *topology.Builder, p kafkaParams) error {
	cluster := kafka.Cluster{Brokers: []string{p.Broker}}
	source := kafka.Source(kafka.SourceConfig{Cluster: cluster, Topics: []string{p.From}, Group: p.To}, kafka.FromJSON[workload.Offer])
	converted := stream.Map(stream.From(b, "offers", source).Parallelism(2), workload.Offer.InEuros)
	converted.To("converted", kafka.Sink(kafka.SinkConfig{Cluster: cluster, Topic: p.To}, kafka.ToJSON[workload.Offer](nil)))
	return nil
})
