package diagnosis

import "github.com/galestream/gale/internal/stats"

// Counts are of tuples. For a spout, Acked and Failed are of trees.
type Counts struct {
	Emitted  float64 `json:"emitted"`
	Executed float64 `json:"executed"`
	Acked    float64 `json:"acked"`
	Failed   float64 `json:"failed"`
}

// add adds what measure makes of each of a task's four counts.
func (c *Counts) add(measure func(count func(stats.Task) int64) float64) {
	c.Emitted += measure(func(t stats.Task) int64 { return sumsOf(t).emitted })
	c.Executed += measure(func(t stats.Task) int64 { return sumsOf(t).executed })
	c.Acked += measure(func(t stats.Task) int64 { return sumsOf(t).acked })
	c.Failed += measure(func(t stats.Task) int64 { return sumsOf(t).failed })
}

// sums are a task's counts over all its streams.
type sums struct{ emitted, executed, acked, failed int64 }

func sumsOf(t stats.Task) (s sums) {
	for _, o := range t.Outputs {
		s.emitted, s.acked, s.failed = s.emitted+o.Emitted, s.acked+o.Acked, s.failed+o.Failed
	}
	for _, in := range t.Inputs {
		s.executed, s.acked, s.failed = s.executed+in.Executed, s.acked+in.Acked, s.failed+in.Failed
	}
	return s
}

// Figures describe one task, or several.
type Figures struct {
	// Rate is per second, as [stats.Task.Rate] gives it. Total is since each worker started.
	Rate  Counts `json:"rate"`
	Total Counts `json:"total"`
	// Busy and Blocked are shares of the time, of the task that has most of each.
	Busy    float64 `json:"busy"`
	Blocked float64 `json:"blocked"`
	// InSource stands in for a spout's Busy, which is 0. It is the share of time in its calls, where reading cannot be told
	// from waiting for the source.
	InSource float64 `json:"in_source"`
	// SilentTasks counts the tasks that are not reporting, and so are missing from every rate and level.
	SilentTasks int `json:"silent_tasks"`
	// ExecuteMillis is a bolt's mean, and P50Millis and P99Millis are a spout's complete latency.
	ExecuteMillis float64 `json:"execute_ms"`
	P50Millis     float64 `json:"p50_ms"`
	P99Millis     float64 `json:"p99_ms"`
	Queued        int64   `json:"queued"`
	Pending       int64   `json:"pending"`
	Restarts      int64   `json:"restarts"`
	Errors        int64   `json:"errors"`
	StuckMillis   int64   `json:"stuck_ms"`
	// Metrics are the component's own, summed over the tasks that report.
	Metrics map[string]float64 `json:"metrics,omitempty"`
}

// lately returns a reading's recent counts, and the weight that makes them rates.
func (r Reading) lately() (_ stats.Task, perSecond float64) {
	recent := r.Stats.Lately()
	if r.Silent {
		return stats.Task{}, 0
	}
	if recent.Millis <= 0 {
		return recent, 0
	}
	return recent, 1000 / float64(recent.Millis)
}

func (r Reading) rate(count func(stats.Task) int64) float64 {
	if r.Silent {
		return 0
	}
	return r.Stats.Rate(count)
}

func (r Reading) total(count func(stats.Task) int64) float64 { return float64(count(r.Stats)) }

// asSpout returns f without the claim that time in the component's calls was work.
func (f Figures) asSpout() Figures {
	f.InSource, f.Busy = f.Busy, 0
	return f
}

func figuresOf(readings ...Reading) Figures {
	f, latency := Figures{Metrics: map[string]float64{}}, stats.Histogram{}
	var nanos, executed float64
	for _, r := range readings {
		recent, perSecond := r.lately()
		f.Rate.add(r.rate)
		f.Total.add(r.total)
		if r.Silent {
			f.SilentTasks++
		}
		f.Busy = max(f.Busy, min(1, float64(recent.Load.BusyMillis)*perSecond/1000))
		f.Blocked = max(f.Blocked, min(1, float64(recent.Load.BlockedMillis)*perSecond/1000))
		f.Queued, f.Pending, f.StuckMillis = f.Queued+recent.Queued, f.Pending+recent.Pending, max(f.StuckMillis, recent.StuckMillis)
		f.Restarts, f.Errors = f.Restarts+r.Stats.Restarts, f.Errors+r.Stats.Errors
		latency.Add(recent.Load.Latency)
		for _, in := range recent.Inputs {
			nanos, executed = nanos+in.ExecuteNanos, executed+float64(in.Executed)
		}
		for name, value := range recent.Metrics {
			f.Metrics[name] += value
		}
	}
	f.P50Millis, f.P99Millis = 1000*latency.Quantile(0.5), 1000*latency.Quantile(0.99)
	if executed > 0 {
		f.ExecuteMillis = nanos / executed / 1e6
	}
	return f
}
