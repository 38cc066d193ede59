package galetest

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/keyed"
	"github.com/galestream/gale/internal/windowing"
)

// This file lets a test of package window's bolts ignore that they make the topology checkpointed.

func isWindow(c graph.Component) bool {
	return slices.ContainsFunc(c.States, func(s graph.State) bool { return strings.HasPrefix(s.Name, windowing.BoltPrefix) })
}

// nextWindowByClock returns when the next one fires, if any is open.
func (r *Run) nextWindowByClock() (next time.Time, isOpen bool) {
	r.t.Helper()
	for _, c := range r.graph.Components {
		if !isWindow(c) {
			continue
		}
		for id := range r.tasksOf(c.ID).All() {
			at, isSet, err := r.state.Load().Task(id).NextTimer(keyed.ByClock)
			if err != nil {
				continue // the run has ended, and the next has not begun
			}
			if isSet && (!isOpen || at.Before(next)) {
				next, isOpen = at, true
			}
		}
	}
	return next, isOpen
}

// ackWindowedTuples takes a checkpoint if only windows make the topology checkpointed. It lets no time pass.
func (r *Run) ackWindowedTuples() {
	r.t.Helper()
	hasOwnState := func(c graph.Component) bool { return c.HasState() && !c.Spout && !isWindow(c) }
	isOnlyWindowed := !r.graph.Checkpoints && slices.ContainsFunc(r.graph.Components, isWindow) && !slices.ContainsFunc(r.graph.Components, hasOwnState)
	if !isOnlyWindowed || len(r.Held()) > 0 {
		return
	}
	ctx, cancel := context.WithCancel(r.t.Context())
	done := make(chan struct{})
	go func() {
		defer close(done)
		_ = r.local.Checkpoint(ctx) // one that has to wait for time to pass acks nothing yet
	}()
	r.settle()
	cancel()
	<-done
}
