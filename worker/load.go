package worker

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/launch"
	"github.com/galestream/gale/internal/program"
	"github.com/galestream/gale/internal/secret"
	"github.com/galestream/gale/thriftapi"
)

// A planner returns the plan of the graph that was submitted.
type planner func(submitted *graph.Topology) (*program.Plan, error)

// load reads the topology's files, sets up the log, and makes the plan.
func (p *process) load(plan planner) (err error) {
	if p.submitted, err = launch.ReadStored(p.spec.DistDir, launch.CodeFile, thriftapi.DecodeCode); err != nil {
		return err
	}
	if p.conf, err = launch.ReadStored(p.spec.DistDir, launch.ConfFile, config.DecodeStored); err != nil {
		return err
	}
	if p.spec.HeapMB > 0 {
		p.conf[config.WorkerMemoryMB.Name] = p.spec.HeapMB
	}
	secret.RememberIn([]any{p.spec.Node, p.conf, p.submitted.Parameters})
	p.log = p.logLevels.logger(os.Stderr, config.Merge(p.spec.Node, p.conf))
	slog.SetDefault(p.log)
	if p.plan, err = plan(p.submitted); err != nil {
		return err
	}
	secret.RememberExpected()
	p.plan.Resources = filepath.Join(p.spec.DistDir, launch.ResourcesDir)
	return p.openBlobs()
}

// rebuild calls the topology's definition, and checks that it gives the graph that was submitted.
func rebuild(submitted *graph.Topology, definitions []*program.Definition) (*program.Plan, error) {
	if !submitted.NeedsProgram() {
		return &program.Plan{Graph: submitted}, nil
	}
	name := submitted.Definition
	i := slices.IndexFunc(definitions, func(d *program.Definition) bool { return d.Name() == name })
	if i < 0 {
		return nil, fmt.Errorf("the bundle's program has no definition %q; pass it to gale.Main or gale.Init", name)
	}
	plan, err := definitions[i].Plan(submitted.Parameters)
	if err != nil {
		return nil, err
	}
	if err := graph.Diff(submitted, plan.Graph); err != nil {
		return nil, fmt.Errorf("definition %s built another graph in the worker than in the submitter; "+
			"it must depend on its parameters alone:\n%w", name, err)
	}
	return plan, nil
}
