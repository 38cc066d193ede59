package flow

import (
	"fmt"

	"github.com/galestream/gale/internal/config"
)

// A backlog holds, in order, the tuples that were emitted without credit. A bolt's emit waits until it is empty, and
// a spout is not asked for more, so it rarely holds more than one call's worth.
type backlog struct {
	targets fifo[target]
	records fifo[byte]
}

func (b *backlog) empty() bool { return b.targets.len() == 0 }

func (b *backlog) admit(workerMemory int) error {
	if b.records.len() > workerMemory/2 {
		return fmt.Errorf("%d tuples already await credit, and fill half of %s; emit fewer in one call",
			b.targets.len(), config.WorkerMemoryMB.Name)
	}
	return nil
}

func (o *Outbox) drainBacklog() {
	b := &o.backlog
	for !b.empty() {
		e := o.available(b.targets.peek()[0])
		if e == nil {
			return
		}
		r := record(b.records.peek())
		e.batch = append(e.batch, r[:r.size()]...)
		b.targets.drop(1)
		b.records.drop(r.size())
		o.added(e)
		o.leftBacklog()
		if b.empty() && o.trees != nil {
			signal(o.wake)
		}
	}
}

// awaitCredit returns once the backlog is empty. It lets go of mu meanwhile, so that other goroutines can ack.
func (o *Outbox) awaitCredit(life uint32) {
	for life == o.life {
		seen := o.credit.changes.Load()
		if o.drainBacklog(); o.backlog.empty() {
			return
		}
		o.flush()
		if o.backlog.empty() {
			return
		}
		o.mu.Unlock()
		o.Blocked.Start(o.layout.Now())
		stopping := o.credit.await(seen)
		o.Blocked.Stop(o.layout.Now())
		o.mu.Lock()
		if stopping {
			return
		}
	}
}
