package gale

import (
	"slices"

	"github.com/alecthomas/kong"
)

// stateFlags say what becomes of the state that a topology's name already has. Each is a struct of its own, so that a
// parameter of that name hides only the one.
type stateFlags struct {
	resume struct {
		Resume bool `help:"Take over the state that NAME has, though the parameters differ."`
	}
	fresh struct {
		Fresh bool `help:"Start without the state that NAME has, and delete it. Savepoints stay."`
	}
	drop struct {
		DropState bool `help:"Delete those states of NAME that the topology no longer declares."`
	}
}

// offer adds to a command line those flags that the definition's parameters do not have themselves.
func (f *stateFlags) offer(parameters any) []kong.Option {
	own, err := kong.New(parameters)
	if err != nil { // the caller's own parser says why
		return nil
	}
	var options []kong.Option
	add := func(name string, flag any) {
		hides := func(flag *kong.Flag) bool { return flag.Name == name || slices.Contains(flag.Aliases, name) }
		if !slices.ContainsFunc(own.Model.Flags, hides) {
			options = append(options, kong.Embed(flag))
		}
	}
	add("resume", &f.resume)
	add("fresh", &f.fresh)
	add("drop-state", &f.drop)
	return options
}

func (f *stateFlags) options() SubmitOptions {
	return SubmitOptions{Resume: f.resume.Resume, Fresh: f.fresh.Fresh, DropState: f.drop.DropState}
}
