package engine

import (
	"context"

	"github.com/galestream/gale/internal/flow"
	"github.com/galestream/gale/internal/program"
	"github.com/galestream/gale/topology"
)

// This file has what the components that serve DRPC calls need of their tasks.

// maxChildErrorBytes leaves room for the rest of a failure's message.
const maxChildErrorBytes = 900

// failCall is the task's [flow.Wiring.CallFailed]. The caller of a tuple without return-info is left to its timeout.
func (t *task) failCall(failed *flow.Tuple, message string) {
	tuple, source := (*topology.Tuple)(failed), t.engine.setup.Plan.CallSource
	returnInfo, err := topology.Get[string](tuple, program.ReturnInfoField)
	if err != nil || source == nil {
		return
	}
	cause := &topology.ComponentError{Component: t.component.ID, Task: t.id, Message: message}
	source.FailCall(program.WithTask(t.engine.ctx, t.handle), returnInfo, cause)
}

// runContext is the task's [program.Surroundings.RunContext].
func (t *task) runContext() context.Context {
	if r := t.engine.run.Load(); r != nil {
		return r.ctx
	}
	return context.Background()
}

// reportForChild also keeps a child's error for the caller. The protocol's fail has no text, but libraries report the
// exception just before they send it.
func (s *shellParent) reportForChild(err error) {
	if s.component.ServesCalls {
		text := err.Error()
		s.childError.Store(new(": " + text[max(0, len(text)-maxChildErrorBytes):])) // a traceback ends with its cause
	}
	s.report(err)
}

// forgetChildError returns the error that was kept, as the end of a sentence, or "".
func (s *shellParent) forgetChildError() string {
	if s.childError.Load() == nil {
		return ""
	}
	return *s.childError.Swap(nil)
}

// SetWillResume says whether the topology is meant to go on, so that a spout's pause or stop is only for a change.
func (e *Engine) SetWillResume(will bool) { e.willResume.Store(will) }
