package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/galestream/gale/bench/internal/workload"
)

// What can run a job. Flink keeps any state on its heap, unless the name says otherwise.
const (
	gale       = "Gale"
	storm      = "Storm"
	flink      = "Flink"
	flinkRocks = "Flink on RocksDB"
	bareLoop   = "A bare loop"
)

// A job is a topology and how it is run.
type job struct {
	// id is what --only calls it, as it may its group. name is what the tables call it.
	id, group, name string
	definition      string
	workers         int
	systems         []string
	// procedure submits, measures and checks it. It is [trial.tracked] unless set.
	procedure func(*trial, context.Context) error
	// args are the job's own parameters. Flink takes them only as --KEY=VALUE.
	args []string
	// ownName is for a topology that is killed with undelivered rows, whose name the next one cannot have.
	ownName string
	// isQuick says that --quick runs it.
	isQuick bool

	// isCheckpointed asks for exactly-once checkpoints every second.
	isCheckpointed bool
	// lowLatency asks a peer for the settings that give it its best latency, instead of its best throughput.
	lowLatency bool
	// memoryMB, if set, is the memory of the job's one worker.
	memoryMB int
	// isKilled asks Flink for task managers that are processes.
	isKilled bool

	// seenPerTuple is how many tuples reach the last bolt for each one that the spout emits.
	seenPerTuple int64
	// warmUpRate is for a job with lowLatency, and rates are those at which latency is then measured.
	warmUpRate int
	rates      []int
	idle       bool
}

func trackedJob(definition, name string, workers int, seenPerTuple int64) job {
	return job{
		id: fmt.Sprint(definition, "-", workers), group: "tracked", name: name, definition: definition, workers: workers,
		systems: []string{gale, storm, flink}, seenPerTuple: seenPerTuple, isQuick: workers == 2,
	}
}

var (
	wordCountOnOne = trackedJob("wordcount", "word count, 1 worker", 1, workload.WordsPerLine)
	wordCountOnTwo = trackedJob("wordcount", "word count, 2 workers", 2, workload.WordsPerLine)
	relayOnOne     = trackedJob("relay", "relay, 1 worker", 1, 1)
	relayOnTwo     = trackedJob("relay", "relay, 2 workers", 2, 1)

	withoutState = []string{gale, flink}
	withState    = []string{gale, flink, flinkRocks}

	exampleJob = job{
		id: "example", name: "examples wordcount, 2 workers", definition: "example", workers: 2, systems: withState,
		procedure: (*trial).example, isCheckpointed: true, isQuick: true,
	}
	wordsJob    = eventJob("words", "", "word count as a stream", withState)
	nexmarkJobs = []job{
		eventJob("q1", "nexmark", "Nexmark 1, currency conversion", withoutState),
		eventJob("q2", "nexmark", "Nexmark 2, selection", withoutState),
		eventJob("q3", "nexmark", "Nexmark 3, local items", withState),
		eventJob("q5", "nexmark", "Nexmark 5, hot items", withState),
		eventJob("q7", "nexmark", "Nexmark 7, highest bid", withState),
		eventJob("q8", "nexmark", "Nexmark 8, new sellers", withState),
		eventJob("q11", "nexmark", "Nexmark 11, sessions", withState),
		eventJob("q20", "nexmark", "Nexmark 20, bids with auctions", withState),
	}
	largeJob = job{
		id: "large", name: "state five times the memory", definition: "stateful", workers: 1, systems: []string{gale, flinkRocks},
		procedure: (*trial).largeState, isCheckpointed: true,
	}
	kafkaJob = job{
		id: "kafka", name: "Kafka to Kafka, exactly once", definition: "kafka", workers: 2, systems: withoutState, isCheckpointed: true,
	}
	latencyJob = job{
		id: "latency", name: "relay to the sink at 1 M tuples/s", definition: "timedrelay", workers: 2, systems: withoutState,
		seenPerTuple: 1, lowLatency: true, warmUpRate: latencyRate, rates: []int{latencyRate},
	}
	q5LatencyJob = job{
		id: "q5-latency", name: "Nexmark 5 at half of full speed", definition: "q5", workers: 2, systems: []string{gale, flink},
		procedure: (*trial).eventLatency, isCheckpointed: true, lowLatency: true,
	}
	fewTasksJob, manyTasksJob = tasksJob(4), tasksJob(1000)
	killJob                   = job{
		id: "kill", name: "a killed worker", definition: "stateful", workers: 2, systems: []string{gale, flink},
		procedure: (*trial).recovery, isCheckpointed: true, isKilled: true, isQuick: true,
	}
	// curveJob is the relay at several rates, with a peer's settings for latency, and then at rest.
	curveJob = job{
		id: "curve", name: "relay, 2 workers, set for latency", definition: "relay", workers: 2, systems: []string{gale, storm, flink},
		seenPerTuple: 1, lowLatency: true, warmUpRate: 100_000, rates: chartRates, idle: true,
	}

	allJobs = slices.Concat([]job{exampleJob, wordsJob}, nexmarkJobs, []job{
		largeJob, kafkaJob, wordCountOnOne, wordCountOnTwo, relayOnOne, relayOnTwo, latencyJob, q5LatencyJob, fewTasksJob, manyTasksJob, killJob, curveJob,
	})

	tableRates = []int{10_000, 100_000}
	chartRates = []int{1_000, 10_000, 100_000, 1_000_000}
)

const latencyRate = 1_000_000

func eventJob(definition, group, name string, systems []string) job {
	return job{
		id: definition, group: group, name: name, definition: definition, workers: 2, systems: systems,
		procedure: (*trial).events, isCheckpointed: true, isQuick: true,
	}
}

func tasksJob(tasks int) job {
	j := shapedJob(fmt.Sprintf("relay, %d tasks", tasks), 2, 1, fmt.Sprint("--tasks=", tasks))
	j.id, j.group, j.systems = fmt.Sprint("tasks-", tasks), "tasks", []string{gale}
	return j
}

// on returns the job as a system runs it.
func (j job) on(system string) job {
	if system == storm && j.id == curveJob.id {
		j.rates = chartRates[:len(chartRates)-1] // Storm cannot keep up with the last
	}
	return j
}

// rowNames lists what --only accepts.
func rowNames() string {
	var names []string
	for _, j := range allJobs {
		if j.group != "" && !slices.Contains(names, j.group) {
			names = append(names, j.group)
		}
		names = append(names, j.id)
	}
	return strings.Join(names, ", ")
}
