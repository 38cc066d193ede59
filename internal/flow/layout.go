package flow

import (
	"cmp"
	"slices"
	"time"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/graph"
)

// A Layout is a valid topology with its names resolved. It never changes, and a worker's tasks share it.
type Layout struct {
	Components []*Component
	Shape      graph.Shape
	byTask     []*Component
	started    time.Time

	tracking bool
	// timeout is 0 if trees never expire.
	timeout time.Duration
	// horizon is how much work, in time, may queue for one task.
	horizon time.Duration
	memory  int
	// tupleBytes is the most that a tuple's values may take.
	tupleBytes int
}

// A Component is a spout or a bolt in a [Layout].
type Component struct {
	ID    string
	Spout bool
	Tasks graph.Range
	// Config is the topology's, with the component's own on top.
	Config config.Config
	// Cycle is the component's number in [graph.Shape.Cycle], or 0.
	Cycle int
	// Timed says that its tasks send watermarks.
	Timed bool
	// Concurrency is the number of Execute calls that one task runs at once.
	Concurrency int
	// Streams are in order of id; a record names its stream by its place here.
	Streams []*Stream
	inputs  []*Stream
}

// A Stream is one output of a [Component].
type Stream struct {
	graph.Stream
	subscriptions []subscription
}

type subscription struct {
	bolt  *Component
	input graph.Input
}

// NewLayout resolves t, which [graph.Validate] has passed.
func NewLayout(t *graph.Topology, conf config.Config, concurrency map[string]int) *Layout {
	timeout := config.MessageTimeout.Get(conf)
	layout := &Layout{
		Shape:    t.Shape(),
		byTask:   []*Component{nil},
		started:  time.Now().Add(-1), // so that Now is never 0
		tracking: config.Ackers.Get(conf) > 0,
		memory:   int(config.WorkerMemoryMB.Get(conf) * (1 << 20)),
	}
	layout.tupleBytes = config.MaxTupleKB.Get(conf) << 10
	layout.horizon = min(time.Second, timeout/time.Duration(4*max(1, layout.Shape.Depth)))
	if config.EnableTimeouts.Get(conf) {
		layout.timeout = timeout
	}

	tasks, timed, byID := t.Tasks(conf), t.Timed(layout.Shape), map[string]*Component{}
	for _, c := range t.Components {
		component := &Component{
			ID: c.ID, Spout: c.Spout, Tasks: tasks[c.ID], Config: config.Merge(conf, c.Config),
			Cycle: layout.Shape.Cycle[c.ID], Timed: timed[c.ID], Concurrency: max(1, concurrency[c.ID]),
		}
		for _, stream := range c.Streams {
			component.Streams = append(component.Streams, &Stream{Stream: stream})
		}
		slices.SortFunc(component.Streams, func(a, b *Stream) int { return cmp.Compare(a.ID, b.ID) })
		layout.Components, byID[c.ID] = append(layout.Components, component), component
	}
	slices.SortFunc(layout.Components, func(a, b *Component) int { return a.Tasks.First - b.Tasks.First })
	for _, bolt := range layout.Components {
		layout.byTask = append(layout.byTask, slices.Repeat([]*Component{bolt}, bolt.Tasks.Len())...)
		for _, input := range t.Component(bolt.ID).Inputs {
			streams := byID[input.Source].Streams
			stream := streams[slices.IndexFunc(streams, func(s *Stream) bool { return s.ID == input.Stream })]
			stream.subscriptions = append(stream.subscriptions, subscription{bolt, input})
			bolt.inputs = append(bolt.inputs, stream)
		}
	}
	return layout
}

// ComponentOf returns the component that task belongs to, or nil if there is no such task.
func (l *Layout) ComponentOf(task int) *Component {
	if task < 1 || task >= len(l.byTask) {
		return nil
	}
	return l.byTask[task]
}

// Now reads the monotonic clock.
func (l *Layout) Now() time.Duration { return time.Since(l.started) }

// StreamIDs lists the streams that c emits or, with inputs, receives.
func (c *Component) StreamIDs(inputs bool) (ids []string) {
	streams := c.Streams
	if inputs {
		streams = c.inputs
	}
	for _, stream := range streams {
		ids = append(ids, stream.ID)
	}
	return slices.Compact(slices.Sorted(slices.Values(ids)))
}

// Feeds reports whether bolt subscribes to one of c's streams.
func (c *Component) Feeds(bolt *Component) bool {
	return slices.ContainsFunc(c.Streams, func(s *Stream) bool { return slices.Contains(bolt.inputs, s) })
}

// SharesCycle reports whether c and other feed one another, directly or not.
func (c *Component) SharesCycle(other *Component) bool { return c.Cycle != 0 && c.Cycle == other.Cycle }
