package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/galestream/gale/test/chaos/ledger"
)

// A suite deals the planned faults to its clusters, each taking the next when it has got over the last.
type suite struct {
	*options
	faults chan fault

	mu      sync.Mutex
	started int
	report  report
}

func (o *options) runSuite(ctx context.Context) error {
	if os.Getpid() != 1 {
		return errors.New("--workspace is for the suite's own use")
	}
	if err := becomeRouter(ctx); err != nil {
		return err
	}
	faults := plan(o.Seed, o.Faults, o.Kinds)
	s := &suite{options: o, faults: make(chan fault, len(faults)), report: report{options: o}}
	for _, f := range faults {
		s.faults <- f
	}
	close(s.faults)

	began := time.Now()
	busyShare, err := watchProcessors()
	if err != nil {
		return err
	}
	clusters, ctx := errgroup.WithContext(ctx)
	for range min(o.Clusters, len(faults)) {
		clusters.Go(func() (err error) {
			// After a failure a cluster's state is unknown, so another takes its place.
			for err == nil && len(s.faults) > 0 {
				err = s.useCluster(ctx)
			}
			return err
		})
	}
	if err := clusters.Wait(); err != nil {
		return err
	}
	s.report.took = time.Since(began)
	if s.report.busy, err = busyShare(); err != nil {
		return err
	}
	s.report.write(os.Stdout)
	return errors.Join(s.report.failures...)
}

// useCluster starts a cluster, and injects faults until none is left or one fails. An error ends the whole run.
func (s *suite) useCluster(ctx context.Context) (err error) {
	s.mu.Lock()
	s.started++
	r := newRig(s.options, s.started)
	s.mu.Unlock()
	defer func() { err = errors.Join(err, r.close()) }()

	if err := attempt(ctx, r, nil, (*trial).start).err; err != nil {
		if ctx.Err() == nil {
			s.showLogs(r)
		}
		return fmt.Errorf("starting cluster %d: %w", r.id, err)
	}
	log.Printf("cluster %d is up", r.id)
	defer func() { s.addTotals(r.checker.Totals()) }()
	for f := range s.faults {
		t := attempt(ctx, r, f.random(s.Seed), func(t *trial) { t.inject(f.kind) })
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		s.record(f, t)
		if t.err != nil {
			s.showLogs(r)
			break
		}
	}
	return nil
}

func (s *suite) record(f fault, t *trial) {
	s.mu.Lock()
	defer s.mu.Unlock()
	title := fmt.Sprintf("fault %d, %s of %s in cluster %d at %s", f.number, f.kind.name, t.victim, t.id, t.began.Format("15:04:05.000"))
	s.report.outcomes = append(s.report.outcomes, outcome{f.kind, t.err != nil, t.measured, t.span})
	if t.err != nil {
		s.report.failures = append(s.report.failures, fmt.Errorf("%s: %w", title, t.err))
		log.Printf("%s: FAILED: %v", title, t.err)
		return
	}
	log.Printf("%s: %s %s, %d replayed", title, f.kind.measure, seconds(t.measured), t.span.Replayed)
}

func (s *suite) addTotals(totals ledger.Totals) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.report.totals = s.report.totals.Add(totals)
}

func (s *suite) showLogs(r *rig) {
	s.mu.Lock()
	defer s.mu.Unlock()
	log.Printf("the logs of cluster %d:", r.id)
	r.writeLogs(os.Stderr)
}
