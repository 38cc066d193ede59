package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
)

// shapedJob is the relay with the given arguments; see bench/jobs/shaped.go.
func shapedJob(name string, workers int, fanOut int64, args string) job {
	return job{
		id: strings.ReplaceAll(name, " ", "-"), name: name, definition: "shaped", workers: workers, seenPerTuple: fanOut,
		args: append(strings.Fields(args), fmt.Sprint("--fan-out=", fanOut)),
	}
}

var scaleJobs = []job{
	shapedJob("4 tasks, 2 workers, 100 B", 2, 1, ""),
	shapedJob("10 tasks", 2, 1, "--tasks=10"),
	shapedJob("100 tasks", 2, 1, "--tasks=100"),
	shapedJob("1,000 tasks", 2, 1, "--tasks=1000"),
	shapedJob("100 tasks, by key", 2, 1, "--tasks=100 --keys=10000000"),
	shapedJob("1,000 tasks, by key", 2, 1, "--tasks=1000 --keys=10000000"),
	shapedJob("40 tasks, 2 workers", 2, 1, "--tasks=40"),
	shapedJob("40 tasks, 20 workers", 20, 1, "--tasks=40"),
	shapedJob("size 1 kB", 2, 1, "--size=1000"),
	shapedJob("size 10 kB", 2, 1, "--size=10000"),
	shapedJob("size 100 kB", 2, 1, "--size=100000"),
	shapedJob("size 1 MB", 2, 1, "--size=1000000"),
	shapedJob("fan-out 10", 2, 10, ""),
	shapedJob("fan-out 100", 2, 100, ""),
	shapedJob("100,000 held unacked", 2, 1, "--held=100000"),
	shapedJob("1,000,000 held unacked", 2, 1, "--held=1000000"),
	shapedJob("10,000 keys", 2, 1, "--keys=10000"),
	shapedJob("10,000,000 keys", 2, 1, "--keys=10000000"),
	shapedJob("one hot key", 2, 1, "--keys=1"),
	shapedJob("topology.Object values", 2, 1, "--object"),
	shapedJob("acks from another goroutine", 2, 1, "--async-ack"),
	shapedJob("tracking off", 2, 1, "-c topology.acker.executors=0"),
}

// linkDelays are one way. The first shows what the proxy itself costs.
var linkDelays = []time.Duration{0, 5 * time.Millisecond}

// measureAll runs the jobs whose names hold the text of --only in turn, and again for each further run. It then closes s.
func (b *bench) measureAll(ctx context.Context, name string, s system, jobs []job) (err error) {
	defer func() { err = errors.Join(err, s.close()) }()
	for run := 1; run <= b.Runs; run++ {
		for _, j := range jobs {
			if !strings.Contains(j.name, b.Only) {
				continue
			}
			if err := b.measure(ctx, name, s, j, run); err != nil {
				return err
			}
		}
	}
	return nil
}

func (b *bench) scale(ctx context.Context) error {
	g, err := b.startGale(ctx, []int{20})
	if err != nil {
		return err
	}
	jobs := scaleJobs
	if err := b.measureAll(ctx, gale, g, jobs); err != nil {
		return err
	}
	for _, delay := range linkDelays {
		var delayed []job
		for _, j := range []job{wordCountOnTwo, relayOnTwo} {
			j.name = fmt.Sprintf("%s, through a proxy with %v of delay", j.name, delay)
			delayed = append(delayed, j)
		}
		s, err := b.startDelayedGale(ctx, delay)
		if err != nil {
			return err
		}
		if err := b.measureAll(ctx, gale, s, delayed); err != nil {
			return err
		}
		jobs = append(jobs, delayed...)
	}

	rows := [][]string{{"", "spout tuples/s", "tuples/s at the last bolt", "resident MB"}}
	for _, j := range jobs {
		if rate := b.results[key{gale, j.name, metricRate}]; rate != nil {
			rows = append(rows, []string{
				j.name, rate.String(), number(rate.median() * float64(j.seenPerTuple)), number(b.results[key{gale, j.name, metricMemory}].median()),
			})
		}
	}
	printTable(rows)
	return nil
}
