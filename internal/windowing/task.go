package windowing

import (
	"context"
	"time"

	"github.com/galestream/gale/internal/keyed"
	"github.com/galestream/gale/internal/program"
)

// BoltPrefix starts the names of the states that package window's bolts keep.
const BoltPrefix = "window-"

// TaskOf returns the state of the task whose Prepare was given ctx.
func TaskOf(ctx context.Context) *keyed.Task {
	return program.TaskFrom(ctx).Surroundings().State().(*keyed.Task)
}

// HoldBack returns the watermark to send on for one that was heard, if results have their window's end as their time, or
// a millisecond less. It allows for the corrections that may still come. See program.WatermarkHolder.
func (s Shape) HoldBack(heard time.Time) time.Time {
	return heard.Add(-time.Duration(s.Lateness) * time.Millisecond)
}

// EarliestStart returns the start of the earliest window by event time that may still fire, once the windows up to a
// watermark have. It is not for sessions, which may be of any length.
func (g *Grid) EarliestStart(watermark time.Time) time.Time {
	return time.UnixMilli(g.window(g.FirstEnd(watermark.UnixMilli()), OnTime).Start)
}
