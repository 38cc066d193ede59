// Package topology is the API for writing spouts and bolts, and for wiring them into a topology.
//
// A topology is a named function from typed parameters to a graph: see [Define]. The submitter calls it to learn the
// graph, and each worker, being the same program, calls it again to get the code. So it must build the same graph
// from the same parameters, and should leave opening files and connections to its components.
package topology

import (
	"errors"
	"reflect"

	"github.com/galestream/gale/internal/program"
)

// Config maps Storm's dotted keys, and any of your own, to values that JSON can hold.
type Config map[string]any

type handle = program.Handle

// A Definition is a topology that awaits parameters of type P.
type Definition[P any] struct{ handle }

// AnyDefinition is a [*Definition], whatever its parameters.
type AnyDefinition interface{ program.Definer }

// Define names a function that builds a topology.
//
// P is a struct of exported fields, which reach the workers as JSON. A value that would not arrive unchanged is refused
// by name, such as text that is not UTF-8, or a field whose name two embedded structs share.
//
// On a command line each field is a flag, shaped by the tags of github.com/alecthomas/kong: help, required, default,
// enum, and type:"path" for a file name, which makes it absolute. Give a password the type [Secret]. The flags config,
// help, local-ttl, option and replace, and those that start with gale-, are Gale's own.
func Define[P any](name string, build func(b *Builder, parameters P) error) *Definition[P] {
	return &Definition[P]{program.Define(name, reflect.TypeFor[P](), func(plan *program.Plan, decoded any) error {
		parameters, _ := decoded.(*P)
		b := &Builder{plan: plan}
		if err := build(b, *parameters); err != nil {
			return err
		}
		b.finish()
		return errors.Join(b.problems...)
	})}
}

// A Topology is a definition with its parameters, ready to submit.
type Topology program.Bound

// With gives d its parameters. They are taken as they are: tags such as default apply only to a command line.
func (d *Definition[P]) With(parameters P) *Topology {
	return (*Topology)(program.Bind(d, &parameters))
}
