package main

import (
	"testing"
	"time"

	"github.com/galestream/gale/internal/stats"
	"github.com/galestream/gale/thriftapi"
)

func TestMonitorShowsASteadyRateAsSteady(t *testing.T) {
	m, now := &monitor{component: "c", stream: "s", watch: "emitted"}, time.Now()
	for i, c := range []struct {
		// ageSecs is that of the worker at its last report. Each of two tasks emits 100 a second.
		ageSecs, count int64
		perSecond      float64
	}{
		{9, 1800, 0}, {12, 600, 200}, {18, 1200, 200}, {18, 0, 0}, {3, 600, 200},
	} {
		task := stats.Task{Millis: 1000 * c.ageSecs, Outputs: []stats.Output{{Stream: "other", Emitted: 1}, {Stream: "s", Emitted: 100 * c.ageSecs}}}
		row, err := m.poll(thriftapi.TopologyInfo{
			Errors:    map[string][]stats.ErrorReport{"c": nil},
			Executors: []thriftapi.Executor{{Component: "c", Stats: map[int]stats.Task{1: task, 2: task}}, {Component: "c"}, {Component: "d"}},
		}, now.Add(time.Duration(i)*4*time.Second))
		if err != nil || row.Count != c.count || row.PerSecond != c.perSecond || row.Parallelism != 2 {
			t.Errorf("poll %d: got %+v, %v; want %+v", i, row, err, c)
		}
	}
}
