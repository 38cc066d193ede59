package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/galestream/gale/internal/bundle"
	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/flux"
	"github.com/galestream/gale/internal/launch"
	"github.com/galestream/gale/thriftapi"
	"github.com/galestream/gale/worker"
)

// A fluxBundle has the resources of a Flux topology. It is an archive, or a folder that is laid out like one.
type fluxBundle struct {
	path string
	// archive is nil for a folder.
	archive *bundle.Bundle
	scratch string
}

func openFluxBundle(path string) (*fluxBundle, error) {
	kind, err := bundle.KindOf(path)
	b := &fluxBundle{path: path}
	switch {
	case err != nil:
		return nil, err
	case kind == bundle.Bare:
		return nil, fmt.Errorf("%s is not a jar, a zip or a folder: give one that holds resources/", path)
	case kind == bundle.Archive:
		if b.archive, err = bundle.Open(path); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
	}
	if b.scratch, err = os.MkdirTemp("", "gale-flux-"); err != nil {
		b.close()
		return nil, err
	}
	return b, nil
}

func (b *fluxBundle) close() {
	if b.archive != nil {
		b.archive.Close()
	}
	os.RemoveAll(b.scratch)
}

func (b *fluxBundle) files() fs.FS {
	if b.archive != nil {
		return b.archive.Files()
	}
	return os.DirFS(b.path)
}

// packed returns the path of an archive.
func (b *fluxBundle) packed() (string, error) {
	if b.archive != nil {
		return b.path, nil
	}
	path := filepath.Join(b.scratch, "resources.zip")
	return path, bundle.Pack(path, bundle.Contents{Resources: bundle.Source{Dir: b.path}.Resources()})
}

// unpacked returns the folder of the resources, which is empty if there are none, as on a cluster.
func (b *fluxBundle) unpacked() (string, error) {
	dir := filepath.Join(b.scratch, launch.ResourcesDir)
	if b.archive != nil {
		return dir, b.archive.ExtractResources(dir)
	}
	if own := (bundle.Source{Dir: b.path}).Resources(); own != "" {
		return own, nil
	}
	return dir, os.Mkdir(dir, 0o755)
}

// submitFlux finds nimbus by the submitter's settings.
func submitFlux(ctx context.Context, t flux.Topology, jar *fluxBundle, settings config.Config, options fluxOptions) error {
	path, err := jar.packed()
	if err != nil {
		return err
	}
	nimbus, err := thriftapi.Dial(ctx, config.Overlay(settings, t.Config))
	if err != nil {
		return err
	}
	defer nimbus.Close()
	location, err := nimbus.Upload(ctx, path, nil)
	if err != nil {
		return err
	}
	outcome := "Finished submitting topology:"
	if options.Replace {
		if free, err := nimbus.NameAllowed(ctx, t.Name); err != nil {
			return err
		} else if !free {
			outcome = "Replaced topology:"
		}
	}
	if err := nimbus.Submit(ctx, thriftapi.Submission{
		Name: t.Name, Location: location, Config: t.Config, Topology: t.Graph, Inactive: options.inactive, Replace: options.Replace,
	}); err != nil {
		return err
	}
	fmt.Println(outcome, t.Name)
	// It has been submitted whether or not this look at its slots succeeds.
	topologies, _ := nimbus.Topologies(ctx)
	for _, summary := range topologies {
		if summary.Name == t.Name && summary.SchedulerStatus != "" {
			fmt.Fprintln(os.Stderr, "warning:", summary.SchedulerStatus)
		}
	}
	return nil
}

// runFluxLocally runs until ctx ends, or for lifetime unless that is 0. The submitter's settings stand in for nimbus's.
func runFluxLocally(ctx context.Context, t flux.Topology, jar *fluxBundle, settings config.Config, lifetime time.Duration) error {
	resources, err := jar.unpacked()
	if err != nil {
		return err
	}
	conf := config.Merge(settings, t.Config, config.Config{
		config.TopologyName.Name: t.Name, config.TopologyID.Name: fmt.Sprintf("%s-1-%d", t.Name, time.Now().Unix()),
	})
	var timeUp <-chan time.Time
	if lifetime > 0 {
		timeUp = time.After(lifetime)
	}
	fmt.Fprintf(os.Stderr, "Running %s in local mode, not on a cluster. Press Ctrl-C to stop.\n", t.Name)
	local := worker.StartLocal(t.Plan(resources), conf, slog.Default())
	select {
	case <-ctx.Done():
	case <-timeUp:
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), config.ShutdownGrace.Get(conf))
	defer cancel()
	if errors.Is(local.Drain(grace), context.DeadlineExceeded) {
		fmt.Fprintln(os.Stderr, "warning: stopping with tuples that are still being processed")
	}
	return local.Close()
}
