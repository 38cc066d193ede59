package engine

import (
	"context"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/flow"
	"github.com/galestream/gale/internal/flow/track"
	"github.com/galestream/gale/internal/program"
	"github.com/galestream/gale/topology"
)

// taskHooks are the user's hooks of one task, sorted by what they hear of. A task without any has empty lists, and takes
// none of the slower paths that calling them needs.
type taskHooks struct {
	all      []topology.TaskHook
	emits    []topology.EmitHook
	executes []topology.ExecuteHook
	acks     []topology.AckHook
	outcomes []topology.OutcomeHook
}

func newTaskHooks(plan *program.Plan, component string) (h taskHooks) {
	for _, declared := range plan.TaskHooks {
		if declared.Watches(component) {
			h.all = append(h.all, declared.New.(func() topology.TaskHook)())
		}
	}
	h.emits = hooksOfType[topology.EmitHook](h.all)
	h.executes = hooksOfType[topology.ExecuteHook](h.all)
	h.acks = hooksOfType[topology.AckHook](h.all)
	h.outcomes = hooksOfType[topology.OutcomeHook](h.all)
	return h
}

func hooksOfType[H any](all []topology.TaskHook) (found []H) {
	for _, hook := range all {
		if typed, is := hook.(H); is {
			found = append(found, typed)
		}
	}
	return found
}

// wireHooks has the data plane tell the hooks what they want to hear.
func (t *task) wireHooks(w *flow.Wiring) {
	if len(t.hooks.acks) > 0 {
		w.Settled = t.tellSettled
	}
	if len(t.hooks.emits) == 0 {
		return
	}
	probe := w.Observe
	w.Observe = func(tuple *flow.Tuple) {
		if probe != nil {
			probe(tuple)
		}
		tellEach(t, t.hooks.emits, func(h topology.EmitHook) { h.Emitted((*topology.Tuple)(tuple)) })
	}
}

func (t *task) tellSettled(tuple *flow.Tuple, verdict flow.Verdict) {
	tellEach(t, t.hooks.acks, func(h topology.AckHook) {
		if verdict.IsFailure {
			h.Failed((*topology.Tuple)(tuple), verdict.Message)
		} else {
			h.Acked((*topology.Tuple)(tuple))
		}
	})
}

func (t *task) tellExecuted(tuple *flow.Tuple, took time.Duration) {
	if !tuple.IsTick() {
		tellEach(t, t.hooks.executes, func(h topology.ExecuteHook) { h.Executed((*topology.Tuple)(tuple), took) })
	}
}

// beginExecute returns what to give [task.endExecute]. Neither reads the clock unless a hook wants the time.
func (t *task) beginExecute() (began time.Duration) {
	if t.hooks.executes == nil {
		return 0
	}
	return t.layout.Now()
}

func (t *task) endExecute(tuple *flow.Tuple, began time.Duration) {
	if t.hooks.executes != nil {
		t.tellExecuted(tuple, t.layout.Now()-began)
	}
}

func (t *task) tellOutcomes(outcomes []track.Outcome) {
	for _, outcome := range outcomes {
		tellEach(t, t.hooks.outcomes, func(h topology.OutcomeHook) { h.Outcome(outcome.ID, t.causeOf(outcome.Failure)) })
	}
}

// tellEach keeps a hook's panic from the component, and from the other hooks.
func tellEach[H any](t *task, hooks []H, tell func(H)) {
	for _, hook := range hooks {
		func() {
			defer func() {
				if cause := recover(); cause != nil {
					t.report(fmt.Errorf("the hook %T panicked: %v\n\n%s", hook, cause, debug.Stack()))
				}
			}()
			tell(hook)
		}()
	}
}

// A hookKey finds a hook among the worker's shared values. Those already do what hooks need: each is opened once however
// many tasks ask, tried again after a failure, and closed after the last task, in reverse order.
type hookKey struct {
	// task is 0 for a worker's hook.
	task, place int
}

// startHooks starts the worker's hooks and then the task's, as far as that has not been done.
func (t *task) startHooks(ctx context.Context) error {
	e := t.engine
	for place, declared := range e.setup.Plan.WorkerHooks {
		hook := declared.(topology.WorkerHook)
		start := func(ctx context.Context) error { return hook.Start(ctx, e.describeWorker()) }
		if err := e.startHook(ctx, hookKey{0, place}, start, hook.Stop); err != nil {
			return fmt.Errorf("the worker's hook %T: %w", hook, err)
		}
	}
	for place, hook := range t.hooks.all {
		prepare := func(ctx context.Context) error { return hook.Prepare(ctx, t.public()) }
		if err := e.startHook(ctx, hookKey{t.id, place}, prepare, hook.Cleanup); err != nil {
			return fmt.Errorf("the task's hook %T: %w", hook, err)
		}
	}
	return nil
}

func (e *Engine) startHook(ctx context.Context, key hookKey, start, stop func(context.Context) error) error {
	_, err := e.shared.Get(ctx, key, func(life context.Context) (any, func() error, error) {
		stopInTime := func() error {
			stopping, cancel := context.WithTimeout(context.WithoutCancel(life), e.setup.Grace)
			defer cancel()
			return stop(stopping)
		}
		return nil, stopInTime, start(life)
	})
	return err
}

func (e *Engine) describeWorker() topology.Worker {
	worker := topology.Worker{Topology: config.TopologyName.Get(e.setup.Config), Tasks: map[string][]int{}}
	for _, t := range e.tasks {
		worker.Tasks[t.component.ID] = append(worker.Tasks[t.component.ID], t.id)
	}
	return worker
}
