package gale

import (
	"log/slog"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/program"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/worker"
)

// A request is a topology that is about to run, here or on a cluster.
type request struct {
	name string
	plan *program.Plan
	// file is the submitter's storm.yaml, and conf is the topology's own configuration, which overrides it.
	file, conf config.Config
	// local says where local mode keeps the state.
	local worker.LocalOptions
}

// newRequest applies Storm's precedence: the definition's defaults, then the program's conf, then -c.
func newRequest(name string, plan *program.Plan, settings config.Loaded, conf topology.Config) request {
	own := config.Overlay(plan.Defaults, config.Config(conf))
	for _, doubt := range graph.Doubts(plan.Graph, own) {
		slog.Warn(doubt)
	}
	return request{name: name, plan: plan, file: settings.File, conf: config.Overlay(own, settings.Options)}
}

// requestFor plans a topology that the program gave to a Submit. p may be nil: local mode needs no [Init].
func (p *process) requestFor(name string, t *topology.Topology, conf topology.Config) (request, error) {
	plan, err := (*program.Bound)(t).Plan()
	if err != nil {
		return request{}, err
	}
	settings, err := p.loadSettings("", nil)
	return newRequest(name, plan, settings, conf), err
}

// loadSettings returns the submitter's storm.yaml and -c options: from the storm command, if that started the program.
func (p *process) loadSettings(file string, options []string) (loaded config.Loaded, err error) {
	if p == nil || p.client == nil {
		loaded, err = config.Load(config.Client, file, options)
	} else {
		loaded, err = config.Loaded{File: p.client.Settings, Options: p.client.Options}.WithOptions(options)
	}
	for _, warning := range loaded.Warnings {
		slog.Warn(warning)
	}
	return loaded, err
}
