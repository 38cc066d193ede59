package main

import (
	"context"
	"fmt"
	"slices"
	"time"
)

// The systems' names, in the order of the table's columns.
const (
	gale  = "Gale"
	storm = "Storm"
	flink = "Flink"
)

var (
	throughputJobs = []job{
		{name: "word count, 1 worker", definition: "wordcount", workers: 1, seenPerTuple: wordsPerLine},
		{name: "word count, 2 workers", definition: "wordcount", workers: 2, seenPerTuple: wordsPerLine},
		{name: "relay, 1 worker", definition: "relay", workers: 1, seenPerTuple: 1},
		{name: "relay, 2 workers", definition: "relay", workers: 2, seenPerTuple: 1},
	}
	// latencyJob is the last of those again, with a peer's other settings. Gale has only the one kind.
	latencyJob = job{name: "relay, 2 workers, set for latency", definition: "relay", workers: 2, seenPerTuple: 1, lowLatency: true}

	tableRates = []int{10_000, 100_000}
	chartRates = []int{1_000, 10_000, 100_000, 1_000_000}
)

// jobsFor returns a system's jobs. Storm cannot keep up with the chart's last rate.
func jobsFor(name string) []job {
	jobs := append(slices.Clone(throughputJobs), latencyJob)
	last, lowLatency := &jobs[len(jobs)-2], &jobs[len(jobs)-1]
	switch name {
	case gale:
		last.rates, last.idle = chartRates, true
		return jobs[:len(jobs)-1]
	case storm:
		last.rates, lowLatency.rates, lowLatency.idle = tableRates, chartRates[:len(chartRates)-1], true
	default:
		lowLatency.rates = chartRates
	}
	return jobs
}

func (b *bench) compare(ctx context.Context) error {
	g, err := b.startGale(ctx, []int{2})
	if err != nil {
		return err
	}
	if err := b.measure(ctx, gale, g, b.galeTiming(), jobsFor(gale)); err != nil {
		return err
	}
	for _, peer := range []struct {
		flag, name string
		start      func(context.Context) (system, error)
	}{{"storm", storm, b.startStorm}, {"flink", flink, b.startFlink}} {
		if !slices.Contains(b.Peers, peer.flag) {
			continue
		}
		s, err := peer.start(ctx)
		if err != nil {
			return err
		}
		if err := b.measure(ctx, peer.name, s, timing{b.WarmUp, time.Second, 8 * time.Second}, jobsFor(peer.name)); err != nil {
			return err
		}
	}
	printTable(b.results.comparison())
	if b.Chart != "" {
		return b.results.writeChart(b.Chart)
	}
	return nil
}

// lowest returns a metric from whichever of a system's jobs did best in it.
func (r results) lowest(system, metric string) (best runs) {
	for k, candidate := range r {
		if k.system == system && k.metric == metric && (best == nil || candidate.median() < best.median()) {
			best = candidate
		}
	}
	return best
}

func (r results) comparison() [][]string {
	rows := [][]string{{"", gale, storm, flink, "Gale beats Storm", "Gale beats Flink"}}
	add := func(label string, higherWins bool, figure func(system string) runs) {
		row := []string{label, figure(gale).String(), figure(storm).String(), figure(flink).String()}
		for _, peer := range []string{storm, flink} {
			row = append(row, ratio(figure(gale), figure(peer), higherWins))
		}
		rows = append(rows, row)
	}
	for _, j := range throughputJobs {
		add(j.name+": tuples/s", true, func(s string) runs { return r[key{s, j.name, metricRate}] })
	}
	for _, rate := range tableRates {
		for _, percentile := range percentiles {
			add(fmt.Sprintf("relay, 2 workers, at %d/s: %s, ms", rate, percentile), false,
				func(s string) runs { return r.lowest(s, latencyMetric(rate, percentile)) })
		}
	}
	for _, j := range throughputJobs {
		add(j.name+": resident MB", false, func(s string) runs { return r[key{s, j.name, metricMemory}] })
	}
	add("nimbus and a supervisor: resident MB", false, func(s string) runs { return r.lowest(s, metricDaemons) })
	add("idle on 2 workers: % of a core", false, func(s string) runs { return r.lowest(s, metricIdle).times(100) })
	add("submit to first ack, 2 workers: s", false, func(s string) runs { return r[key{s, throughputJobs[3].name, metricFirstAck}] })
	return rows
}

// ratio says how many times better Gale's median is.
func ratio(ours, theirs runs, higherWins bool) string {
	if len(ours) == 0 || len(theirs) == 0 {
		return "–"
	}
	if higherWins {
		ours, theirs = theirs, ours
	}
	return fmt.Sprintf("%.1f×", theirs.median()/ours.median())
}
