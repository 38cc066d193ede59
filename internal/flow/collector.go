package flow

// A Collector is an instance's handle on its [Task]. It is safe for concurrent use, and does nothing once the instance
// has ended. The public collectors are this type under other names.
type Collector struct {
	task     *Task
	instance *instance
	stream   *outStream
	// receiver is the task that a direct emit is for, if isDirect.
	receiver int
	isDirect bool
	// isForPoison marks the engine's own collector for [Collector.EmitPoison].
	isForPoison bool
	// needsNoAck is set only within [Collector.EmitResult].
	needsNoAck bool
	// input is the anchor of a basic bolt's emits.
	input [1]*Tuple
}

// OnStream returns a collector for another of the component's streams.
func (c *Collector) OnStream(id string) Collector {
	other := *c
	other.stream = c.task.Output.stream(id)
	return other
}

// ToTask returns a collector that emits directly to task.
func (c *Collector) ToTask(task int) Collector {
	other := *c
	other.receiver, other.isDirect = task, true
	return other
}

// SetInput sets what [Collector.EmitFromInput] anchors to.
func (c *Collector) SetInput(t *Tuple) { c.input[0] = t }

// EmitFromInput emits a tuple that is anchored to the collector's input.
func (c *Collector) EmitFromInput(values []any) { c.emit(c.input[:], nil, values, nil) }

// Emit emits a tuple in the trees of anchors, if any. Unless the task is a spout, it may wait for credit.
func (c *Collector) Emit(anchors []*Tuple, values []any) { c.emit(anchors, nil, values, nil) }

// TryEmit is [Collector.Emit] for a spout, which never waits. It returns why the emit was refused, and tells nobody else.
func (c *Collector) TryEmit(values []any) error {
	var extra *routing
	if c.stream.isInspected {
		extra = &routing{chosen: c.inspect(values)}
	}
	_, err := c.write(nil, nil, values, extra)
	return err
}

// EmitTracked emits the root of a tree, whose outcome will carry id.
func (c *Collector) EmitTracked(id any, values []any) { c.emit(nil, &id, values, nil) }

// EmitListed is [Collector.Emit], or with an id [Collector.EmitTracked], and appends the receiving tasks to tasks.
func (c *Collector) EmitListed(tasks []int, anchors []*Tuple, id *any, values []any) []int {
	extra := routing{receivers: tasks, isListed: true}
	c.emit(anchors, id, values, &extra)
	return extra.receivers
}

// AwaitBacklog waits for credit if a spout has emitted much without it, as a child process that reads a whole file in
// one call does.
func (c *Collector) AwaitBacklog() {
	if c.task.Output.backlog.account.Used() > smallBacklogBytes {
		c.awaitCredit()
	}
}

// awaitCredit returns once the backlog is empty, the instance has ended, or the worker is stopping. It holds no lock
// while it waits, so that other goroutines can ack.
func (c *Collector) awaitCredit() {
	o := &c.task.Output
	for {
		seen := o.credit.changes.Load()
		if !c.isStillBehind() {
			return
		}
		if before := c.task.wiring.BeforeWaiting; before != nil {
			before()
		}
		start := o.layout.Now()
		o.Blocked.Start(start)
		stopping := o.credit.awaitChange(seen)
		end := o.layout.Now()
		o.Blocked.Stop(end)
		o.waited.Add(int64(end - start))
		if stopping {
			return
		}
	}
}

// isStillBehind sends what credit allows, and reports whether c's instance must wait for more.
func (c *Collector) isStillBehind() bool {
	t := c.task
	t.mu.Lock()
	defer t.mu.Unlock()
	t.Output.drainBacklog()
	if c.instance.ended || t.Output.backlog.empty() {
		return false
	}
	t.flush() // credit comes back only for batches that have left
	return !t.Output.backlog.empty()
}
