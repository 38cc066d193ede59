// Package galetest tests spouts, bolts and whole topologies, with no sleeps and no ports.
//
// It runs the cluster's own worker code in a [testing/synctest] bubble, whose clock moves only when the test moves it.
// Describe what to run with [Topology], [Bolt], [BasicBolt] or [Spout], and call [Setup.Test]:
//
//	galetest.BasicBolt(topology.Func(split, "word"), "line").Test(t, func(t *testing.T, run *galetest.Run) {
//		run.Emit(galetest.Input, "high wind")
//		words := run.Emitted(galetest.Subject) // [][]any{{"high"}, {"wind"}}
//	})
//
// The bubble waits for any goroutine that is in a system call. So a component may use files, and make a request of a
// server that was started outside Test, but must not keep reading from an open connection.
package galetest

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/program"
	"github.com/galestream/gale/topology"
)

// The ids of the components when one is tested alone.
const (
	// Subject is the component under test.
	Subject = "subject"
	// Input feeds a bolt: see [Run.Emit].
	Input = "input"

	output = "output"
)

// A Setup says what a test runs. Its methods return a changed copy, so tests can share one.
type Setup struct {
	topology *topology.Topology
	// alone takes the place of topology, if one component is tested alone.
	alone        func(*topology.Builder, Setup)
	settings     config.Config
	fed, holding []string
	captured     []string
	// kept and key are the subject's. The key is nil unless it has been given.
	kept []topology.State
	key  []string
	// tasks are the counts that a run has been rescaled to, by component.
	tasks map[string]int
	// blobs are the contents of the blobs, by key.
	blobs map[string][]byte
}

// Topology sets up a whole topology.
func Topology(t *topology.Topology) Setup { return Setup{topology: t} }

// Bolt sets up one bolt, [Subject], behind an [Input] with the given fields.
func Bolt(newBolt func() topology.Bolt, inputFields ...string) Setup {
	return behindInput(inputFields, func(b *topology.Builder) *topology.BoltDeclarer { return b.Bolt(Subject, newBolt) })
}

// BasicBolt is [Bolt] for a basic bolt.
func BasicBolt(newBolt func() topology.BasicBolt, inputFields ...string) Setup {
	return behindInput(inputFields, func(b *topology.Builder) *topology.BoltDeclarer { return b.BasicBolt(Subject, newBolt) })
}

func behindInput(fields []string, add func(*topology.Builder) *topology.BoltDeclarer) Setup {
	return build(func(b *topology.Builder, s Setup) {
		b.Spout(Input, func() topology.Spout { return &feeder{streams: topology.Fields(fields...)} })
		switch subject := add(b).Keeps(s.kept...); {
		case s.key == nil:
			subject.ShuffleGrouping(Input)
		case len(s.key) == 0:
			subject.GlobalGrouping(Input)
		default:
			subject.FieldsGrouping(Input, s.key...)
		}
	}).Feed(Input)
}

// Spout sets up one spout, [Subject]. All that it emits is held for the test to ack or fail: see [Run.Held].
func Spout(newSpout func() topology.Spout) Setup {
	return build(func(b *topology.Builder, s Setup) {
		var streams []topology.Stream
		b.Spout(Subject, func() topology.Spout {
			spout := newSpout()
			if streams == nil && spout != nil {
				streams = spout.Outputs()
			}
			return spout
		}).Keeps(s.kept...)
		sink := b.Bolt(output, func() topology.Bolt { return new(holder) })
		for _, stream := range streams {
			if stream.Direct {
				sink.DirectGrouping(Subject)
			} else {
				sink.ShuffleGrouping(Subject)
			}
			if stream.ID != "" {
				sink.OnStream(stream.ID)
			}
		}
	}).Hold(output)
}

func build(components func(*topology.Builder, Setup)) Setup { return Setup{alone: components} }

// Keeps declares the state of a spout or a bolt that is tested alone.
func (s Setup) Keeps(states ...topology.State) Setup {
	s.kept = slices.Concat(s.kept, states)
	return s
}

// KeyedBy groups the input of a bolt that is tested alone by those fields, or with none, globally. Any state but a table needs it.
func (s Setup) KeyedBy(fields ...string) Setup {
	s.key = append([]string{}, fields...)
	return s
}

// definedPlan builds the topology as its definition has it.
func (s Setup) definedPlan() (*program.Plan, error) {
	if s.alone == nil {
		if s.kept != nil || s.key != nil {
			return nil, errors.New("a whole topology declares its own state and groupings: Keeps and KeyedBy are for a component alone")
		}
		return (*program.Bound)(s.topology).Plan()
	}
	definition := topology.Define("galetest", func(b *topology.Builder, _ struct{}) error {
		s.alone(b, s)
		return nil
	})
	plan, err := (*program.Bound)(definition.With(struct{}{})).Plan()
	if err != nil {
		return nil, err
	}
	subject := plan.Graph.Component(Subject)
	if s.key == nil && subject.HasKeyedState() && config.TaskKeys.Get(subject.Config) == "" {
		return nil, errors.New("the bolt keeps state for each key: name the key's fields with KeyedBy")
	}
	return plan, nil
}

// Feed replaces spouts or bolts with the test's own input: see [Run.Emit]. Each becomes a spout with one task and the
// same streams. What fed a replaced bolt still runs, unless it is replaced too. For a typed stream's source, see [Send].
func (s Setup) Feed(components ...string) Setup {
	s.fed = slices.Concat(s.fed, components)
	return s
}

// Hold replaces bolts with ones that keep their tuples for the test to ack or fail: see [Run.Held].
func (s Setup) Hold(bolts ...string) Setup {
	s.holding = slices.Concat(s.holding, bolts)
	return s
}

// Set sets a key of the topology's configuration, as -c does.
func (s Setup) Set(key string, value any) Setup {
	s.settings = config.Merge(s.settings, config.Config{key: value})
	return s
}

// plan builds the topology, and checks it as nimbus would before anything is replaced.
func (s Setup) plan() (*program.Plan, config.Config, error) {
	plan, err := s.definedPlan()
	if err != nil {
		return nil, nil, err
	}
	for id, tasks := range s.tasks {
		plan.Graph.Component(id).Parallelism = tasks
	}
	conf := config.Overlay(plan.Defaults, s.settings)
	if err := errors.Join(graph.Validate(plan.Graph, conf), s.checkReplacements(plan)); err != nil {
		return nil, nil, err
	}
	if err := graph.CheckHolding(plan.Graph, conf); err != nil {
		return nil, nil, err
	}
	return plan, config.Merge(conf, config.Config{
		config.ErrorsPerInterval.Name: math.MaxInt32, // so that none goes unseen
	}), nil
}

func (s Setup) checkReplacements(plan *program.Plan) error {
	var problems []error
	replaced := slices.Concat(s.fed, s.holding)
	for _, id := range replaced {
		switch c := plan.Graph.Component(id); {
		case c == nil:
			problems = append(problems, fmt.Errorf("there is no component %q to replace: the ids are %q", id, slices.Sorted(maps.Keys(plan.Factories))))
		case slices.Contains(s.holding, id) && (c.Spout || slices.Contains(s.fed, id)):
			problems = append(problems, fmt.Errorf("%q is a spout, or is fed, so it gets no tuples to hold", id))
		}
	}
	for _, c := range plan.Graph.Components {
		if c.Code.Language != graph.Go && !slices.Contains(replaced, c.ID) {
			problems = append(problems, fmt.Errorf("%q is a child process, whose clock a test cannot move: "+
				"replace it with Feed or Hold, or use gale.NewLocalCluster", c.ID))
		}
	}
	return errors.Join(problems...)
}
