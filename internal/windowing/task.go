package windowing

import (
	"context"
	"time"

	"github.com/galestream/gale/internal/keyed"
	"github.com/galestream/gale/internal/program"
)

// TaskOf returns the state of the task whose Prepare was given ctx.
func TaskOf(ctx context.Context) *keyed.Task {
	return program.TaskFrom(ctx).Surroundings().State().(*keyed.Task)
}

// HoldBack returns the watermark to send on for one that was heard, if results have their window's end as their time, or
// a millisecond less. It allows for the corrections that may still come. See program.WatermarkHolder.
func (s Shape) HoldBack(heard time.Time) time.Time {
	return heard.Add(-time.Duration(s.Lateness) * time.Millisecond)
}
