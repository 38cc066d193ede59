package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/internal/wait"
)

// soakRounds is how often a soak looks at the cluster.
const soakRounds = 40

// soak runs the word count at full speed, and fails if anything that could leak has grown. In each round another
// topology is submitted and killed, so that the daemons work too.
func (b *bench) soak(ctx context.Context) (err error) {
	g, err := b.startGale(ctx, []int{3})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, g.close()) }()
	ui, err := g.cluster.StartUI(ctx)
	if err != nil {
		return err
	}
	gauges := gauges{g.cluster, ui, series{levels: map[string]runs{}}}
	t := trial{job: wordCountOnTwo, tracks: true}
	if t.meter, err = newMeter(b.workspace.Dir); err != nil {
		return err
	}
	if err := t.meter.setRate(ctx, fullSpeed); err != nil {
		return err
	}
	if _, err := g.submit(ctx, t.job, t.meter.dir); err != nil {
		return err
	}
	began := time.Now()
	for round := 1; round <= soakRounds; round++ {
		if err := g.visit(ctx, ui, t.job); err != nil {
			return err
		}
		if err := wait.For(ctx, time.Until(began.Add(b.Soak*time.Duration(round)/soakRounds))); err != nil {
			return err
		}
		if err := gauges.read(ctx); err != nil {
			return err
		}
		log.Printf("round %d of %d", round, soakRounds)
	}
	drained, err := t.drain(ctx)
	if err != nil {
		return err
	}
	fmt.Printf("%d lines were acked in %v, and none failed.\n\n", drained.acked, time.Since(began).Round(time.Second))
	rows, grown := gauges.series.judge()
	printTable(rows)
	return grown
}

// visit is a small topology's whole life, during which an operator looks at the running job.
func (g *galeSystem) visit(ctx context.Context, ui string, running job) error {
	examples, err := g.workspace.Build(ctx, "examples")
	if err != nil {
		return err
	}
	err = errors.Join(
		execute(g.cluster.Storm(ctx, "jar", examples, "exclaim", "visitor")),
		execute(g.cluster.Storm(ctx, "describe", "job")),
		execute(g.cluster.Storm(ctx, "tap", "job", "split", "-n", "1")),
		execute(g.cluster.Storm(ctx, "logs", "job")))
	_, unfetched := fetch(ctx, ui+"/api/v1/topology/summary")
	if err := errors.Join(err, unfetched, execute(g.cluster.Storm(ctx, "kill", "visitor"))); err != nil {
		return err
	}
	return testenv.Poll(ctx, func() bool {
		workers, err := g.cluster.Workers()
		return err == nil && len(workers) == running.workers
	})
}

// A series has, for each thing that could leak, its level in each round.
type series struct {
	names  []string
	levels map[string]runs
}

func (s *series) add(name string, level float64) {
	if s.levels[name] == nil {
		s.names = append(s.names, name)
	}
	s.levels[name] = append(s.levels[name], level)
}

// judge compares the last quarter with the second, since the first is spent warming up.
func (s *series) judge() (rows [][]string, grown error) {
	rows = [][]string{{"", "second quarter", "last quarter"}}
	for _, name := range s.names {
		levels := s.levels[name]
		early, late := levels[len(levels)/4:len(levels)/2], levels[len(levels)*3/4:]
		rows = append(rows, []string{name, early.String(), late.String()})
		if late.median() > 1.1*early.median()+2 {
			grown = errors.Join(grown, fmt.Errorf("%s grew from %v to %v", name, early, late))
		}
	}
	return rows, grown
}
