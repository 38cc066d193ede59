package metrics

import (
	"github.com/galestream/gale/internal/diagnosis"
	"github.com/galestream/gale/internal/stats"
	"github.com/galestream/gale/internal/web"
)

// Problems adds a cluster's own problems if topology is "", and otherwise that topology's. Their texts stay out, since
// each would make a series of its own.
func Problems(out web.Samples, topology string, problems []diagnosis.Problem) {
	counts := map[diagnosis.Problem]int{}
	for _, p := range problems {
		counts[diagnosis.Problem{Kind: p.Kind, Severity: p.Severity, Component: p.Component}]++
	}
	for p, count := range counts {
		out.Gauge("problems", "Problems that storm describe and the UI show first.", float64(count),
			"topology", topology, "component", p.Component, "kind", p.Kind, "severity", string(p.Severity))
	}
}

// Topology adds the figures of state and time that storm describe and the UI show. One that is not known is left out.
func Topology(out web.Samples, name string, t diagnosis.Topology) {
	own := []string{"topology", name}
	Problems(out, name, t.Problems)
	if t.Guarantee != nil {
		out.Flag("topology_exactly_once", "Whether a checkpointed topology's state is exact under any fault.", t.Guarantee.Level == diagnosis.ExactlyOnce, own...)
		out.Gauge("topology_blocking_tuples", "Tasks that cannot get past a tuple.", float64(len(t.Blockers)), own...)
	}
	if t.Checkpoints != nil {
		collectCheckpoints(out, t.Checkpoints, own)
	}
	for _, c := range t.Components {
		collectHoldings(out, c.Holdings, []string{"topology", name, "component", c.ID})
	}
}

func seconds(millis int64) float64 { return float64(millis) / 1e3 }

func collectCheckpoints(out web.Samples, c *stats.Checkpoints, own []string) {
	out.Counter("rollbacks", "Returns to the last checkpoint, since the worker with task 1 started.", float64(c.Rollbacks), own...)
	out.Gauge("checkpoint_open_seconds", "Age of the checkpoint that is being taken, or 0.", seconds(c.OpenAgeMillis), own...)
	if c.Last == 0 {
		return
	}
	out.Gauge("checkpoint_number", "Number of the last checkpoint.", float64(c.Last), own...)
	out.Gauge("checkpoint_age_seconds", "Its age, which also grows while the topology is idle.", seconds(c.AgeMillis), own...)
	out.Gauge("checkpoint_bytes", "Size of all the state in it.", float64(c.Bytes), own...)
	if c.DurationMillis > 0 {
		out.Gauge("checkpoint_duration_seconds", "Time from its barrier to its commit.", seconds(c.DurationMillis), own...)
	}
	if c.Copies > 0 && !c.Shared {
		out.Gauge("checkpoint_copies", "Hosts that it was put on, unless it is in a shared store.", float64(c.Copies), own...)
	}
}

func collectHoldings(out web.Samples, h diagnosis.Holdings, own []string) {
	if h.State != nil {
		gaugeIfKnown(out, "state_keys", "Keys in the component's state; an estimate above 600 for a task.", h.State.Keys, own)
		gaugeIfKnown(out, "state_bytes", "The component's part of the last checkpoint.", h.State.Bytes, own)
	}
	if h.Backlog != nil {
		gaugeIfKnown(out, "source_backlog_records", "Records that a source has yet to finish.", h.Backlog.Records, own)
		gaugeIfKnown(out, "source_backlog_bytes", "Bytes that a source has yet to read.", h.Backlog.Bytes, own)
	}
	gaugeIfKnown(out, "sink_undelivered_rows", "Rows that a sink has yet to write.", h.Undelivered, own)
	if w := h.Watermark; w != nil && !w.Idle && !w.Time.IsZero() {
		out.Gauge("watermark_lag_seconds", "How far the component's event time is behind the clock, unless it is idle.", seconds(w.LagMillis), own...)
	}
}

func gaugeIfKnown[T int64 | float64](out web.Samples, name, help string, level *T, labels []string) {
	if level != nil {
		out.Gauge(name, help, float64(*level), labels...)
	}
}
