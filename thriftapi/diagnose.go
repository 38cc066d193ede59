package thriftapi

import (
	"strings"
	"time"

	"github.com/galestream/gale/internal/diagnosis"
	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/network"
	"github.com/galestream/gale/internal/nodeapi"
)

// Logviewer is the supervisor's HTTP address.
func (s SupervisorSummary) Logviewer() string { return network.Address(s.Host, s.HTTPPort) }

// Workers lists, in task order, those that run a component, or with "" all.
func (info TopologyInfo) Workers(component string) (workers []nodeapi.Worker) {
	isListed := map[nodeapi.Worker]bool{}
	for _, e := range info.Executors {
		w := nodeapi.Worker{TopologyID: info.ID, Host: e.Host, Port: e.Port, Logviewer: e.Logviewer}
		if (component == "" || e.Component == component) && !isListed[w] {
			isListed[w] = true
			workers = append(workers, w)
		}
	}
	return workers
}

// startAllowance is for how long after a submit it is no surprise if workers have yet to report.
const startAllowance = time.Minute

// Diagnose works out how the topology with the graph t is doing.
func (info TopologyInfo) Diagnose(t *graph.Topology) diagnosis.Topology {
	around := diagnosis.Surroundings{
		Now: time.Now(), Errors: info.Errors, Shortfall: info.SchedulerStatus,
		IsSettling: info.Uptime < startAllowance || info.Wait != Wait{},
	}
	for _, w := range info.Workers("") {
		if w.Logviewer == "" {
			around.Unsupervised = append(around.Unsupervised, w.String())
		}
	}
	var readings []diagnosis.Reading
	for _, e := range info.Executors {
		for id := range e.Tasks.All() {
			figures, reported := e.Stats[id]
			readings = append(readings, diagnosis.Reading{
				ID: id, Component: e.Component, Host: e.Host, Port: e.Port, Stats: figures, Silent: e.Silent || !reported,
			})
		}
	}
	return diagnosis.Of(t, readings, around).WithScaling(info.Scaling)
}

// Problems returns what is wrong with the cluster itself, apart from its topologies.
func (c Cluster) Problems() []diagnosis.Problem {
	unhealthy := map[string]string{}
	for _, s := range c.Supervisors {
		if s.Unhealthy != "" {
			unhealthy[s.Logviewer()] = s.Unhealthy
		}
	}
	return append(diagnosis.OfCluster(len(c.Supervisors), c.Stopped, unhealthy), c.stuckDrains()...)
}

// stuckDrains leaves out a drain that waits for a topology to find room, which is among that topology's problems.
func (c Cluster) stuckDrains() (problems []diagnosis.Problem) {
	for _, drain := range c.Drains {
		for _, line := range drain.WaitsFor {
			if reason, isStuck := strings.CutPrefix(line, CannotCopyState); isStuck {
				problems = append(problems, diagnosis.OfStuckDrain(drain.Host, reason))
			}
		}
	}
	return problems
}
