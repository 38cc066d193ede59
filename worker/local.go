package worker

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"sync"
	"time"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/flow"
	"github.com/galestream/gale/internal/program"
	"github.com/galestream/gale/internal/stats"
)

// drainPoll is how often local mode looks whether a topology has drained.
const drainPoll = 5 * time.Millisecond

// Local is a whole topology running in this process.
type Local struct {
	engine *engine
	stop   func() error
}

// StartLocal starts every task of a validated plan, and activates them.
func StartLocal(plan *program.Plan, conf config.Config, log *slog.Logger) *Local {
	publish := plan.Probe.Reported
	if publish == nil {
		publish = func(string, string) {}
	}
	e := newEngine(engineSetup{
		plan: plan, graph: plan.Graph, conf: conf, node: conf, executors: plan.Graph.Executors(conf), grace: config.ShutdownGrace.Get(conf),
		log: log, publish: publish, remote: alone{}, claim: cmp.Or(plan.Journals, new(program.MemoryJournals)).Claim,
	})
	e.start()
	e.setActive(true)
	return &Local{e, sync.OnceValue(e.stop)}
}

// SetActive starts or stops the calls of NextTuple.
func (l *Local) SetActive(active bool) { l.engine.setActive(active) }

// Flush sends every batch that is waiting to fill, and returns each task's figures by component.
func (l *Local) Flush() map[string][]stats.Task {
	figures := map[string][]stats.Task{}
	for id, task := range l.engine.stats() {
		component := l.engine.layout.ComponentOf(id).ID
		figures[component] = append(figures[component], task)
	}
	return figures
}

// Drain deactivates the spouts, and waits until no tuple is queued or pending, or until ctx ends.
func (l *Local) Drain(ctx context.Context) error {
	l.engine.setActive(false)
	for before := l.engine.stats(); sleep(ctx, drainPoll); {
		now := l.engine.stats()
		if maps.EqualFunc(before, now, func(a, b stats.Task) bool { return a.Idle && b.Idle && a.Progress == b.Progress }) {
			return nil
		}
		before = now
	}
	return ctx.Err()
}

// Close stops the tasks. It returns the errors of their Close and Cleanup methods, and names those that hang.
func (l *Local) Close() error { return l.stop() }

// alone is the remote of an engine that has every task.
type alone struct{}

func (alone) tell(*flow.Verdicts) {}
func (alone) announce(int, bool)  {}

func (alone) reached() <-chan struct{} {
	reached := make(chan struct{})
	close(reached)
	return reached
}
