package main

import (
	"fmt"
	"math"
	"slices"
)

// A line is one comparison of Gale with something, and its target.
type line struct {
	label        string
	ours, theirs runs
	// against names what theirs is of.
	against string
	// lowerWins is true of a time or a size.
	lowerWins bool
	// target is the least that [line.ratio] should be, or 0 for none.
	target float64
	// bare is the rate of a loop with no engine, on one core.
	bare runs
}

// ratio says how many times better Gale's median is. It is 0 unless both sides have a figure.
func (l line) ratio() float64 {
	if len(l.ours) == 0 || len(l.theirs) == 0 || l.ours.median() == 0 || l.theirs.median() == 0 {
		return 0
	}
	if l.lowerWins {
		return l.theirs.median() / l.ours.median()
	}
	return l.ours.median() / l.theirs.median()
}

// fasterFlink returns the back end with which Flink had the higher rate.
func (r results) fasterFlink(j job) string {
	heap, rocks := r[key{flink, j.name, metricRate}], r[key{flinkRocks, j.name, metricRate}]
	if len(rocks) > 0 && (len(heap) == 0 || rocks.median() > heap.median()) {
		return flinkRocks
	}
	return flink
}

func (r results) rateLine(j job, peer string, target float64) line {
	return line{
		label: j.name + ": per second", ours: r[key{gale, j.name, metricRate}], theirs: r[key{peer, j.name, metricRate}],
		against: peer, target: target, bare: r[key{bareLoop, j.name, metricRate}],
	}
}

func (r results) costLine(j job, metric, label, peer string, target float64) line {
	return line{
		label: j.name + ": " + label, ours: r[key{gale, j.name, metric}], theirs: r[key{peer, j.name, metric}],
		against: peer, lowerWins: true, target: target,
	}
}

// speedLines are the table's lines on rates and times.
func (r results) speedLines() []line {
	besideFlink := func(j job, target float64) line { return r.rateLine(j, r.fasterFlink(j), target) }
	exampleBesideStorm := r.rateLine(exampleJob, storm, 20)
	exampleBesideStorm.theirs = r[key{storm, wordCountOnTwo.name, metricRate}]
	lines := []line{besideFlink(exampleJob, 2), exampleBesideStorm, besideFlink(wordsJob, 3)}

	var queries []line
	for _, j := range nexmarkJobs {
		queries = append(queries, besideFlink(j, 1.5))
	}
	lines = append(lines, queries...)
	lines = append(lines, geometricMean("Nexmark, geometric mean: per second", queries, 3),
		r.rateLine(largeJob, flinkRocks, 2), besideFlink(kafkaJob, 1.5),
		besideFlink(wordCountOnOne, 1.5), r.rateLine(wordCountOnOne, storm, 10), besideFlink(wordCountOnTwo, 1.5), r.rateLine(wordCountOnTwo, storm, 15),
		besideFlink(relayOnOne, 2.5), r.rateLine(relayOnOne, storm, 10), besideFlink(relayOnTwo, 2.5), r.rateLine(relayOnTwo, storm, 15),
		r.costLine(latencyJob, latencyMetric(latencyRate, "p50"), "p50, ms", flink, 1),
		r.costLine(latencyJob, latencyMetric(latencyRate, "p99"), "p99, ms", flink, 1))

	besideJet := r.costLine(q5LatencyJob, "p99.99", "p99.99, ms", "Jet, as published", 1)
	besideJet.theirs = runs{10}
	manyTasks := r.rateLine(manyTasksJob, "Gale with 4 tasks", 0.5)
	manyTasks.theirs = r[key{gale, fewTasksJob.name, metricRate}]
	return append(lines, besideJet, r.costLine(q5LatencyJob, "p99.99", "p99.99, ms", flink, 0), manyTasks,
		r.costLine(killJob, metricRecovery, "until results flow, s", flink, 10))
}

// geometricMean has a figure for a side only if every line has one.
func geometricMean(label string, lines []line, target float64) line {
	mean := func(side func(line) runs) runs {
		var logs float64
		for _, l := range lines {
			if len(side(l)) == 0 {
				return nil
			}
			logs += math.Log(side(l).median())
		}
		return runs{math.Exp(logs / float64(len(lines)))}
	}
	return line{
		label: label, against: flink, target: target,
		ours: mean(func(l line) runs { return l.ours }), theirs: mean(func(l line) runs { return l.theirs }),
	}
}

func (r results) memoryLines() (lines []line) {
	for _, j := range slices.Concat([]job{exampleJob, wordsJob}, nexmarkJobs, []job{kafkaJob, wordCountOnOne, wordCountOnTwo, relayOnOne, relayOnTwo}) {
		lines = append(lines, r.costLine(j, metricMemory, "resident MB", r.fasterFlink(j), 5))
	}
	return append(lines, r.costLine(largeJob, metricMemory, "resident MB", flinkRocks, 0))
}

// otherLines have no targets.
func (r results) otherLines() (lines []line) {
	for _, peer := range []string{storm, flink} {
		for _, rate := range tableRates {
			for _, percentile := range percentiles[:3] {
				lines = append(lines, r.costLine(curveJob, latencyMetric(rate, percentile), fmt.Sprintf("%s at %d/s, ms", percentile, rate), peer, 0))
			}
		}
		lines = append(lines, r.costLine(relayOnTwo, metricFirstAck, "submit to first ack, s", peer, 0))
	}
	return append(lines, r.costLine(relayOnTwo, metricMemory, "resident MB", storm, 0),
		r.costLine(curveJob, metricIdle, "cores when idle", storm, 0), r.costLine(curveJob, metricDaemons, "nimbus and a supervisor, resident MB", storm, 0))
}

// tableOf leaves out the lines for which Gale has no figure, and those that would only repeat one.
func tableOf(lines []line) [][]string {
	rows := [][]string{{"", gale, "Beside", "Its figure", "Gale is better by", "Target", "Met", "Bare loop"}}
	shown := map[string]bool{}
	for _, l := range lines {
		if len(l.ours) == 0 || shown[l.label] && len(l.theirs) == 0 {
			continue
		}
		shown[l.label] = true
		ratio, target, met := "–", "–", "–"
		if l.ratio() > 0 {
			ratio = fmt.Sprintf("%.2f×", l.ratio())
		}
		if l.target > 0 {
			target = fmt.Sprintf("%g×", l.target)
		}
		if l.ratio() > 0 && l.target > 0 {
			met = map[bool]string{true: "yes", false: "no"}[l.ratio() >= l.target]
		}
		rows = append(rows, []string{l.label, l.ours.String(), l.against, l.theirs.String(), ratio, target, met, l.bare.String()})
	}
	return rows
}

func (b *bench) report() error {
	r := b.results
	printTable(tableOf(slices.Concat(r.speedLines(), r.memoryLines(), r.otherLines())))
	if b.Chart != "" {
		if err := writeBars(b.Chart, r.speedLines()); err != nil {
			return err
		}
	}
	if b.LatencyChart != "" {
		return r.writeChart(b.LatencyChart)
	}
	return nil
}
