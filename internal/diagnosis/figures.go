package diagnosis

import "github.com/galestream/gale/internal/stats"

// Counts are of tuples. For a spout, Acked and Failed are of trees.
type Counts struct {
	Emitted  float64 `json:"emitted"`
	Executed float64 `json:"executed"`
	Acked    float64 `json:"acked"`
	Failed   float64 `json:"failed"`
}

func (c *Counts) add(t stats.Task, weight float64) {
	for _, o := range t.Outputs {
		c.Emitted, c.Acked, c.Failed = c.Emitted+float64(o.Emitted)*weight, c.Acked+float64(o.Acked)*weight, c.Failed+float64(o.Failed)*weight
	}
	for _, in := range t.Inputs {
		c.Executed, c.Acked, c.Failed = c.Executed+float64(in.Executed)*weight, c.Acked+float64(in.Acked)*weight, c.Failed+float64(in.Failed)*weight
	}
}

// Figures describe one task, or several.
type Figures struct {
	// Rate is per second, over the last few. Total is since each worker started.
	Rate  Counts `json:"rate"`
	Total Counts `json:"total"`
	// Busy and Blocked are shares of the time, of the task that has most of each.
	Busy    float64 `json:"busy"`
	Blocked float64 `json:"blocked"`
	// ExecuteMillis is a bolt's mean, and P50Millis and P99Millis are a spout's complete latency.
	ExecuteMillis float64 `json:"execute_ms"`
	P50Millis     float64 `json:"p50_ms"`
	P99Millis     float64 `json:"p99_ms"`
	Queued        int64   `json:"queued"`
	Pending       int64   `json:"pending"`
	Restarts      int64   `json:"restarts"`
	Errors        int64   `json:"errors"`
	StuckMillis   int64   `json:"stuck_ms"`
	// Metrics are the component's own, summed over its tasks.
	Metrics map[string]float64 `json:"metrics,omitempty"`
}

// lately returns a reading's recent counts, and the weight that makes them rates.
func (r Reading) lately() (_ stats.Task, perSecond float64) {
	recent := r.Stats.Lately()
	if r.Silent || recent.Millis <= 0 {
		return stats.Task{}, 0
	}
	return recent, 1000 / float64(recent.Millis)
}

func figuresOf(readings ...Reading) Figures {
	f, latency := Figures{Metrics: map[string]float64{}}, stats.Histogram{}
	var nanosPerSecond float64
	for _, r := range readings {
		recent, perSecond := r.lately()
		f.Rate.add(recent, perSecond)
		f.Total.add(r.Stats, 1)
		f.Busy = max(f.Busy, min(1, float64(recent.Load.BusyMillis)*perSecond/1000))
		f.Blocked = max(f.Blocked, min(1, float64(recent.Load.BlockedMillis)*perSecond/1000))
		f.Queued, f.Pending, f.StuckMillis = f.Queued+recent.Queued, f.Pending+recent.Pending, max(f.StuckMillis, recent.StuckMillis)
		f.Restarts, f.Errors = f.Restarts+r.Stats.Restarts, f.Errors+r.Stats.Errors
		latency.Add(recent.Load.Latency)
		for _, in := range recent.Inputs {
			nanosPerSecond += in.ExecuteNanos * perSecond
		}
		for name, value := range r.Stats.Metrics {
			f.Metrics[name] += value
		}
	}
	f.P50Millis, f.P99Millis = 1000*latency.Quantile(0.5), 1000*latency.Quantile(0.99)
	if f.Rate.Executed > 0 {
		f.ExecuteMillis = nanosPerSecond / f.Rate.Executed / 1e6
	}
	return f
}
