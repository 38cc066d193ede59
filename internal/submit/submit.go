// Package submit is the one way from a topology's graph to nimbus: check it, bundle its code, upload that, and submit.
// A Go program, `storm flux` and `storm shell` all take it.
package submit

import (
	"context"
	"fmt"
	"log/slog"
	"math"
	"reflect"
	"slices"
	"time"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/wait"
	"github.com/galestream/gale/thriftapi"
)

const (
	killed = "KILLED"
	// killPatience is how long a submit waits for a killed topology of its name to go. It outlasts a drain that ends
	// because nothing moves.
	killPatience = 30 * time.Second
	killPoll     = 50 * time.Millisecond
)

// A Request is a topology that is to run on a cluster.
type Request struct {
	Name  string
	Graph *graph.Topology
	// Config is the topology's own configuration. Settings is the submitter's storm.yaml, which only says how to reach nimbus.
	Config, Settings config.Config
	Code             Code
	// Inactive, Replace and State are as in [thriftapi.Submission].
	Inactive, Replace bool
	State             thriftapi.StateChoice
	// Parameters is the type of the definition's parameters, or nil if there is no definition.
	Parameters reflect.Type
	// ComparedFile, if it is set, is told of a topology whose differences [Run] has printed: see [Snapshots.Forget].
	ComparedFile string
}

// Run submits a topology, and returns the line that tells the user what it did. It logs what else the user should know.
func Run(ctx context.Context, r Request) (outcome string, _ error) {
	conf, err := Check(r.Name, r.Graph, r.Config)
	if err != nil {
		return "", err
	}
	delete(conf, config.Jar.Name)
	for _, doubt := range graph.AutoscaleDoubts(r.Graph, conf) {
		slog.Warn(doubt)
	}
	nimbus, err := thriftapi.Dial(ctx, allowingForWait(config.Overlay(r.Settings, conf)))
	if err != nil {
		return "", err
	}
	defer nimbus.Close()
	// Nimbus has the last word on the name, but a build and an upload need not come before it.
	running, err := claimName(ctx, nimbus, r.Name, r.Replace)
	if err != nil {
		return "", err
	}
	location, err := Upload(ctx, nimbus, r.Code)
	if err != nil {
		return "", err
	}
	var before Snapshots
	outcome = "Finished submitting topology: " // Storm's words, which scripts look for
	if running != nil {
		outcome = "Replaced topology: "
		before = TakeSnapshots(ctx, nimbus, []string{r.Name})
		slog.Info("Replacing " + r.Name + ": once begun, this goes on without this command, and `storm list` shows what it waits for")
	}
	resumed := stateToResume(ctx, nimbus, r)
	err = nimbus.Submit(ctx, thriftapi.Submission{
		Name: r.Name, Location: location, Config: conf, Topology: r.Graph, Inactive: r.Inactive, Replace: r.Replace, State: r.State,
	})
	if err != nil {
		return "", err
	}
	if running == nil {
		logResumed(r.Name, resumed)
	}
	before.LogDifferences(ctx, nimbus, r.Parameters)
	before.noteIn(r.ComparedFile)
	warnOfShortage(ctx, nimbus, r.Name)
	return outcome + r.Name, nil
}

// allowingForWait lengthens the timeout of calls by what a replace's -w can add: its own pause, and that of a change
// which it has to follow.
func allowingForWait(conf config.Config) config.Config {
	secs := config.ReplaceWait.Get(conf)
	if secs == 0 {
		return conf
	}
	timeout := config.ClientTimeout.Get(conf) + 2*time.Duration(secs)*time.Second
	return config.Merge(conf, config.Config{config.ClientTimeout.Name: min(timeout.Milliseconds(), math.MaxInt32)})
}

// claimName returns the topology that is to be replaced, or nil if the name is free. It waits for a killed topology
// that may soon go, as a script that kills and submits expects.
func claimName(ctx context.Context, nimbus *thriftapi.Client, name string, replace bool) (*thriftapi.TopologySummary, error) {
	deadline := time.Now().Add(killPatience)
	for {
		t, err := find(ctx, nimbus, name)
		switch {
		case err != nil || t == nil:
			return nil, err
		case t.Status != killed && replace:
			return t, nil
		case t.Status != killed:
			return nil, fmt.Errorf("a topology called %q is %w: kill it, choose another name, or use --replace (gale.Replace)",
				name, thriftapi.ErrAlreadyAlive)
		}
		patience := time.Until(deadline)
		if patience < 0 || t.Wait.Fixed && t.Wait.Left > patience {
			return nil, fmt.Errorf("a topology called %q is %w: it has been killed, so wait until it has gone, or end its wait with `storm kill -w 0`",
				name, thriftapi.ErrAlreadyAlive)
		}
		if err := wait.For(ctx, killPoll); err != nil {
			return nil, err
		}
	}
}

// find returns the topology called name, or nil.
func find(ctx context.Context, nimbus *thriftapi.Client, name string) (*thriftapi.TopologySummary, error) {
	topologies, err := nimbus.Topologies(ctx)
	i := slices.IndexFunc(topologies, func(t thriftapi.TopologySummary) bool { return t.Name == name })
	if i < 0 {
		return nil, err
	}
	return &topologies[i], nil
}

// warnOfShortage returns no error, since the topology has been submitted whatever happens here.
func warnOfShortage(ctx context.Context, nimbus *thriftapi.Client, name string) {
	t, err := find(ctx, nimbus, name)
	if err != nil {
		slog.Warn("Could not check that the topology has its slots", "error", err)
	} else if t != nil && t.SchedulerStatus != "" {
		slog.Warn(t.SchedulerStatus)
	}
}
