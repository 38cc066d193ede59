package topology

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/program"
)

// A Builder collects a topology's components. Mistakes are reported together, when the topology is submitted.
//
// Each component is given as a function that returns a new instance. It is called once for each task, again after a
// panic, and once while building, only to ask for the instance's outputs and configuration, and to
// call it if it is a [Checker].
type Builder struct {
	compilerSlot //nolint:unused // package program reaches it through its unexported method

	plan       *program.Plan
	components []*component
	problems   []error
}

// compilerSlot is embedded under this name, so that it is no exported field.
type compilerSlot = program.CompilerSlot //nolint:unused // see the field

type component struct {
	graph.Component
	builder *Builder
	checker Checker
	// optionalKeeper is asked once it is known whether the topology is checkpointed.
	optionalKeeper OptionalKeeper
	deadLetters    DeadLetterSpout
	// placed is asked once the groupings are known.
	placed placedComponent
	// groupers are the custom groupings, by their input's place.
	groupers map[int]func(tasks []int) Grouper
}

// A shellComponent is what package shell makes. A child process runs it, and the worker makes no instance.
type shellComponent interface{ ShellCode() graph.Code }

// A placedComponent is what package window makes. Its settings and its state depend on how its inputs are grouped.
type placedComponent interface {
	Place(self Node) (Config, []State)
}

// Set gives a key of the topology's configuration a default, which the submitter can override.
func (b *Builder) Set(key string, value any) { b.plan.Defaults[key] = value }

// Workers sets the default number of worker processes: topology.workers.
func (b *Builder) Workers(n int) { b.Set(config.Workers.Name, n) }

// MessageTimeout sets the default time in which a tree must be acked: topology.message.timeout.secs.
func (b *Builder) MessageTimeout(d time.Duration) {
	b.Set(config.MessageTimeout.Name, b.seconds("MessageTimeout", d))
}

// Checkpoints sets the default time between checkpoints, topology.state.checkpoint.interval.ms, and makes the topology
// checkpointed. After a failure such a topology returns to its last checkpoint, where a tracked one replays single
// tuples. A topology with state, a window, a sink or a typed stream is checkpointed without this call.
func (b *Builder) Checkpoints(every time.Duration) {
	b.plan.Graph.Checkpoints = true
	b.Set(config.CheckpointInterval.Name, 1000*b.seconds("Checkpoints", every))
}

// seconds refuses a plain number, which Go takes for nanoseconds.
func (b *Builder) seconds(method string, d time.Duration) float64 {
	if d < time.Millisecond {
		b.problems = append(b.problems, fmt.Errorf("%s was given %v, but needs at least 1ms: write a unit, as in 5*time.Second", method, d))
	}
	return d.Seconds()
}

// Spout adds a spout.
func (b *Builder) Spout(id string, newSpout func() Spout) *SpoutDeclarer {
	return &SpoutDeclarer{add(b, id, newSpout)}
}

// Bolt adds a bolt that anchors and acks for itself.
func (b *Builder) Bolt(id string, newBolt func() Bolt) *BoltDeclarer {
	return &BoltDeclarer{add(b, id, newBolt)}
}

// BasicBolt adds a bolt whose emits are anchored, and whose inputs are acked, for it. [Func] makes one of a function.
func (b *Builder) BasicBolt(id string, newBolt func() BasicBolt) *BoltDeclarer {
	return &BoltDeclarer{add(b, id, newBolt)}
}

func add[C interface{ Outputs() []Stream }](b *Builder, id string, newInstance func() C) *component {
	c := &component{builder: b, groupers: map[int]func([]int) Grouper{}, Component: graph.Component{
		ID: id, Code: graph.Code{Language: graph.Go}, Parallelism: 1, Config: config.Config{},
	}}
	_, c.Spout = any(newInstance).(func() Spout)
	b.components, b.plan.Factories[id] = append(b.components, c), newInstance
	var instance C
	if newInstance != nil {
		instance = newInstance()
	}
	if any(instance) == nil {
		c.problem("needs a function that returns a new instance, not nil")
		return c
	}
	c.declare(instance.Outputs())
	if shell, ok := any(instance).(shellComponent); ok {
		c.Code = shell.ShellCode()
	}
	if _, ok := any(instance).(WatermarkSpout); ok {
		c.Config[config.Watermarks.Name] = true
	}
	if _, ok := any(instance).(LoadingSpout); ok {
		c.Config[config.Loads.Name] = true
	}
	if _, ok := any(instance).(CheckpointBolt); ok {
		c.Config[config.Buffers.Name] = true
	}
	if keeper, ok := any(instance).(Keeper); ok {
		c.keep(keeper.Keeps())
	}
	if source, ok := any(instance).(program.CallSource); ok {
		b.plan.CallSource = source
	}
	c.optionalKeeper, _ = any(instance).(OptionalKeeper)
	c.deadLetters, _ = any(instance).(DeadLetterSpout)
	c.placed, _ = any(instance).(placedComponent)
	c.checker, _ = any(instance).(Checker)
	if configurer, ok := any(instance).(Configurer); ok {
		maps.Copy(c.Config, configurer.Config())
	}
	return c
}

func (c *component) declare(streams []Stream) {
	for _, s := range streams {
		c.Streams = append(c.Streams, graph.Stream{ID: cmp.Or(s.ID, DefaultStream), Fields: slices.Clone(s.Fields), Direct: s.Direct})
	}
}

func (c *component) problem(text string) {
	c.builder.problems = append(c.builder.problems, fmt.Errorf("component %q %s", c.ID, text))
}

// finish completes the plan. The checkers come first, since they may add groupings.
func (b *Builder) finish() {
	if streams := *program.CompilerOf(b); streams != nil {
		b.problems = append(b.problems, streams.Compile(b.plan)...)
	}
	for _, c := range b.components {
		if c.placed != nil {
			conf, states := c.placed.Place(nodeOf(c.Component))
			maps.Copy(c.Config, conf)
			c.keep(states)
		}
	}
	b.keepOptionalState()
	b.check()
	b.addDeadLetterBolts()
	b.plan.Graph.Components = b.declared()
	b.checkHooks()
	for _, c := range b.components {
		c.addQueries()
		for i, newGrouper := range c.groupers {
			input := c.Inputs[i]
			b.plan.Choosers[program.Subscription{Bolt: c.ID, Source: input.Source, Stream: input.Stream}] = chooserFactory(newGrouper)
		}
	}
}

// declared returns the components as they are so far.
func (b *Builder) declared() (components []graph.Component) {
	for _, c := range b.components {
		components = append(components, c.Component)
	}
	return components
}
