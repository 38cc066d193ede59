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
	faults := plan(o.Seed, o.Faults, o.kinds(), o.Kinds)
	s := &suite{options: o, faults: make(chan fault, len(faults)), report: report{options: o}}
	for _, f := range faults {
		s.faults <- f
	}
	close(s.faults)

	// No fault begins until all are up, since starting takes much of the processor.
	rigs := make([]*rig, min(o.Clusters, len(faults)))
	starting, startCtx := errgroup.WithContext(ctx)
	for i := range rigs {
		starting.Go(func() (err error) {
			rigs[i], err = s.startCluster(startCtx)
			return err
		})
	}
	if err := starting.Wait(); err != nil {
		return err
	}
	began := time.Now()
	busyShare, err := watchProcessors()
	if err != nil {
		return err
	}
	using, ctx := errgroup.WithContext(ctx)
	for _, r := range rigs {
		using.Go(func() error { return s.useCluster(ctx, r) })
	}
	if err := using.Wait(); err != nil {
		return errors.Join(append(s.report.failures, err)...)
	}
	s.report.took = time.Since(began)
	if s.report.busy, err = busyShare(); err != nil {
		return err
	}
	s.report.write(os.Stdout)
	return errors.Join(s.report.failures...)
}

func (s *suite) startCluster(ctx context.Context) (*rig, error) {
	s.mu.Lock()
	s.started++
	r := newRig(s.options, s.started)
	s.mu.Unlock()
	if err := attempt(ctx, r, nil, (*trial).start).err; err != nil {
		if ctx.Err() == nil {
			s.showLogs(r)
		}
		return nil, fmt.Errorf("starting cluster %d: %w", r.id, err)
	}
	log.Printf("cluster %d is up", r.id)
	return r, nil
}

// useCluster injects faults until none is left. An error ends the whole run.
func (s *suite) useCluster(ctx context.Context, r *rig) (err error) {
	for f := range s.faults {
		if r == nil {
			if r, err = s.startCluster(ctx); err != nil {
				return err
			}
		}
		t := attempt(ctx, r, f.random(s.Seed), func(t *trial) { t.inject(f.kind) })
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		s.record(f, t)
		if t.err != nil { // the cluster's state is unknown, so another takes its place
			s.showLogs(r)
			if err := s.retire(r); err != nil {
				return err
			}
			r = nil
		}
	}
	if r == nil {
		return nil
	}
	if s.Stateful {
		s.finish(ctx, r)
	}
	return s.retire(r)
}

// finish checks a cluster's final state.
func (s *suite) finish(ctx context.Context, r *rig) {
	err := attempt(ctx, r, nil, (*trial).finish).err
	if err == nil {
		log.Printf("cluster %d: the final state is exact, after %d messages", r.id, r.checker.Emitted())
		return
	}
	s.showLogs(r)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.report.failures = append(s.report.failures, fmt.Errorf("the final state of cluster %d: %w", r.id, err))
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

func (s *suite) retire(r *rig) error {
	s.mu.Lock()
	s.report.totals = s.report.totals.Add(r.checker.Totals())
	s.report.exactStates += r.exactStates
	s.mu.Unlock()
	return r.close()
}

func (s *suite) showLogs(r *rig) {
	s.mu.Lock()
	defer s.mu.Unlock()
	log.Printf("the logs of cluster %d:", r.id)
	r.writeLogs(os.Stderr)
}
