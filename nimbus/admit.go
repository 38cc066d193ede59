package nimbus

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/galestream/gale/internal/bundle"
	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/nimbus/internal/lifecycle"
	"github.com/galestream/gale/thriftapi"
	"github.com/galestream/gale/zkstate"
)

// nodeKeyPrefixes start the keys that describe a machine or a daemon. A submitter's would mislead workers elsewhere.
var nodeKeyPrefixes = []string{
	"storm.local.", "storm.log.", "storm.workers.artifacts.dir", "storm.zookeeper.", "storm.thrift.", config.Jar.Name,
	"nimbus.", "supervisor.", "logviewer.", "ui.host", "ui.port", "gale.nimbus.", "gale.tls.", "gale.ui.", "gale.http.", "gale.zookeeper.",
	"storm.health.", "gale.health.", "gale.supervisor.",
	config.BindAddress.Name, config.Insecure.Name,
	config.TaskHeartbeatInterval.Name, config.WorkerHeartbeatInterval.Name,
}

// topologyConfig is what was submitted, without node keys, over the keys that topologies inherit from nimbus.
func topologyConfig(own, submitted config.Config) config.Config {
	own, submitted = config.Inherited(own), maps.Clone(submitted)
	maps.DeleteFunc(submitted, func(key string, _ any) bool {
		return slices.ContainsFunc(nodeKeyPrefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
	})
	return config.Merge(own, submitted)
}

// admit returns the platforms that a submission can run on, or else every problem of it.
func (d *daemon) admit(s thriftapi.Submission, supervisors []zkstate.Supervisor) (platforms []string, problems error) {
	invalid := graph.CheckRunnable(s.Topology, s.Config)
	if invalid == nil {
		invalid = errors.Join(d.checkLimit("tasks", countTasks(s.Topology, s.Config), config.MaxTasks),
			d.checkSize(config.Workers.Get(s.Config), len(s.Topology.Executors(s.Config))))
	}
	isGo := func(c graph.Component) bool { return c.Code.Language == graph.Go }
	if s.Topology.Definition == "" && slices.ContainsFunc(s.Topology.Components, isGo) {
		invalid = errors.Join(invalid, errors.New("it has Go components, but names no definition: submit it with `storm jar` or gale.Submit"))
	}
	platforms, unusable := d.checkBundle(s, supervisors)
	return platforms, errors.Join(graph.ValidateName(s.Name), invalid, unusable)
}

// checkName says why a submission cannot have its name. running is the topology that has it, or nil.
func checkName(s thriftapi.Submission, running *zkstate.TopologyState, wait *time.Duration) error {
	switch {
	case running == nil:
		return nil
	case !s.Replace:
		return fmt.Errorf("%s is %w", s.Name, thriftapi.ErrAlreadyAlive)
	case wait != nil && running.Topology.Change != nil: // a replace with -w shortens that change, and starts after it
		return nil
	}
	return lifecycle.CheckChangeable(running.Topology)
}

// checkSize applies the operator's limits to a valid topology.
func (d *daemon) checkSize(workers, executors int) error {
	return errors.Join(
		d.checkLimit("workers", workers, config.SlotsPerTopology),
		d.checkLimit("executors", executors, config.ExecutorsPerTopology))
}

func (d *daemon) checkLimit(what string, count int, limit config.Key[int]) error {
	if most := limit.Get(d.conf); count > most {
		return fmt.Errorf("it asks for %d %s, and this cluster allows %d (%s)", count, what, most, limit.Name)
	}
	return nil
}

func (d *daemon) checkBundle(s thriftapi.Submission, supervisors []zkstate.Supervisor) (platforms []string, _ error) {
	if err := d.inbox.Check(s.Location); err != nil {
		return nil, err
	}
	b, err := bundle.Open(s.Location)
	if err != nil {
		return nil, err
	}
	defer b.Close()
	if err := d.checkLimit("MB for its unpacked bundle", int((b.UnpackedBytes()+1<<20-1)>>20), config.MaxUnpackedMB); err != nil {
		return nil, err
	}
	if !s.Topology.NeedsProgram() {
		return nil, nil
	}
	offered := make([]string, len(supervisors))
	for i, s := range supervisors {
		offered[i] = s.Platform
	}
	return b.Platforms, b.CheckRunsOn(offered...)
}
