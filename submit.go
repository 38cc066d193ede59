package gale

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/thriftapi"
	"github.com/galestream/gale/topology"
)

// finishedSubmitting is in Storm's words, which scripts look for.
const finishedSubmitting = "Finished submitting topology: "

// Submit starts a topology on a cluster under name. Its definition must have been given to [Init].
//
// The keys nimbus.seeds (or nimbus.host) and nimbus.thrift.port say where the cluster is. They come from storm.yaml,
// which conf overrides; the -c options of storm jar override both.
//
// Submit uploads the bundle, executable or package folder that the key storm.jar names. With none named it uploads
// this program, rebuilt from its source if the supervisors cannot run it as it is, as after go run or on a Mac.
//
// Under storm local, Submit runs the topology in this process instead, and returns when its time is up.
func Submit(ctx context.Context, name string, t *topology.Topology, conf topology.Config) error {
	return submit(ctx, name, t, conf, false)
}

// Replace is [Submit], but if a topology of that name is running it puts t in its place, as storm jar --replace makes
// Submit do. The old one runs on until the supervisors have the new bundle, and finishes its tuples before it stops.
//
// Replace returns nil once every new task has started. If one does not, the old topology is put back, and the error
// says why. A replacement that has begun goes on even if ctx ends.
func Replace(ctx context.Context, name string, t *topology.Topology, conf topology.Config) error {
	return submit(ctx, name, t, conf, true)
}

func submit(ctx context.Context, name string, t *topology.Topology, conf topology.Config, replace bool) error {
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
	outcome, err := p.submit(ctx, r, replace)
	if err == nil {
		slog.Info(outcome)
	}
	return err
}

func (p *process) startedReplace() bool { return p.client != nil && p.client.Replace }

// submit returns a line that tells the user what it did.
func (p *process) submit(ctx context.Context, r request, replace bool) (outcome string, _ error) {
	replace = replace || p.startedReplace()
	conf, err := r.check(r.conf)
	if err != nil {
		return "", err
	}
	reach := config.Overlay(r.file, conf)
	delete(conf, config.Jar.Name)
	nimbus, err := thriftapi.Dial(ctx, reach)
	if err != nil {
		return "", err
	}
	defer nimbus.Close()
	cluster, err := nimbus.Cluster(ctx)
	if err != nil {
		return "", err
	}
	// Nimbus has the last word, but a build and an upload need not come before it.
	_, taken := topologyNamed(cluster.Topologies, r.name)
	if taken && !replace {
		return "", fmt.Errorf("a topology called %q is %w: use --replace, kill it, or choose another name", r.name, thriftapi.ErrAlreadyAlive)
	}
	location, err := p.upload(ctx, nimbus, config.Jar.Get(reach), platformsOf(cluster))
	if err != nil {
		return "", err
	}
	outcome = finishedSubmitting + r.name
	if taken {
		slog.Info("Replacing " + r.name + ": once begun, this goes on without this command, and `storm get-errors` shows a rollback")
		outcome = "Replaced topology: " + r.name
	}
	submission := thriftapi.Submission{Name: r.name, Location: location, Config: conf, Topology: r.plan.Graph, Replace: replace}
	if err := nimbus.Submit(ctx, submission); err != nil {
		return "", err
	}
	warnOfShortage(ctx, nimbus, r.name)
	return outcome, nil
}

func (p *process) upload(ctx context.Context, nimbus *thriftapi.Client, jar string, platforms []string) (location string, err error) {
	scratch, err := os.MkdirTemp("", "gale-submit-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(scratch)
	path, err := p.bundleFor(ctx, jar, platforms, scratch)
	if err != nil {
		return "", err
	}
	if !term.IsTerminal(int(os.Stderr.Fd())) {
		return nimbus.Upload(ctx, path, nil)
	}
	var bar *progressbar.ProgressBar
	location, err = nimbus.Upload(ctx, path, func(sent, total int64) {
		if bar == nil {
			bar = progressbar.DefaultBytes(total, "Uploading")
		}
		_ = bar.Set64(sent) // a broken terminal is no reason to stop
	})
	if err != nil && bar != nil {
		_ = bar.Exit()
	}
	return location, err
}

// warnOfShortage returns no error, since the topology has been submitted whatever happens here.
func warnOfShortage(ctx context.Context, nimbus *thriftapi.Client, name string) {
	topologies, err := nimbus.Topologies(ctx)
	if err != nil {
		slog.Warn("Could not check that the topology has its slots", "error", err)
	} else if summary, _ := topologyNamed(topologies, name); summary.SchedulerStatus != "" {
		slog.Warn(summary.SchedulerStatus)
	}
}

func topologyNamed(topologies []thriftapi.TopologySummary, name string) (thriftapi.TopologySummary, bool) {
	for _, summary := range topologies {
		if summary.Name == name {
			return summary, true
		}
	}
	return thriftapi.TopologySummary{}, false
}

func platformsOf(cluster thriftapi.Cluster) []string {
	var platforms []string
	for _, supervisor := range cluster.Supervisors {
		if supervisor.Platform != "" {
			platforms = append(platforms, supervisor.Platform)
		}
	}
	return platforms
}
