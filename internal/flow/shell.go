package flow

// This file holds what only child processes and transactional batches need.

// maxChildBacklog is what a spout's child may emit without credit before it is left to wait on its pipe.
const maxChildBacklog = 1 << 20

// EmitListed is [Collector.Emit], or with an id [Collector.EmitTracked], and adds the receiving tasks to tasks.
func (c *Collector) EmitListed(tasks []int, anchors []*Tuple, id *any, values []any) []int {
	c.emit(anchors, id, values, &tasks)
	return tasks
}

// Refuse ends an emit that is wrong for a reason of the caller's, as it would for one of its own.
func (c *Collector) Refuse(anchors []*Tuple, cause error) {
	c.outbox.mu.Lock()
	c.refuse(anchors, nil, cause)
}

// AwaitBacklog waits for credit if a spout has emitted much without it, as one that reads a whole file in a call does.
func (c *Collector) AwaitBacklog() {
	o := c.outbox
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.backlog.records.len() > maxChildBacklog {
		o.awaitCredit(c.life)
	}
}
