// Package metrics turns the figures of workers and topologies into Prometheus's samples.
package metrics

import (
	"slices"
	"strconv"

	"github.com/galestream/gale/internal/nodeapi"
	"github.com/galestream/gale/internal/stats"
	"github.com/galestream/gale/internal/web"
)

// Worker adds what one worker has reported of itself and of its tasks.
func Worker(out web.Samples, topology string, port int, report nodeapi.Report) {
	labels := []string{"topology", topology, "port", strconv.Itoa(port)}
	out.Counter("worker_cpu_seconds", "Processor time of the worker.", report.CPUSeconds, labels...)
	out.Gauge("worker_memory_bytes", "Memory that the worker holds.", float64(report.MemoryBytes), labels...)
	out.Gauge("worker_goroutines", "Goroutines of the worker.", float64(report.Goroutines), labels...)
	for _, task := range report.Tasks {
		collectTask(out, topology, task)
	}
}

func collectTask(out web.Samples, topology string, task nodeapi.TaskReport) {
	t, own := task.Stats, []string{"topology", topology, "component", task.Component, "task", strconv.Itoa(task.ID)}
	with := func(labels ...string) []string { return slices.Concat(own, labels) }
	out.Counter("task_busy_seconds", "Time in the component's code. A spout's includes any sleep there.", float64(t.Load.BusyMillis)/1e3, own...)
	out.Counter("task_blocked_seconds", "Time spent waiting for credit, or for the pending limit.", float64(t.Load.BlockedMillis)/1e3, own...)
	out.Counter("task_restarts", "Instances after the first, as after a panic.", float64(t.Restarts), own...)
	out.Counter("task_errors", "Errors that the task has reported.", float64(t.Errors), own...)
	out.Gauge("task_stuck_seconds", "How long one call has lasted, once that is too long.", float64(t.StuckMillis)/1e3, own...)
	for name, value := range t.Metrics {
		out.Gauge("task_metric", "A component's own counter or gauge.", value, with("name", name)...)
	}
	if lag, exists := t.Metrics[stats.KafkaLag]; exists {
		out.Gauge("kafka_lag", "Records that a Kafka spout has yet to finish.", lag, own...)
	}
	for _, o := range t.Outputs {
		out.Counter("tuples_emitted", "Tuples emitted.", float64(o.Emitted), with("stream", o.Stream)...)
		out.Counter("tuples_transferred", "Copies of those, one for each receiving task.", float64(o.Transferred), with("stream", o.Stream)...)
	}
	for _, in := range t.Inputs {
		labels := with("source", in.Source, "stream", in.Stream)
		out.Counter("bolt_executed", "Tuples executed.", float64(in.Executed), labels...)
		out.Counter("bolt_acked", "Tuples that the bolt has acked.", float64(in.Acked), labels...)
		out.Counter("bolt_failed", "Tuples that the bolt has failed.", float64(in.Failed), labels...)
		out.Counter("bolt_execute_seconds", "Time in Execute, without that spent waiting for credit.", in.ExecuteNanos/1e9, labels...)
	}
	if task.Spout {
		collectSpout(out, t, with)
	} else {
		out.Gauge("bolt_queued_tuples", "Tuples that have reached the task and are not yet executed.", float64(t.Queued), own...)
	}
}

func collectSpout(out web.Samples, t stats.Task, with func(...string) []string) {
	out.Gauge("spout_pending_tuples", "Tuples that are neither acked nor failed.", float64(t.Pending), with()...)
	var nanos float64
	for _, o := range t.Outputs {
		out.Counter("spout_acked", "Tuples whose trees were acked.", float64(o.Acked), with("stream", o.Stream)...)
		out.Counter("spout_failed", "Tuples whose trees failed.", float64(o.Failed), with("stream", o.Stream)...)
		nanos += o.CompleteNanos
	}
	for cause, count := range t.Load.Failures {
		out.Counter("spout_failures", "Failed trees by cause: _timeout, _worker_lost or a component.", float64(count), with("cause", cause)...)
	}
	// The bounds double from 65 µs to 137 s.
	const firstBound, lastBound = 16 * stats.BucketsPerDoubling, 37 * stats.BucketsPerDoubling
	var count uint64
	buckets := map[float64]uint64{}
	for bucket := range stats.Buckets {
		if bucket >= firstBound && bucket <= lastBound && bucket%stats.BucketsPerDoubling == 0 {
			buckets[stats.BucketStart(bucket)] = count
		}
		count += uint64(t.Load.Latency[bucket])
	}
	out.Histogram("spout_complete_latency_seconds", "Time from an emit to its tree's ack.", count, nanos/1e9, buckets, with()...)
}
