package watch

import (
	"slices"
	"time"

	"github.com/galestream/gale/internal/diagnosis"
)

// A history has at most 1,200 points of each component.
const (
	pointInterval = 3 * time.Second
	historySpan   = time.Hour
)

// A Point is one moment of a chart: Unix seconds; throughput, acks and failures per second; the p50, p99 and execute
// latencies in milliseconds; and the shares of time busy and blocked.
type Point [9]float64

func pointOf(at time.Time, f diagnosis.Figures, spout bool) Point {
	return Point{float64(at.Unix()), f.Throughput(spout), f.Rate.Acked, f.Rate.Failed, f.P50Millis, f.P99Millis, f.ExecuteMillis, f.Busy, f.Blocked}
}

type history struct {
	latest time.Time
	// points are by component, and the topology's own are under "".
	points map[string][]Point
}

// add leaves a gap where figures are missing, or where nimbus was so slow to give them that their time is not known.
func (h *history) add(asked, now time.Time, t diagnosis.Topology) {
	if now.Sub(h.latest) < pointInterval || now.Sub(asked) > pointInterval {
		return
	}
	points := map[string][]Point{}
	extend := func(id string, f diagnosis.Figures, spout, hasTasks bool) {
		series := h.points[id]
		for len(series) > 0 && series[0][0] < float64(now.Add(-historySpan).Unix()) {
			series = series[1:]
		}
		if hasTasks && f.SilentTasks == 0 {
			series = append(series, pointOf(now, f, spout))
		}
		points[id] = series
	}
	extend("", t.Figures, true, slices.ContainsFunc(t.Components, func(c diagnosis.Component) bool { return c.TaskCount > 0 }))
	for _, c := range t.Components {
		extend(c.ID, c.Figures, c.Spout, c.TaskCount > 0)
	}
	h.latest, h.points = now, points
}

// History returns the points of a component, or with "" of the topology, that are later than a Unix time.
func (w *Watcher) History(id, component string, after float64) []Point {
	w.mu.Lock()
	defer w.mu.Unlock()
	points := []Point{}
	if t := w.topologies[id]; t != nil {
		for _, p := range t.history.points[component] {
			if p[0] > after {
				points = append(points, p)
			}
		}
	}
	return points
}
