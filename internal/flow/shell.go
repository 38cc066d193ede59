package flow

import "math/bits"

// This file holds what only child processes and transactional batches need.

// maxChildBacklog is what a spout's child may emit without credit before it is left to wait on its pipe.
const maxChildBacklog = 1 << 20

// EmitListed is [Collector.Emit], or with an id [Collector.EmitTracked], and adds the receiving tasks to tasks.
// To know them, a shuffle has to choose at once even if no task has credit.
func (c *Collector) EmitListed(tasks []int, anchors []*Tuple, id *any, values []any) []int {
	c.emit(anchors, id, values, &tasks)
	return tasks
}

// routeListed is [Outbox.route], and adds the receiving tasks to listed.
func (o *Outbox) routeListed(c *Collector, l *lineage, chosen [][]int, listed *[]int) {
	for i, r := range c.output.routes {
		for _, e := range o.receivers(c, i, chosen) {
			o.put(r, e, l)
			*listed = append(*listed, e.to)
		}
	}
}

// receivers returns the edges that [Outbox.route] would use for route i.
func (o *Outbox) receivers(c *Collector, i int, chosen [][]int) (edges []*edge) {
	switch r := c.output.routes[i]; r.rule {
	case deal:
		e := o.available(target{route: r})
		if e == nil {
			e = r.edges[r.next]
			r.advance()
		}
		edges = append(edges, e)
	case byKey:
		place, _ := bits.Mul64(r.hash(o.values), uint64(len(r.edges)))
		edges = r.edges[place:][:1]
	case byTwoKeys:
		edges = append(edges, r.lessUsed(r.hash(o.values)))
	case toAll:
		edges = r.edges
	case toFirst:
		edges = r.edges[:1]
	case toNamed:
		if r.bolt.Tasks.Contains(c.task) {
			edges = r.edges[c.task-r.bolt.Tasks.First:][:1]
		}
	case toChosen:
		for _, task := range chosen[i] {
			edges = append(edges, r.edges[task-r.bolt.Tasks.First])
		}
	}
	return edges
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
