package flow

import (
	"errors"
	"slices"
	"sync"

	"github.com/galestream/gale/internal/budget"
	"github.com/galestream/gale/internal/flow/track"
	"github.com/galestream/gale/internal/graph"
)

// A Remote carries to the topology's other workers what does not travel as an [Event]. Its methods never block.
type Remote interface {
	// Reply carries a reply to a spout of another worker, and keeps none of its slices.
	Reply(*track.Reply)
	// Pressure says whether this worker's part of a cycle has a pressure: see [Gate].
	Pressure(p CyclePressure, isOn bool)
}

// A CyclePressure names one pressure on one cycle.
type CyclePressure struct {
	Cycle    int
	Pressure Pressure
}

// An Exchange joins one worker's tasks to one another, and to the links that lead to the other workers.
//
// Add every local task, and connect every remote one that those feed, before any of them emits. From then on its methods
// are safe for concurrent use.
type Exchange struct {
	Layout *Layout
	Budget *budget.Budget
	remote Remote

	// These are by task id. tasks has nil for those of other workers.
	isLocal      []bool
	tasks        []*Task
	destinations []destination

	localBolts int
	gates      map[int]*Gate
	candidates map[*subscription][]int
}

// A destination is this worker's way to one task.
type destination struct {
	mu   sync.Mutex
	sink Sink
	// lanes are those that lead here. A sender opens one when it first has something to send.
	lanes []*lane
}

// NewExchange makes that of the worker with the given executors.
func NewExchange(layout *Layout, executors []graph.Range, remote Remote) *Exchange {
	ids := layout.LastTask() + 1
	x := &Exchange{
		Layout: layout, Budget: budget.New(int64(layout.memory)), remote: remote,
		isLocal: make([]bool, ids), tasks: make([]*Task, ids), destinations: make([]destination, ids),
		gates: map[int]*Gate{}, candidates: map[*subscription][]int{},
	}
	for _, executor := range executors {
		for id := range executor.All() {
			x.isLocal[id] = true
			if !layout.ComponentOf(id).Spout {
				x.localBolts++
			}
		}
	}
	return x
}

// IsLocal reports whether a task runs in this worker.
func (x *Exchange) IsLocal(task int) bool {
	return task > 0 && task < len(x.isLocal) && x.isLocal[task]
}

// AddTask makes the data plane of one of the worker's tasks.
func (x *Exchange) AddTask(wiring Wiring) *Task {
	t := newTask(x, wiring)
	x.tasks[wiring.ID] = t
	if t.Input != nil {
		x.destinations[wiring.ID].sink = t.Input
	}
	return t
}

// gateOf returns the gate of the cycle that a local component is on, or nil if it is on none.
func (x *Exchange) gateOf(c *Component) *Gate {
	if c.Cycle != 0 && x.gates[c.Cycle] == nil {
		x.gates[c.Cycle] = &Gate{announce: func(p Pressure, isOn bool) { x.remote.Pressure(CyclePressure{c.Cycle, p}, isOn) }}
	}
	return x.gates[c.Cycle]
}

// candidatesOf returns, in order, the tasks to which this worker may send for a subscription. Its senders share the list.
func (x *Exchange) candidatesOf(s *subscription) []int {
	if x.candidates[s] == nil {
		tasks := slices.Collect(s.bolt.Tasks.All())
		if s.input.Grouping == graph.LocalOrShuffle && slices.ContainsFunc(tasks, x.IsLocal) {
			tasks = slices.DeleteFunc(tasks, func(task int) bool { return !x.IsLocal(task) })
		}
		x.candidates[s] = tasks
	}
	return x.candidates[s]
}

// attach gives a new lane its sink, and sees to it that [Exchange.Connect] finds the lane.
func (x *Exchange) attach(l *lane) {
	d := &x.destinations[l.to]
	d.mu.Lock()
	defer d.mu.Unlock()
	l.sink = d.sink
	d.lanes = append(d.lanes, l)
}

// Connect sends what is for a remote task to sink from now on, with fresh credit. No credit from the former sink may
// arrive afterwards. It reports whether tuples may have been lost with that sink.
func (x *Exchange) Connect(task int, sink Sink) (lost bool) {
	for _, l := range x.destinations[task].change(sink) {
		if l.output.reconnect(l, sink) {
			lost = true
		}
	}
	return lost
}

// change returns the lanes that still have the former sink.
func (d *destination) change(sink Sink) []*lane {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.sink = sink
	return d.lanes
}

// sendReply carries a local bolt's reply to its spout.
func (x *Exchange) sendReply(reply *track.Reply) {
	if x.IsLocal(reply.Spout) {
		_ = x.ReceiveReply(reply) // only a peer's corrupt record could name a spout that is none
	} else {
		x.remote.Reply(reply)
	}
}

// ErrMisaddressed says that a link has carried something for a task that this worker does not run.
var ErrMisaddressed = errors.New("it is not for a task of this worker")

// ReceiveEvent queues an event from another worker.
func (x *Exchange) ReceiveEvent(e Event) error {
	if !x.IsLocal(e.To) {
		return ErrMisaddressed
	}
	if err := x.Layout.check(e); err != nil {
		return err
	}
	x.tasks[e.To].Input.Send(e)
	return nil
}

// ReceiveCredit gives a local sender the credit that a task of another worker has returned.
func (x *Exchange) ReceiveCredit(credit Credit) error {
	if !x.IsLocal(credit.Sender) {
		return ErrMisaddressed
	}
	x.tasks[credit.Sender].Output.Grant(credit)
	return nil
}

// ReceiveReply gives a local spout a bolt's reply. It keeps none of the reply's slices.
func (x *Exchange) ReceiveReply(reply *track.Reply) error {
	if !x.IsLocal(reply.Spout) || !x.Layout.ComponentOf(reply.Spout).Spout {
		return ErrMisaddressed
	}
	x.tasks[reply.Spout].Tracker.Receive(reply)
	return nil
}

// CountPressure changes, by 1 or -1, the number of other workers that have a pressure.
func (x *Exchange) CountPressure(p CyclePressure, change int) {
	if gate := x.gates[p.Cycle]; gate != nil {
		gate.count(p.Pressure, 0, change)
	}
}
