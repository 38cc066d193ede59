package flow

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/galestream/gale/internal/config"
)

// misuse says why the collector's stream cannot take a tuple of that many values.
func (c *Collector) misuse(values int) error {
	switch stream := c.output.stream; {
	case stream == nil:
		return errors.New("the component does not declare that stream; add it to its Outputs, or for a Func to Emits")
	case values != len(stream.Fields):
		return fmt.Errorf("it has %d values, but the stream's fields are %q", values, stream.Fields)
	case c.direct:
		return errors.New("it names a task, but the stream is not direct")
	default:
		return errors.New("the stream is direct; name a task with To")
	}
}

func (l *Layout) tooLarge(size int) error {
	return fmt.Errorf("its values take %d bytes, and a tuple holds %d (%s)", size, l.tupleBytes, config.MaxTupleKB.Name)
}

// admit makes the checks that few emits need, before any copy is sent.
func (o *Outbox) admit(c *Collector, chosen [][]int) error {
	subscribes := false
	for i, r := range c.output.routes {
		subscribes = subscribes || r.bolt.Tasks.Contains(c.task)
		if r.rule == toChosen {
			if bad := slices.IndexFunc(chosen[i], func(task int) bool { return !r.bolt.Tasks.Contains(task) }); bad >= 0 {
				return fmt.Errorf("the custom grouping of %q chose task %d, but that bolt has tasks %d to %d",
					r.bolt.ID, chosen[i][bad], r.bolt.Tasks.First, r.bolt.Tasks.Last)
			}
		}
		if o.component.SharesCycle(r.bolt) {
			if err := o.admitToCycle(); err != nil {
				return err
			}
		}
	}
	if c.direct && !subscribes {
		return fmt.Errorf("task %d does not subscribe to the stream; Task.TasksOf gives a bolt's tasks", c.task)
	}
	return o.backlog.admit(o.layout.memory)
}

// refuse ends a bad emit, and unlocks the outbox. It fails whatever would have waited for the tuple.
func (c *Collector) refuse(anchors []*Tuple, id *any, cause error) {
	o, err := c.outbox, fmt.Errorf("emit on stream %q sent nothing: %w", c.output.id, cause)
	o.forgetJoining()
	if id != nil {
		o.trees.refuse(c.output, *id, err.Error())
	}
	for _, anchor := range anchors {
		if anchor != nil && anchor.delivery.owner == o {
			o.fail(anchor, err.Error())
		}
	}
	o.mu.Unlock()
	o.Report(err)
}

// refusalDelay keeps a spout that replays a bad emit from Fail from doing nothing else.
const refusalDelay = 10 * time.Millisecond

// refuse fails the tree of a bad emit, as a bolt would.
func (t *trees) refuse(out *output, id any, message string) {
	o := t.outbox
	if t.full() {
		t.finish(out, id, &Failure{Refused, o.Task, message})
		return
	}
	tree := t.plant(out, id)
	tree.unsent = 1 // so that it cannot time out
	verdicts := &Verdicts{Rejections: []Rejection{{tree.root, o.Task, message}}}
	time.AfterFunc(refusalDelay, func() { o.Hear(verdicts) })
}
