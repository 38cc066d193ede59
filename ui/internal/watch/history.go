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

func (h *history) add(now time.Time, t diagnosis.Topology) {
	if now.Sub(h.latest) < pointInterval {
		return
	}
	points := map[string][]Point{"": append(h.points[""], pointOf(now, t.Figures, true))}
	for _, c := range t.Components {
		points[c.ID] = slices.Concat(h.points[c.ID], []Point{pointOf(now, c.Figures, c.Spout)})
	}
	for id, series := range points {
		for series[0][0] < float64(now.Add(-historySpan).Unix()) {
			series = series[1:]
		}
		points[id] = series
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
