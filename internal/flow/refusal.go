package flow

import (
	"errors"
	"fmt"
	"slices"

	"github.com/galestream/gale/internal/config"
)

// A Refusal is an emit that sent nothing, because something was wrong with it.
type Refusal struct {
	Err error

	collector Collector
	anchors   []*Tuple
	// id is the spout's for the tuple, if isRoot.
	id     any
	isRoot bool
}

// Refuse ends an emit that is wrong for a reason of the caller's, as the collector would for one of its own.
func (c *Collector) Refuse(anchors []*Tuple, cause error) { c.refuse(anchors, nil, cause) }

// refuse copies what it is given, so that the arguments of an emit do not escape.
func (c *Collector) refuse(anchors []*Tuple, id *any, cause error) {
	r := Refusal{Err: fmt.Errorf("emit on stream %q sent nothing: %w", c.stream.id, cause), collector: *c}
	r.anchors = append(r.anchors, anchors...)
	if id != nil {
		r.id, r.isRoot = *id, true
	}
	c.task.wiring.Refused(r)
}

// FailTrees fails whatever would have waited for the tuple: its anchors, or the tree of which it was to be the root.
func (r Refusal) FailTrees() {
	t := r.collector.task
	t.mu.Lock()
	defer t.mu.Unlock()
	if r.collector.instance.ended {
		return
	}
	if r.isRoot {
		t.Tracker.failRoot(r.collector.stream.index, r.id, r.Err.Error())
	}
	for _, anchor := range r.anchors {
		if anchor != nil && anchor.delivery.owner == t {
			t.Input.fail(anchor, r.Err.Error())
		}
	}
}

// HasOwner reports whether the emit had anything that can fail in its place: a spout's id, or an anchor that is not acked.
func (r Refusal) HasOwner() bool {
	t := r.collector.task
	t.mu.Lock()
	defer t.mu.Unlock()
	return r.isRoot || slices.ContainsFunc(r.anchors, func(anchor *Tuple) bool {
		return anchor != nil && anchor.delivery.owner == t && anchor.orCopy().state != acked
	})
}

// misuse says why the collector's stream cannot take a tuple of that many values.
func (c *Collector) misuse(values int) error {
	switch declared := c.stream.declared; {
	case declared == nil:
		return errors.New("the component does not declare that stream; add it to its Outputs, or for a Func to Emits")
	case values != len(declared.Fields):
		return fmt.Errorf("it has %d values, but the stream's fields are %q", values, declared.Fields)
	case c.isDirect:
		return errors.New("it names a task, but the stream is not direct")
	default:
		return errors.New("the stream is direct; name a task with To")
	}
}

func (l *Layout) tooLarge(size int) error {
	return fmt.Errorf("its values take %d bytes, and a tuple holds %d (%s)", size, l.tupleBytes, config.MaxTupleKB.Name)
}

// checkReceivers makes the checks that few emits need: that the tasks which the user named exist, and that there is
// memory for a tuple which has to queue at its sender or inside a cycle.
func (c *Collector) checkReceivers(extra *routing) error {
	o := &c.task.Output
	receiverSubscribes := false
	for i, r := range c.stream.routes {
		tasks := r.bolt.Tasks
		receiverSubscribes = receiverSubscribes || tasks.Contains(c.receiver)
		if r.rule == toChosen {
			if bad := slices.IndexFunc(extra.chosen[i], func(task int) bool { return !tasks.Contains(task) }); bad >= 0 {
				return fmt.Errorf("the custom grouping of %q chose task %d, but that bolt has tasks %d to %d",
					r.bolt.ID, extra.chosen[i][bad], tasks.First, tasks.Last)
			}
		}
		if c.task.component.SharesCycle(r.bolt) && isFull(o.credit.inCycle) {
			return fmt.Errorf("%d bytes from this task are queued inside its cycle, which is all its share of %s; "+
				"make the cycle emit less, or raise that setting", o.credit.inCycle.Used(), config.WorkerMemoryMB.Name)
		}
	}
	if c.isDirect && !receiverSubscribes {
		return fmt.Errorf("task %d does not subscribe to the stream; Task.TasksOf gives a bolt's tasks", c.receiver)
	}
	if isFull(o.backlog.account) {
		return fmt.Errorf("%d tuples already await credit, and fill this task's share of %s; emit fewer in one call",
			o.backlog.targets.len(), config.WorkerMemoryMB.Name)
	}
	return nil
}
