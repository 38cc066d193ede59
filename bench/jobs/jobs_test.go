package main

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/galestream/gale"
	"github.com/galestream/gale/bench/internal/workload"
	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/topology"
)

// BenchmarkJob runs each job at full speed in this process, for profiling. An iteration is a span of time, so read its rate.
func BenchmarkJob(b *testing.B) {
	for name, query := range map[string]*topology.Definition[eventParams]{"q1": q1, "q2": q2, "q3": q3, "q5": q5, "q7": q7, "q8": q8, "q11": q11, "q20": q20} {
		b.Run(name, func(b *testing.B) {
			dir := newMeterDir(b)
			measure(b, query, eventParams{Meter: dir}, meterProgress(dir))
		})
	}
	for name, job := range map[string]*topology.Definition[lineParams]{"words": words, "wordcount": wordcount, "relay": relay} {
		b.Run(name, func(b *testing.B) {
			dir, lines := newMeterDir(b), workload.Sentences()
			if job == relay {
				lines = workload.Payloads()
			}
			input := filepath.Join(dir, "input")
			testenv.Must(b, os.WriteFile(input, []byte(strings.Join(lines, "\n")), 0o600))
			measure(b, job, lineParams{Input: input, Meter: dir}, meterProgress(dir))
		})
	}
	for _, tasks := range []int{4, 1000} {
		b.Run(fmt.Sprint("tasks-", tasks), func(b *testing.B) {
			dir := newMeterDir(b)
			measure(b, shaped, shape{Meter: dir, Tasks: tasks, Size: 100, FanOut: 1}, meterProgress(dir))
		})
	}
	b.Run("large", func(b *testing.B) {
		dir := newMeterDir(b)
		measure(b, stateful, stateParams{Meter: dir, Keys: 1_000_000, Size: 1000, Tasks: 2}, meterProgress(dir))
	})
	b.Run("kafka", measureKafka)
}

func newMeterDir(b *testing.B) string {
	dir := b.TempDir()
	testenv.Must(b, os.WriteFile(filepath.Join(dir, "control"), []byte("1 0 0 0\n"), 0o600))
	return dir
}

// meterProgress reads what the spout has emitted, or else the mean position of the two sources.
func meterProgress(dir string) func() int64 {
	const emitted, firstSource = 3, 11
	return func() int64 {
		line, _ := os.ReadFile(filepath.Join(dir, fmt.Sprint(os.Getpid(), ".meter")))
		figures := strings.Fields(string(line))
		figure := func(index int) (n int64) {
			if index < len(figures) {
				n, _ = strconv.ParseInt(figures[index], 10, 64)
			}
			return n
		}
		return figure(emitted) + (figure(firstSource)+figure(firstSource+2))/2
	}
}

func measure[P any](b *testing.B, job *topology.Definition[P], params P, progress func() int64) {
	defer slog.SetLogLoggerLevel(slog.SetLogLoggerLevel(slog.LevelWarn))
	cluster := gale.NewLocalCluster()
	defer func() { testenv.Must(b, cluster.Close()) }()
	testenv.Must(b, cluster.Submit(b.Context(), "job", job.With(params), nil))
	testenv.Eventually(b, "the job has begun", func() bool { return progress() > 0 })
	before, cpuBefore := progress(), processorTime(b)
	for b.Loop() {
		time.Sleep(100 * time.Millisecond)
	}
	records := float64(progress() - before)
	b.ReportMetric(records/b.Elapsed().Seconds(), "records/s")
	b.ReportMetric(float64(processorTime(b)-cpuBefore)/records, "cpu-ns/record")
	b.ReportMetric(0, "ns/op")
}

// processorTime is the process's so far. Other work on the machine disturbs it less than it does a rate.
func processorTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	testenv.Must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// measureKafka uses a fake broker, whose work is in the profile too. Its input lasts for a few seconds.
func measureKafka(b *testing.B) {
	const offers = 4_000_000
	broker, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(4, "in", "out"))
	testenv.Must(b, err)
	defer broker.Close()
	client, err := kgo.NewClient(kgo.SeedBrokers(broker.ListenAddrs()...), kgo.DefaultProduceTopic("in"))
	testenv.Must(b, err)
	defer client.Close()
	for n := range int64(offers) {
		client.Produce(b.Context(), &kgo.Record{Value: workload.OfferAt(n).AppendJSON(nil)}, nil)
	}
	testenv.Must(b, client.Flush(b.Context()))

	measure(b, kafkaToKafka, kafkaParams{Broker: broker.ListenAddrs()[0], From: "in", To: "out"}, func() (written int64) {
		ends, err := kadm.NewClient(client).ListEndOffsets(b.Context(), "out")
		testenv.Must(b, err)
		ends.Each(func(end kadm.ListedOffset) { written += end.Offset })
		if written >= offers {
			b.Fatal("the input ran out: shorten -benchtime")
		}
		return written
	})
}
