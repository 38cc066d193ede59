package flow

import "time"

// Shed fails a batch unexecuted, and returns true, if it has queued for longer than its trees could wait. A task that
// slows down is left with a queue sized for its former speed, behind which every replay would time out as well.
// A lone tuple is spared: it is no such queue, and its tree's timeout may have been reset.
func (in *Inbox) Shed(batch Batch, o *Outbox, now time.Duration) bool {
	if timeout := in.layout.timeout; timeout == 0 || now-batch.arrived <= timeout || batch.Tuples == 1 {
		return false
	}
	for r := record(batch.Data); len(r) > 0; r = r[r.size():] {
		if r.trees() == 0 {
			return false
		}
	}
	d := o.Receive(batch, now, true)
	o.mu.Lock()
	for i := range d.Tuples {
		o.fail(&d.Tuples[i], "it queued for longer than the message timeout")
	}
	o.mu.Unlock()
	in.mu.Lock()
	in.release(batch, Amount{batch.Tuples, len(batch.Data)})
	return true
}
