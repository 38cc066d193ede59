package flow

import (
	"cmp"
	"slices"
	"time"

	"github.com/galestream/gale/internal/budget"
	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/graph"
)

// A Layout is a valid topology with its names resolved. It never changes, and a worker's tasks share it.
type Layout struct {
	// Components are in order of their tasks.
	Components []*Component
	Paths      graph.Paths
	// Horizon is how much work, in time, may queue for one task.
	Horizon time.Duration
	// Checkpointed says that the topology has no trees, and recovers by rolling back.
	Checkpointed bool

	byID    map[string]*Component
	byTask  []*Component
	started time.Time

	tracking bool
	// timeout is 0 if trees never expire.
	timeout time.Duration
	// memory is what a worker is meant to stay within, and tupleBytes the most that a tuple's values may take.
	memory, tupleBytes int
}

// A Component is a spout or a bolt in a [Layout].
type Component struct {
	ID    string
	Spout bool
	Tasks graph.Range
	// Declared is the component as it was submitted.
	Declared *graph.Component
	// Config is the topology's, with the component's own on top.
	Config config.Config
	// Cycle is the component's number in [graph.Paths.Cycle], or 0.
	Cycle int
	// Timed says that its tasks send watermarks.
	Timed bool
	// FeedsState says that a bolt with state is downstream, and Senders is how many tasks feed each of this one's.
	FeedsState bool
	Senders    int
	// Remembers says that it has state, or buffers results until a barrier. No tuple in hand can then stand in for one
	// that it emits, so all of those need an ack.
	Remembers bool
	// ServesCalls says that it is a DRPC spout, or comes after one. In a checkpointed topology such a component has no part
	// in checkpoints: it ignores barriers, and neither its failures nor its crashes cost a rollback.
	ServesCalls bool
	// Concurrency is the number of Execute calls that one task runs at once.
	Concurrency int
	// Streams are in order of id; a record names its stream by its place here.
	Streams []*Stream
	// Subscribers are the bolts that read any of those, each once.
	Subscribers []*Component

	inputs []*Stream
	// timedSources send a bolt watermarks, and watermarkPlaces has the place of each among them.
	timedSources    []timedSource
	watermarkPlaces map[*Component]int
}

// A Stream is one output of a [Component].
type Stream struct {
	graph.Stream
	subscriptions []*subscription
	feedsState    bool
}

// A subscription is one bolt's grouping on a [Stream].
type subscription struct {
	bolt  *Component
	input graph.Input
	// keys are the places of the values that a keyed grouping hashes.
	keys []int
	// isByFields spares each tuple a comparison of the grouping's name.
	isByFields bool
}

// NewLayout resolves t, which [graph.Validate] has passed. Concurrency is by component.
func NewLayout(t *graph.Topology, conf config.Config, concurrency map[string]int) *Layout {
	l := &Layout{
		Paths:        t.Paths(),
		byID:         map[string]*Component{},
		byTask:       []*Component{nil},  // tasks count from 1
		started:      time.Now().Add(-1), // so that Now is never 0
		Checkpointed: t.Checkpointed(),
		tracking:     config.Ackers.Get(conf) > 0 && !t.Checkpointed(),
		memory:       int(budget.WorkerBytes(conf)),
		tupleBytes:   config.MaxTupleKB.Get(conf) << 10,
	}
	timeout := config.MessageTimeout.Get(conf)
	if config.EnableTimeouts.Get(conf) {
		l.timeout = timeout
	}
	// Full queues all along the longest path then take a quarter of the timeout.
	l.Horizon = min(time.Second, timeout/time.Duration(4*max(1, l.Paths.Depth)))

	tasks, timed := t.Tasks(conf), t.Timed(l.Paths)
	for i := range t.Components {
		declared := &t.Components[i]
		id := declared.ID
		l.byID[id] = &Component{
			ID: id, Spout: declared.Spout, Tasks: tasks[id], Declared: declared, Config: config.Merge(conf, declared.Config),
			Cycle: l.Paths.Cycle[id], Timed: timed[id], Concurrency: max(1, concurrency[id]), Streams: streamsOf(declared),
			Remembers: declared.HasState() || config.Buffers.Get(declared.Config),
		}
		l.Components = append(l.Components, l.byID[id])
	}
	slices.SortFunc(l.Components, func(a, b *Component) int { return a.Tasks.First - b.Tasks.First })
	for _, c := range l.Components {
		l.byTask = append(l.byTask, slices.Repeat([]*Component{c}, c.Tasks.Len())...)
		for _, input := range c.Declared.Inputs {
			c.subscribe(l.byID[input.Source], input)
		}
	}
	l.markWaysToState()
	for id := range t.ServingCalls(l.Paths) {
		l.byID[id].ServesCalls = true
	}
	l.findFollowers()
	return l
}

// markWaysToState finds the streams on which a tuple can lead to a change of state.
func (l *Layout) markWaysToState() {
	var stateful []string
	for _, c := range l.Components {
		// Only poison goes to dead letters. If they counted, a bolt that merely has them would have its tuples' retries
		// turned into rollbacks.
		if c.Declared.HasState() && !c.Declared.TakesDeadLetters() {
			stateful = append(stateful, c.ID)
		}
	}
	upstream := l.Paths.Upstream(stateful...)
	for _, c := range l.Components {
		c.FeedsState = upstream[c.ID]
		if c.FeedsState || c.Declared.HasState() {
			for _, stream := range c.inputs {
				stream.feedsState = true
			}
		}
	}
}

func streamsOf(declared *graph.Component) (streams []*Stream) {
	for _, stream := range declared.Streams {
		streams = append(streams, &Stream{Stream: stream})
	}
	slices.SortFunc(streams, func(a, b *Stream) int { return cmp.Compare(a.ID, b.ID) })
	return streams
}

// subscribe adds one of c's inputs. All the inputs of one bolt must be added before those of the next.
func (c *Component) subscribe(source *Component, input graph.Input) {
	stream := source.Streams[slices.IndexFunc(source.Streams, func(s *Stream) bool { return s.ID == input.Stream })]
	s := &subscription{bolt: c, input: input, isByFields: input.Grouping == graph.Fields}
	for _, field := range input.Fields {
		s.keys = append(s.keys, slices.Index(stream.Fields, field))
	}
	stream.subscriptions = append(stream.subscriptions, s)
	c.inputs = append(c.inputs, stream)

	if last := len(source.Subscribers) - 1; last >= 0 && source.Subscribers[last] == c {
		return
	}
	source.Subscribers = append(source.Subscribers, c)
	c.Senders += source.Tasks.Len()
	// No watermark goes round a cycle, where it would wait for itself.
	if source.Timed && !source.SharesCycle(c) {
		if c.watermarkPlaces == nil {
			c.watermarkPlaces = map[*Component]int{}
		}
		c.watermarkPlaces[source] = len(c.timedSources)
		c.timedSources = append(c.timedSources, timedSource{component: source})
	}
}

// Component returns the component called id, or nil.
func (l *Layout) Component(id string) *Component { return l.byID[id] }

// ComponentOf returns the component that task belongs to, or nil if there is no such task.
func (l *Layout) ComponentOf(task int) *Component {
	if task < 1 || task >= len(l.byTask) {
		return nil
	}
	return l.byTask[task]
}

// LastTask returns the highest task id.
func (l *Layout) LastTask() int { return len(l.byTask) - 1 }

// Now reads the worker's monotonic clock, which every time in this package is on.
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

// SharesCycle reports whether c and other feed one another, directly or not.
func (c *Component) SharesCycle(other *Component) bool { return c.Cycle != 0 && c.Cycle == other.Cycle }
