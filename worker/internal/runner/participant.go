package runner

import (
	"context"
	"fmt"
	"net"
	"reflect"
	"sync/atomic"
	"time"

	"github.com/galestream/gale/worker/internal/checkpoint"
)

// reportInterval is how often a participant looks whether it has anything new to say for the topology's status.
const reportInterval = 200 * time.Millisecond

// A participant drives the machine of that name. Its loop is the one goroutine that calls the engine.
type participant struct {
	*Runner
	// inbox has work for the loop.
	inbox *mailbox[func()]
	// restoreError is why the latest attempt to restore failed, until one succeeds.
	restoreError atomic.Pointer[string]

	// The rest belongs to the loop.
	machine checkpoint.Participant
	// uplink is nil while no coordinator is connected, and run between runs.
	uplink   *uplink
	run      *run
	reported report
}

// An uplink is the control link from the coordinator.
type uplink struct {
	send   func(envelope)
	hangUp func()
}

func newParticipant(r *Runner) *participant {
	return &participant{Runner: r, inbox: newMailbox[func()]()}
}

// serve is the loop.
func (p *participant) serve() {
	ticks := time.NewTicker(reportInterval)
	defer ticks.Stop()
	for {
		select {
		case <-p.inbox.ready:
			for _, work := range p.inbox.takeAll() {
				work()
			}
		case <-ticks.C:
			p.sendReport()
		case <-p.ctx.Done():
			return
		case <-p.Failed():
			return
		}
	}
}

func (p *participant) listen(ctx context.Context, conn net.Conn) {
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	outbox := newMailbox[envelope]()
	deliver, disconnect := p.connect(outbox.put, hangUp)
	defer context.AfterFunc(p.ctx, hangUp)()
	disconnect(exchange(ctx, conn, outbox, deliver))
}

// connect makes a link the uplink, in place of any earlier one. It returns what to call with each envelope that the link
// brings, and at its end. Any goroutine may call all three, and none of them waits.
func (p *participant) connect(send func(envelope), hangUp func()) (deliver func(envelope), disconnect func(error)) {
	link := &uplink{send: send, hangUp: hangUp}
	p.inbox.put(func() { p.changeUplink(link) })
	deliver = func(e envelope) {
		p.inbox.put(func() {
			if p.uplink == link && e.Message != nil {
				p.step(checkpoint.Received{Message: *e.Message})
			}
		})
	}
	disconnect = func(cause error) {
		p.inbox.put(func() {
			if p.uplink == link && p.ctx.Err() == nil {
				p.setup.Log.Warn("lost the link to the coordinator", "error", cause)
				p.changeUplink(nil)
			}
		})
	}
	return deliver, disconnect
}

func (p *participant) changeUplink(next *uplink) {
	if p.uplink != nil {
		p.uplink.hangUp()
		p.step(checkpoint.LinkDown{})
	}
	p.uplink, p.reported = next, report{}
}

func (p *participant) step(e checkpoint.Event) {
	for _, action := range p.machine.Step(e) {
		if p.Err() == nil {
			p.apply(action)
		}
	}
}

func (p *participant) apply(action checkpoint.Action) {
	switch action := action.(type) {
	case checkpoint.Send:
		p.uplink.send(envelope{Message: &action.Message})
	case checkpoint.Restore:
		p.run = p.restore(action)
	case checkpoint.Begin:
		p.run.begin()
	case checkpoint.Collect:
		p.run.collect(action.Checkpoint)
	case checkpoint.Acknowledge:
		if p.run != nil {
			p.run.acknowledge(action)
		}
		p.setup.Engine.Committed(action.Checkpoint.Number)
	case checkpoint.End:
		if err := p.run.end(); err != nil {
			p.fail(fmt.Errorf("cannot roll back: %w", err))
			return
		}
		p.run = nil
	}
}

func (p *participant) sendReport() {
	var now report
	if p.run != nil {
		now = p.run.report()
	}
	if p.uplink == nil || reflect.DeepEqual(now, p.reported) {
		return
	}
	if now.Problem != "" && now.Problem != p.reported.Problem {
		p.setup.Log.Warn("checkpoints are held up", "error", now.Problem)
	}
	p.reported = now
	p.uplink.send(envelope{Report: &now})
}

// stop comes after the loop has returned. The run's state stays open while the tasks clean up, since they may read it.
func (p *participant) stop() error {
	err := p.setup.Engine.Stop()
	if p.run != nil {
		p.run.disconnect()
		p.run.release()
	}
	return err
}
