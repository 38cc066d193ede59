// Package program holds what package topology shares with the packages that submit and run a topology, so that
// topology itself exports only what users call. Connectors do not use it: what they need is public in topology.
package program

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"time"

	"github.com/galestream/gale/internal/blob"
	"github.com/galestream/gale/internal/calls"
	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/exact"
	"github.com/galestream/gale/internal/flow"
	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/keyed"
	"github.com/galestream/gale/internal/queries"
)

// A Definition is a named function from parameters to a [Plan].
type Definition struct {
	name       string
	parameters reflect.Type
	build      func(plan *Plan, parameters any) error
}

// A Handle is embedded in a public type, to hide a [Definition] from users.
type Handle struct{ hidden *Definition }

func (h Handle) definition() *Definition { return h.hidden }

// A Definer embeds a [Handle].
type Definer interface{ definition() *Definition }

// Define makes a definition whose build is given a pointer to parameters of the given type.
func Define(name string, parameters reflect.Type, build func(plan *Plan, parameters any) error) Handle {
	return Handle{&Definition{name, parameters, build}}
}

// DefinitionOf returns what d hides.
func DefinitionOf(d Definer) *Definition { return d.definition() }

// Name returns the name by which a command line, and a worker, finds d.
func (d *Definition) Name() string { return d.name }

// NewParameters returns a pointer to zero parameters.
func (d *Definition) NewParameters() any { return reflect.New(d.parameters).Interface() }

// Encode returns the parameters behind a pointer as they travel to the workers. It refuses, by name, one that would
// not arrive as it is.
func (d *Definition) Encode(parameters any, policy exact.Policy) (json.RawMessage, error) {
	if err := d.checkParameters(); err != nil {
		return nil, fmt.Errorf("definition %s: %w", d.name, err)
	}
	encoded, err := exact.Marshal(parameters, policy)
	if err != nil {
		return nil, fmt.Errorf("the parameters of %s cannot reach the workers, which get them as JSON: %w", d.name, err)
	}
	return encoded, nil
}

// Plan calls d with parameters, as the submitter and every worker do. The graph is not yet validated.
func (d *Definition) Plan(parameters json.RawMessage) (*Plan, error) {
	plan := &Plan{
		Graph:    &graph.Topology{Definition: d.name, Parameters: parameters},
		Defaults: config.Config{}, Factories: map[string]any{}, Concurrency: map[string]int{},
		Choosers: map[Subscription]func([]int) flow.Chooser{},
	}
	plan.ParametersType = d.parameters
	decoded := d.NewParameters()
	err := d.checkParameters()
	if err == nil {
		err = json.Unmarshal(parameters, decoded)
	}
	if err == nil {
		err = d.build(plan, decoded)
	}
	if err == nil {
		err = plan.checkConcurrency()
	}
	if err != nil {
		return nil, fmt.Errorf("definition %s: %w", d.name, err)
	}
	return plan, nil
}

func (d *Definition) checkParameters() error {
	if d.parameters.Kind() != reflect.Struct {
		return fmt.Errorf("its parameters are of type %s, but must be a struct; use struct{} for none", d.parameters)
	}
	for _, field := range reflect.VisibleFields(d.parameters) {
		if !field.IsExported() && !field.Anonymous {
			return fmt.Errorf("parameter %s would not reach the workers; export it", field.Name)
		}
	}
	return nil
}

// Bound is a definition with its parameters.
type Bound struct {
	definition *Definition
	parameters any
}

// Bind gives d a pointer to its parameters.
func Bind(d Definer, parameters any) *Bound { return &Bound{d.definition(), parameters} }

// Plan passes the parameters through JSON, so that the submitter sees what the workers will.
func (b *Bound) Plan() (*Plan, error) {
	if b == nil {
		return nil, errors.New("the topology is nil: pass what a definition's With method returned")
	}
	parameters, err := b.definition.Encode(b.parameters, exact.AllowLeftOut)
	if err != nil {
		return nil, err
	}
	return b.definition.Plan(parameters)
}

// A Plan is a graph with the code that runs it.
type Plan struct {
	Graph *graph.Topology
	// ParametersType is the struct of which the graph has the parameters as JSON.
	ParametersType reflect.Type
	// Defaults are the definition's own settings, which the submitter's override.
	Defaults config.Config
	// Factories make each component's instances. Each is a func that returns a topology.Spout, Bolt or BasicBolt.
	Factories   map[string]any
	Concurrency map[string]int
	Choosers    map[Subscription]func(tasks []int) flow.Chooser
	// State is the code behind the graph's states.
	State keyed.Program
	// Queries are the states that answer queries.
	Queries []queries.Queryable
	// WorkerHooks are each a topology.WorkerHook.
	WorkerHooks []any
	TaskHooks   []TaskHook
	// Resources is the folder that shell components run in. Without one, the worker looks for it.
	Resources string
	// Blobs are the worker's copies of those in topology.blobstore.map. It is nil if there are none.
	Blobs *blob.Live
	// Journals outlast the topology in local mode, if set.
	Journals *MemoryJournals
	// CallSource is set if the topology has a DRPC spout.
	CallSource CallSource
	// LocalCalls stands in for the DRPC servers in local mode, which makes one if it is nil.
	LocalCalls *calls.Local
	Probe      Probe
	Ports      Ports
}

// checkConcurrency keeps a task's state to one goroutine. The graph does not say which bolts are concurrent.
func (p *Plan) checkConcurrency() error {
	var problems []error
	for _, c := range p.Graph.Components {
		if _, isConcurrent := p.Concurrency[c.ID]; isConcurrent && c.HasState() {
			problems = append(problems, fmt.Errorf("bolt %q keeps state, so it executes one tuple at a time: remove Concurrency, and give it more tasks", c.ID))
		}
	}
	return errors.Join(problems...)
}

// A Probe lets a test watch a topology. It is empty everywhere else.
type Probe struct {
	// Emitted is shown each tuple before it is routed, and Reported each error. They run under no lock.
	Emitted  func(*flow.Tuple)
	Reported func(component, text string)
	// Inputs are by component. A spout that has one is not polled while it is idle, but waits for a signal there.
	Inputs map[string]<-chan time.Time
}

// A Subscription names one input of a bolt.
type Subscription struct{ Bolt, Source, Stream string }
