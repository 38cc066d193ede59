package gale

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/worker"
)

// Main is the whole main function of a topology's program. It never returns. It gives the program this command line:
//
//	PROGRAM DEFINITION [NAME [--replace]] [--parameter value]... [-c key=value]... [--config FILE]
//
// With a NAME it submits the topology under that name, as [Submit] does or, with --replace, as [Replace] does. Without
// one it runs the topology in this process, until Ctrl-C or SIGTERM, or until all the spouts of a checkpointed topology
// have ended. Its state is then in a temporary folder, unless --gale-state DIR names one that is kept. With
// --gale-http ADDRESS it serves its health and metrics, and its page if the program imports [github.com/galestream/gale/ui].
//
// To run a program's only definition in this process, DEFINITION may be left out.
//
// The flags --resume, --fresh and --drop-state are those of [SubmitOptions].
//
// Each field of the definition's parameters is a flag, described by the struct tags of
// [github.com/alecthomas/kong]: help, default, required, enum and the rest.
func Main(definitions ...topology.AnyDefinition) {
	Init(definitions...)
	exit(initialized.Load().main(os.Args[1:]))
}

func (p *process) main(arguments []string) error {
	command, err := p.parse(arguments)
	if errors.Is(err, errHelped) {
		return nil
	} else if err != nil {
		return err
	}
	settings, err := p.loadSettings(command.ConfigFile, command.Options)
	if err != nil {
		return err
	}
	plan, err := command.definition.Plan(command.parameters)
	if err != nil {
		return err
	}
	ctx, stop := untilInterrupted(context.Background())
	defer stop()
	name := command.definition.Name()
	if command.Name != nil {
		name = *command.Name
	}
	r := newRequest(name, plan, settings, nil)
	if command.Name == nil || p.startedLocal() {
		r.local = worker.LocalOptions{
			HTTPAddress: command.HTTP, StateDir: command.StateDir, Resume: command.submit.Resume, DropState: command.submit.DropState,
		}
		return p.runLocally(ctx, r)
	}
	outcome, err := p.submit(ctx, r, command.submit)
	if err == nil {
		fmt.Println(outcome)
	}
	return err
}
