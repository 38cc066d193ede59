package worker

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/diagnosis"
	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/metrics"
	"github.com/galestream/gale/internal/network"
	"github.com/galestream/gale/internal/secret"
	"github.com/galestream/gale/internal/stats"
	"github.com/galestream/gale/internal/wait"
	"github.com/galestream/gale/internal/web"
	"github.com/galestream/gale/thriftapi"
	"github.com/galestream/gale/zkstate"
)

const (
	// readingInterval is how often a [Monitor] reads the figures. A page asks as often.
	readingInterval    = time.Second
	maxShownErrorBytes = 16 << 10
)

// A Monitor does for a topology in local mode what heartbeats and nimbus do on a cluster. It gives the answers that nimbus
// would, so the same code makes the diagnosis, the metrics and the page of them.
type Monitor struct {
	local *Local
	graph *graph.Topology
	conf  config.Config
	// host and port are where the topology is served, and stand for its worker's slot.
	host    string
	port    int
	started time.Time

	counts *errorCounts
	// histories and reports belong to whoever calls [Monitor.read].
	histories map[int]*stats.History
	reports   map[string][]stats.ErrorReport

	latest  atomic.Pointer[thriftapi.TopologyInfo]
	reading wait.HangWatch
}

// run reads the figures at each interval, until ctx ends.
func (m *Monitor) run(ctx context.Context) {
	for wait.For(ctx, readingInterval) == nil {
		m.reading.Progress()
		m.read()
		m.reading.Rest()
	}
}

func (m *Monitor) read() {
	age, figures := time.Since(m.started), m.local.figures()
	info := &thriftapi.TopologyInfo{
		TopologyBasics: thriftapi.TopologyBasics{
			ID: config.TopologyID.Get(m.conf), Name: m.local.name, Status: string(zkstate.Active), Uptime: age,
		},
		Errors: m.readErrors(),
	}
	for _, tasks := range m.graph.Executors(m.conf) {
		component := m.local.engine.Exchange().Layout.ComponentOf(tasks.First)
		executor := thriftapi.Executor{
			Tasks: tasks, Component: component.ID, Spout: component.Spout, Uptime: age,
			Host: m.host, Port: m.port, Logviewer: network.Address(m.host, m.port), Stats: map[int]stats.Task{},
		}
		for id := range tasks.All() {
			if m.histories[id] == nil {
				m.histories[id] = new(stats.History)
			}
			task := withoutValues(figures[id])
			info.Finished = info.Finished || task.Checkpoints != nil && task.Checkpoints.Finished
			task.StartError = secret.Scrub(task.StartError)
			executor.Stats[id] = m.histories[id].Record(task, age)
		}
		info.Executors = append(info.Executors, executor)
	}
	m.latest.Store(info)
}

// readErrors returns each component's errors, newest first. The result is never changed afterwards.
func (m *Monitor) readErrors() map[string][]stats.ErrorReport {
	for _, e := range m.counts.take() {
		report := e.forReaders(m.host, m.port)
		report.Text = zkstate.Abridge(report.Text, maxShownErrorBytes)
		m.reports[e.component] = withError(m.reports[e.component], report)
	}
	return maps.Clone(m.reports)
}

// withError returns a new list that starts with report, joined to any earlier one of its kind. Crashes and ordinary errors
// are limited apart, so that neither displaces the other.
func withError(earlier []stats.ErrorReport, report stats.ErrorReport) []stats.ErrorReport {
	reports := []stats.ErrorReport{report}
	kept := map[bool]int{report.Crash: 1}
	for _, e := range earlier {
		switch {
		case e.Kind == report.Kind && e.Crash == report.Crash:
			reports[0] = e.Join(report)
		case kept[e.Crash] < zkstate.ErrorsKept:
			kept[e.Crash]++
			reports = append(reports, e)
		}
	}
	return reports
}

// Cluster lists the one topology.
func (m *Monitor) Cluster(context.Context) (thriftapi.Cluster, error) {
	summary := thriftapi.TopologySummary{TopologyBasics: m.latest.Load().TopologyBasics, Workers: 1}
	return thriftapi.Cluster{Topologies: []thriftapi.TopologySummary{summary}}, nil
}

// Stored returns the topology's graph, which is not to be shown, and its configuration without the secrets.
func (m *Monitor) Stored(_ context.Context, id string) (*graph.Topology, config.Config, error) {
	if id != config.TopologyID.Get(m.conf) {
		return nil, nil, fmt.Errorf("%.200s is %w", id, thriftapi.ErrNotAlive)
	}
	return m.graph, secret.Masked(m.conf), nil
}

// TopologyInfoByName returns the latest figures, which must not be changed.
func (m *Monitor) TopologyInfoByName(context.Context, string) (thriftapi.TopologyInfo, error) {
	return *m.latest.Load(), m.checkReading()
}

func (m *Monitor) checkReading() error {
	return m.reading.Check("the reading of the tasks' figures", config.WorkerTimeout.Get(m.conf))
}

// health is open to anyone, so it names the kinds of problem and leaves out their texts.
func (m *Monitor) health() error {
	if err := m.checkReading(); err != nil {
		return err
	}
	info := m.latest.Load()
	var reasons []error
	if slices.ContainsFunc(info.Executors, hasTaskToStart) {
		reasons = append(reasons, errors.New("some tasks have yet to start"))
	}
	for _, problem := range info.Diagnose(m.graph).Problems {
		switch {
		case problem.Severity != diagnosis.Critical:
		case problem.Component == "":
			reasons = append(reasons, errors.New(problem.Kind))
		default:
			reasons = append(reasons, fmt.Errorf("%s: %s", problem.Component, problem.Kind))
		}
	}
	return errors.Join(reasons...)
}

func hasTaskToStart(e thriftapi.Executor) bool {
	for _, task := range e.Stats {
		if !task.Started {
			return true
		}
	}
	return false
}

// collect gives what a supervisor and the leading nimbus give of a topology with one worker.
func (m *Monitor) collect(out web.Samples) {
	metrics.Worker(out, m.local.name, m.port, inspector{m.local.engine}.report())
	metrics.Topology(out, m.local.name, m.latest.Load().Diagnose(m.graph))
}
