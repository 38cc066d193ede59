package worker

import (
	"context"

	"github.com/galestream/gale/internal/calls"
	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/program"
)

// expectCalls makes calls of the plan's functions wait for their spouts, which start in the background.
func (l *Local) expectCalls(plan *program.Plan) {
	if plan.LocalCalls == nil {
		plan.LocalCalls = new(calls.Local)
	}
	l.calls = plan.LocalCalls
	for _, c := range plan.Graph.Components {
		if function := config.DRPCFunction.Get(c.Config); function != "" {
			l.calls.Expect(function)
			l.functions = append(l.functions, function)
		}
	}
}

// stopExpectingCalls releases the callers that wait for a spout which has not started.
func (l *Local) stopExpectingCalls() {
	for _, function := range l.functions {
		l.calls.Settle(function)
	}
}

// Call calls a DRPC function that is served in this process.
func (l *Local) Call(ctx context.Context, function, args string) (string, error) {
	return l.calls.Call(ctx, function, args)
}
