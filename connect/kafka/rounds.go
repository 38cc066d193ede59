package kafka

import (
	"context"
	"time"

	"github.com/galestream/gale/topology"
)

// roundInterval is how often a task surveys its topics, commits, and writes dead letters.
const roundInterval = 500 * time.Millisecond

// everyRound calls step at once and then every [roundInterval], until ctx ends.
func everyRound(ctx context.Context, task *topology.Task, step func(context.Context) error) {
	ticker := time.NewTicker(roundInterval)
	defer ticker.Stop()
	for ctx.Err() == nil {
		runStep(ctx, task, step)
		select {
		case <-ctx.Done():
		case <-ticker.C:
		}
	}
}

// runStep gives step [requestTimeout], and reports its error unless the task is stopping.
func runStep(ctx context.Context, task *topology.Task, step func(context.Context) error) {
	limited, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	err := step(limited)
	if err != nil && ctx.Err() == nil {
		task.ReportError(err)
	}
}

// signal wakes whoever waits on a channel with room for one, and never waits itself.
func signal(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}
