package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/internal/testenv/cluster"
	"github.com/galestream/gale/internal/wait"
)

// soakTopology names the job with state, in bench/jobs/soak.go.
const soakTopology = "soak"

// purchasesPerLine keeps the word count slower than the other job. Its lines come one by one, so each wakes every task.
const purchasesPerLine = 20

// A soak is a cluster of two hosts that runs two jobs at a fixed rate: one with state, and the tracked word count.
type soak struct {
	*galeSystem
	ui    string
	words trial
	// The job with state writes to the folder output, and ends its input when stopFile exists.
	output, stopFile string
	began            time.Time
	// pids are the jobs' workers. They must last, since a new process would hide what its forerunner had leaked.
	pids []int
}

// soak fails if anything that could leak has grown, or if the jobs' results are wrong.
func (b *bench) soak(ctx context.Context) (err error) {
	if b.SoakRate < 1 {
		return errors.New("--soak-rate must be above 0")
	}
	g, err := b.startGaleWith(ctx, cluster.Options{
		Slots: []int{3, 3}, Config: config.Config{config.InboxExpiration.Name: uploadLife.Seconds(), config.CleanupInterval.Name: 2},
	})
	if err != nil {
		return err
	}
	defer func() {
		if err != nil && ctx.Err() == nil {
			g.cluster.WriteLogs(os.Stderr)
		}
		err = errors.Join(err, g.close())
	}()
	s := &soak{
		galeSystem: g, words: trial{job: wordCountOnTwo, tracks: true},
		output: filepath.Join(b.workspace.Dir, "totals"), stopFile: filepath.Join(b.workspace.Dir, "stop"),
	}
	if err := s.start(ctx); err != nil {
		return err
	}
	history, err := s.watch(ctx)
	if err != nil {
		return err
	}
	rows, grown := history.judge(b.Soak)
	printTable(rows)
	return errors.Join(grown, s.finish(ctx))
}

// start submits both jobs, and returns when their workers run.
func (s *soak) start(ctx context.Context) (err error) {
	if _, err := s.workspace.Build(ctx, "examples"); err != nil {
		return err
	}
	if s.ui, err = s.cluster.StartUI(ctx); err != nil {
		return err
	}
	if s.words.meter, err = newMeter(s.workspace.Dir); err != nil {
		return err
	}
	if err := s.words.meter.setRate(ctx, 1+(s.SoakRate-1)/purchasesPerLine); err != nil {
		return err
	}
	if _, err := s.submit(ctx, s.words.job, s.words.meter.dir); err != nil {
		return err
	}
	const workers = 2
	s.began = time.Now()
	err = execute(s.cluster.Storm(ctx, "jar", s.bundle, "soak", soakTopology, "-c", fmt.Sprint("topology.workers=", workers),
		fmt.Sprint("--rate=", s.SoakRate), fmt.Sprint("--start=", s.began.UnixMilli()), "--stop", s.stopFile, "--output", s.output))
	if err != nil {
		return err
	}
	return persist(ctx, func() (err error) {
		s.pids, err = s.workerPIDs()
		if err == nil && len(s.pids) != workers+s.words.job.workers {
			return fmt.Errorf("the jobs have only %d workers", len(s.pids))
		}
		return err
	})
}

// watch lets the soak's time pass in rounds. Each has a visit, and then reads the gauges.
func (s *soak) watch(ctx context.Context) (history, error) {
	rounds := min(max(int(s.Soak/(5*time.Second)), 8), 40)
	gauges := s.gauges()
	var h history
	for round := range rounds {
		if err := s.visit(ctx); err != nil {
			return h, err
		}
		if err := wait.For(ctx, time.Until(s.began.Add(s.Soak*time.Duration(round+1)/time.Duration(rounds)))); err != nil {
			return h, err
		}
		if err := persist(ctx, func() error { return h.read(ctx, gauges) }); err != nil {
			return h, err
		}
		log.Printf("round %d of %d", round+1, rounds)
	}
	return h, nil
}

// visit is a small topology's whole life, during which an operator looks at the running jobs.
func (s *soak) visit(ctx context.Context) error {
	examples, err := s.workspace.Build(ctx, "examples")
	if err != nil {
		return err
	}
	words := s.words.job.topologyName()
	for _, command := range [][]string{
		{"jar", "--replace", examples, "exclaim", "visitor"},
		{"describe", soakTopology},
		{"state", "list"},
		{"tap", words, "split", "-n", "1"},
		{"logs", words},
	} {
		if err := s.command(ctx, command...); err != nil {
			return err
		}
	}
	err = persist(ctx, func() error {
		_, err := fetch(ctx, s.ui+"/api/v1/topology/summary")
		return err
	})
	if err != nil {
		return err
	}
	if err := s.awaitWorkers(ctx, 1); err != nil {
		return err
	}
	if err := s.command(ctx, "kill", "visitor", "-w", "0"); err != nil {
		return err
	}
	return s.awaitWorkers(ctx, 0)
}

// command runs storm, and runs it again if it fails, as it does when a stalled machine's nimbus is silent for 5 s.
func (s *soak) command(ctx context.Context, args ...string) error {
	return persist(ctx, func() error { return execute(s.cluster.Storm(ctx, args[0], args[1:]...)) })
}

// awaitWorkers waits until the jobs' first workers run, and that many others.
func (s *soak) awaitWorkers(ctx context.Context, others int) error {
	return persist(ctx, func() error {
		running, err := s.workerPIDs()
		if err != nil {
			return err
		}
		hasEnded := func(pid int) bool { return !slices.Contains(running, pid) }
		if slices.ContainsFunc(s.pids, hasEnded) || len(running) != len(s.pids)+others {
			return fmt.Errorf("the workers are %v, but should be %v and %d more", running, s.pids, others)
		}
		return nil
	})
}

// finish stops both jobs' input, and checks their results.
func (s *soak) finish(ctx context.Context) error {
	ran := time.Since(s.began)
	if err := os.WriteFile(s.stopFile, nil, 0o600); err != nil {
		return err
	}
	drained, err := s.words.drain(ctx)
	if err != nil {
		return err
	}
	if err := persist(ctx, func() error { return s.checkStateIsEmpty(ctx) }); err != nil {
		return err
	}
	purchases, err := s.committedPurchases(ctx)
	if err != nil {
		return err
	}
	if due := int64(ran.Seconds()-1) * int64(s.SoakRate); purchases < due || drained.acked == 0 {
		return fmt.Errorf("the jobs took only %d lines, and %d purchases of %d", drained.acked, purchases, due)
	}
	want := expectedTotals(purchases)
	if err := persist(ctx, func() error { return checkTotals(s.output, want) }); err != nil {
		return err
	}
	fmt.Printf("\nIn %v, %d purchases gave the right %d rows, and left no state. %d lines were acked, and none failed.\n",
		ran.Round(time.Second), purchases, want.rows(), drained.acked)
	return nil
}

// persist repeats a step until it succeeds, because a loaded machine can be slow to answer. When its patience or ctx
// ends, it returns the step's last error.
func persist(ctx context.Context, step func() error) error {
	ctx, cancel := context.WithTimeout(ctx, testenv.Patience)
	defer cancel()
	for {
		err := step()
		if err == nil || wait.For(ctx, 200*time.Millisecond) != nil {
			return err
		}
	}
}
