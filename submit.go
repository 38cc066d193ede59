package gale

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/submit"
	"github.com/galestream/gale/thriftapi"
	"github.com/galestream/gale/topology"
)

// Errors to look for with [errors.Is].
var (
	// ErrAlreadyAlive says that a topology of that name is running, or has been killed and is still finishing.
	ErrAlreadyAlive = thriftapi.ErrAlreadyAlive
	// ErrNotAlive says that no topology has that name.
	ErrNotAlive = thriftapi.ErrNotAlive
)

// Submit starts a topology on a cluster under name. Its definition must have been given to [Init].
// It returns once nimbus has accepted the topology, whose workers then start. A taken name gives [ErrAlreadyAlive].
//
// The keys nimbus.seeds (or nimbus.host) and nimbus.thrift.port say where the cluster is. They come from storm.yaml,
// which conf overrides; the -c options of storm jar override both.
//
// Submit uploads the bundle, executable or package folder that the key storm.jar names. With none named it uploads
// this program, rebuilt from its source if the supervisors cannot run it as it is, as after go run or on a Mac.
//
// Under storm local, Submit runs the topology in this process instead, and returns when its time is up.
func Submit(ctx context.Context, name string, t *topology.Topology, conf topology.Config) error {
	return SubmitWith(ctx, name, t, conf, SubmitOptions{})
}

// Replace is [Submit], but if a topology of that name is running it puts t in its place, as storm jar --replace makes
// Submit do. The old one runs on until the supervisors have the new bundle, and finishes its tuples before it stops.
//
// Replace returns nil once every new task has started. If one does not, the old topology is put back, and the error
// says why. A replacement that has begun goes on even if ctx ends.
//
// The topology keeps its number of workers unless topology.workers is set. The key gale.replace.wait.secs is the -w of
// storm jar --replace.
func Replace(ctx context.Context, name string, t *topology.Topology, conf topology.Config) error {
	return SubmitWith(ctx, name, t, conf, SubmitOptions{Replace: true})
}

// SubmitOptions are the flags of storm jar that shape a submit. Those given to the command apply as well.
type SubmitOptions struct {
	// Replace makes the submit a [Replace].
	Replace bool
	// Resume goes on from the state that is stored under the name, even if a topology with other parameters wrote it.
	Resume bool
	// Fresh deletes the state that is stored under the name, and starts with none. Savepoints are kept.
	Fresh bool
	// DropState deletes those states that the topology no longer declares.
	DropState bool
}

// SubmitWith is [Submit] with options. They say whether to replace a running topology of that name, and what becomes of
// the state that is stored under the name.
func SubmitWith(ctx context.Context, name string, t *topology.Topology, conf topology.Config, options SubmitOptions) error {
	p := initialized.Load()
	if p == nil {
		return errors.New("gale.Submit needs gale.Init: call it first in main, with the topology's definition, so that this program can be its worker")
	}
	r, err := p.requestFor(name, t, conf)
	if err != nil {
		return err
	}
	if definition := r.plan.Graph.Definition; p.definition(definition) == nil {
		return fmt.Errorf("the definition %q was not given to gale.Init, so no worker would find it: add it there", definition)
	}
	if p.startedLocal() {
		ctx, stop := untilInterrupted(ctx)
		defer stop()
		return p.runLocally(ctx, r)
	}
	outcome, err := p.submit(ctx, r, options)
	if err == nil {
		slog.Info(outcome)
	}
	return err
}

func (p *process) startedReplace() bool { return p.client != nil && p.client.Replace }

// submit returns a line that tells the user what it did.
func (p *process) submit(ctx context.Context, r request, options SubmitOptions) (outcome string, _ error) {
	request := submit.Request{
		Name: r.name, Graph: r.plan.Graph, Config: r.conf, Settings: r.file,
		Code: p.code(config.Jar.Get(config.Overlay(r.file, r.conf))), Replace: options.Replace || p.startedReplace(),
		State: thriftapi.StateChoice{Resume: options.Resume, Fresh: options.Fresh, Drop: options.DropState},
	}
	request.Parameters = r.plan.ParametersType
	if p.client != nil {
		request.ComparedFile = p.client.ComparedFile
		request.State.Resume = options.Resume || p.client.Resume
		request.State.Fresh = options.Fresh || p.client.Fresh
		request.State.Drop = options.DropState || p.client.DropState
	}
	return submit.Run(ctx, request)
}
