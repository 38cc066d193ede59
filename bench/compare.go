package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
	"strings"
)

// compare runs the chosen rows and reports them. A job that fails does not stop the others.
func (b *bench) compare(ctx context.Context) error {
	for name := range strings.SplitSeq(b.Only, ",") {
		if b.Only != "" && !slices.Contains(strings.Split(rowNames(), ", "), name) {
			return fmt.Errorf("--only %s picks no row: they are %s", name, rowNames())
		}
	}
	// Gale and Flink take turns at each job, so that the machine's drift falls on both. Storm comes after them, since its
	// daemons use the processor even when idle.
	err := b.measureInTurn(ctx, gale, flink, flinkRocks)
	if ctx.Err() == nil {
		err = errors.Join(err, b.measureInTurn(ctx, storm))
	}
	return errors.Join(err, b.report())
}

// picks reports whether the options have a system run a job.
func (b *bench) picks(system string, j job) bool {
	if !slices.Contains(j.systems, system) || !b.picksSystem(system, j) {
		return false
	}
	if b.Only == "" {
		needsJava := j.id == kafkaJob.id
		return (j.isQuick || !b.Quick) && (!needsJava || slices.Contains(b.Peers, "flink"))
	}
	only := strings.Split(b.Only, ",")
	// Storm has no such state, so its peer of the example is its tracked word count.
	standsIn := system == storm && j.id == wordCountOnTwo.id && slices.Contains(only, exampleJob.id)
	return slices.Contains(only, j.id) || slices.Contains(only, j.group) || standsIn
}

func (b *bench) picksSystem(system string, j job) bool {
	if system == gale {
		return !b.PeersOnly
	}
	if system == storm {
		return slices.Contains(b.Peers, "storm")
	}
	hasChoice := slices.Contains(j.systems, flink) && slices.Contains(j.systems, flinkRocks)
	backend := map[string]string{flink: "heap", flinkRocks: "rocksdb"}[system]
	return slices.Contains(b.Peers, "flink") && (!hasChoice || slices.Contains(b.Backends, backend))
}

func (b *bench) measureInTurn(ctx context.Context, names ...string) (err error) {
	systems, err := b.startSystems(ctx, names)
	defer func() {
		for _, s := range systems {
			err = errors.Join(err, s.close())
		}
	}()
	if err != nil {
		return err
	}
	for _, j := range allJobs {
		picked := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !b.picks(name, j) })
		if len(picked) > 0 && ctx.Err() == nil {
			err = errors.Join(err, b.measureJob(ctx, j, picked, systems))
		}
	}
	return err
}

// startSystems starts those that have a job to run. It returns them also with an error.
func (b *bench) startSystems(ctx context.Context, names []string) (map[string]system, error) {
	systems := map[string]system{}
	flinkHome := ""
	for _, name := range names {
		if !slices.ContainsFunc(allJobs, func(j job) bool { return b.picks(name, j) }) {
			continue
		}
		log.Printf("starting %s", name)
		var s system
		var err error
		switch name {
		case gale:
			s, err = b.startGale(ctx, []int{1, 1}) // with two hosts, each checkpoint is copied
		case storm:
			s, err = b.startStorm(ctx)
		default:
			if flinkHome == "" {
				flinkHome, err = b.buildPeer(ctx, "flink")
			}
			s = &flinkSystem{bench: b, home: flinkHome, hasRocksDB: name == flinkRocks}
		}
		if err != nil {
			return systems, err
		}
		systems[name] = s
	}
	return systems, nil
}

func (b *bench) measureJob(ctx context.Context, j job, names []string, systems map[string]system) (err error) {
	if err := b.runBareLoop(j); err != nil {
		return err
	}
	if j.id == kafkaJob.id {
		k, unstarted := b.startKafka(ctx)
		if unstarted != nil {
			return unstarted
		}
		defer func() { err = errors.Join(err, k.close()) }()
		j.procedure = k.measure
	}
	for run := 1; run <= b.Runs; run++ {
		for _, name := range names {
			if ctx.Err() != nil {
				return errors.Join(err, ctx.Err())
			}
			if failure := b.measure(ctx, name, systems[name], j.on(name), run); failure != nil {
				log.Print("FAILED: ", failure)
				err = errors.Join(err, failure)
			}
		}
	}
	return err
}
