package topology

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/galestream/gale/internal/program"
)

// A TaskHook watches one task without being part of its component, for tracing, auditing or metrics of your own. It hears
// of whatever it has methods for: see [EmitHook], [ExecuteHook], [AckHook] and [OutcomeHook]. Embed [BaseTaskHook] if you
// need no Prepare or Cleanup.
//
// A hook lasts as long as its worker, through its component's crashes and through rollbacks. Those other methods run on
// the goroutine that did the thing, so they hold that up, and must be safe for concurrent use. A panic in one is reported
// as an error of the component, and changes nothing else.
type TaskHook interface {
	// Prepare is called before the component's first Open or Prepare. After an error or a panic it is tried again, and the
	// component waits. Once it has succeeded, the context lasts until Cleanup has returned.
	Prepare(ctx context.Context, task *Task) error
	// Cleanup is called when the worker's tasks have ended, if Prepare succeeded, with a fresh context that has a deadline.
	Cleanup(ctx context.Context) error
}

// An EmitHook is a [TaskHook] that sees each tuple that its task emits, before that is sent.
type EmitHook interface{ Emitted(t *Tuple) }

// An ExecuteHook is a [TaskHook] that sees each tuple that its bolt has executed, apart from ticks. For a shell bolt that is
// when the tuple is sent to the child, and took is 0.
type ExecuteHook interface {
	Executed(in *Tuple, took time.Duration)
}

// An AckHook is a [TaskHook] that hears when its bolt acks or fails a tuple, which a basic bolt does by returning. It does
// not hear of tuples that Gale fails, as it does after a crash or a wrong emit.
type AckHook interface {
	Acked(in *Tuple)
	Failed(in *Tuple, cause string)
}

// An OutcomeHook is a [TaskHook] of a spout. Outcome is called with a tracked tuple's id just before the spout's Ack or
// Fail is. The cause is nil for an ack.
type OutcomeHook interface{ Outcome(id any, cause error) }

// BaseTaskHook gives a [TaskHook] an empty Prepare and Cleanup.
type BaseTaskHook struct{}

// Prepare does nothing.
func (BaseTaskHook) Prepare(context.Context, *Task) error { return nil }

// Cleanup does nothing.
func (BaseTaskHook) Cleanup(context.Context) error { return nil }

// TaskHook gives a new hook to each task of the named components, or with no names to every task.
func (b *Builder) TaskHook(newHook func() TaskHook, components ...string) {
	if newHook == nil || newHook() == nil {
		b.problems = append(b.problems, errors.New("TaskHook needs a function that returns a new hook, not nil"))
		return
	}
	b.plan.TaskHooks = append(b.plan.TaskHooks, program.TaskHook{New: newHook, Components: slices.Clone(components)})
}

// checkHooks comes once the graph has all its components.
func (b *Builder) checkHooks() {
	for _, hook := range b.plan.TaskHooks {
		for _, id := range hook.Components {
			if b.plan.Graph.Component(id) == nil {
				b.problems = append(b.problems, fmt.Errorf("TaskHook names %q, but the topology has no such component", id))
			}
		}
	}
}

// A WorkerHook runs once in each worker, around all its tasks: to start a profiler or an exporter of traces, say. For a
// value that the tasks use, see [Share].
type WorkerHook interface {
	// Start is called before any task of the worker is opened or prepared. After an error or a panic it is tried again, and
	// the tasks wait. Once it has succeeded, the context lasts until Stop has returned.
	Start(ctx context.Context, worker Worker) error
	// Stop is called when the tasks and their hooks have ended, if Start succeeded, with a fresh context that has a deadline.
	// A worker that is killed, or whose tasks will not end, does not call it.
	Stop(ctx context.Context) error
}

// A Worker describes the process that a [WorkerHook] runs in.
type Worker struct {
	// Topology is the topology's name.
	Topology string
	// Tasks has the ids of the worker's tasks, by component.
	Tasks map[string][]int
}

// WorkerHook adds a hook to every worker. Hooks start in the order in which they were added, and stop in the reverse.
func (b *Builder) WorkerHook(hook WorkerHook) {
	if hook == nil {
		b.problems = append(b.problems, errors.New("WorkerHook needs a hook, not nil"))
		return
	}
	b.plan.WorkerHooks = append(b.plan.WorkerHooks, hook)
}
