package flow

import "unsafe"

// A Verdict is what a bolt has made of a tuple.
type Verdict struct {
	IsFailure, IsPermanent bool
	// Message goes with a failure.
	Message string
}

// settleObserved is an ack or a fail in a task with [Wiring.Settled], which hears only of the one that counts.
func (c *Collector) settleObserved(t *Tuple, verdict Verdict) {
	if c.settleIfFirst(t, verdict) {
		c.task.wiring.Settled(t, verdict)
	}
}

func (c *Collector) settleIfFirst(t *Tuple, verdict Verdict) (wasFirst bool) {
	c.task.mu.Lock()
	defer c.task.mu.Unlock()
	t = t.orCopy()
	if c.instance.ended || t.state != unsettled {
		return false
	}
	if verdict.IsFailure {
		c.task.Input.failAs(t, verdict.Message, verdict.IsPermanent)
	} else {
		c.task.Input.ack(unsafe.Slice(t, 1))
	}
	return true
}
