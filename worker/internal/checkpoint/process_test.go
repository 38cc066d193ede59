package checkpoint

import (
	"encoding/json"
	"slices"
	"strconv"
	"time"
)

// A process is one life of a simulated worker. It does for the real machines what package runner does.
type process struct {
	*world
	name   Worker
	view   assignment
	isDead bool

	participant Participant
	// uplink comes from the coordinator.
	uplink *wire
	tasks  *share
	// source is the ordinary spout, which lives through rollbacks.
	source ordinarySpout

	coordinator *Coordinator
	downlinks   map[Worker]*wire
	wakeAt      time.Duration
	// views has the assignment of each run, which a real Prepare carries in its payload.
	views map[int64]assignment
}

func (p *process) later(d time.Duration, do func()) {
	p.after(d, func() {
		if !p.isDead {
			do()
		}
	})
}

func (p *process) die() {
	p.isDead = true
	delete(p.alive, p.name)
	p.processes = slices.DeleteFunc(p.processes, func(other *process) bool { return other == p })
	p.source.orphan(p.world)
	for _, l := range p.wires {
		if slices.Contains(l.ends[:], p) {
			p.after(p.delay(), l.cut) // what it has sent may still arrive
		}
	}
	p.supervise(p.name)
}

func (p *process) follow(next assignment) {
	if next.generation <= p.view.generation {
		return
	}
	earlier := p.view
	p.view = next
	if !slices.Contains(next.workers, p.name) {
		p.die()
		return
	}
	if p.uplink != nil && p.uplink.ends[0].name != next.workers[0] {
		p.dropUplink()
	}
	if p.name != next.workers[0] {
		return
	}
	if p.coordinator == nil {
		p.coordinator, p.downlinks, p.views = NewCoordinator(simulatedInterval), map[Worker]*wire{}, map[int64]assignment{}
	}
	p.coordinate(Assigned{Workers: next.workers})
	p.coordinate(Trial{IsOn: next.onTrial && p.mistake != trialIgnored})
	for _, name := range earlier.workers {
		if l := p.downlinks[name]; l != nil && !slices.Contains(next.workers, name) {
			l.cut()
		}
	}
	for _, name := range next.workers {
		if !slices.Contains(earlier.workers, name) {
			p.dial(name)
		}
	}
}

// dial keeps a control link to a worker for as long as that is assigned.
func (p *process) dial(name Worker) {
	if !slices.Contains(p.view.workers, name) {
		return
	}
	peer := p.alive[name]
	if peer == nil || peer.view.workers[0] != p.name {
		if peer != nil && !slices.Contains(p.assignment.workers, p.name) {
			p.seen[refusedZombie]++
		}
		p.later(p.upTo(100*time.Millisecond), func() { p.dial(name) })
		return
	}
	peer.dropUplink()
	var l *wire
	l = p.connect(p, peer, [2]func(){
		func() {
			delete(p.downlinks, name)
			p.coordinate(LinkDown{Worker: name})
			p.dial(name)
		},
		func() {
			if peer.uplink == l {
				peer.dropUplink()
			}
		},
	})
	p.downlinks[name], peer.uplink = l, l
	p.coordinate(LinkUp{Worker: name})
}

func (p *process) dropUplink() {
	if p.uplink != nil {
		p.uplink.cut()
		p.uplink = nil
		p.takePart(LinkDown{})
	}
}

func (p *process) coordinate(e Event) {
	for _, a := range p.coordinator.Step(p.now, e) {
		switch a := a.(type) {
		case Send:
			if a.Message.Kind == Prepare {
				p.views[a.Message.Run] = p.view
			}
			l := p.downlinks[a.To]
			l.send(1, func() { l.ends[1].receive(a.Message) })
		case Claim:
			p.after(p.serviceDelay(), p.claim)
		case Record:
			p.after(p.serviceDelay(), func() { p.commit(a) })
			if p.mishap(6) { // the moment at which a commit is in doubt is too short for chance
				p.after(p.delay(), p.strike)
			}
		}
	}
	if p.coordinator.Status().IsFinished && slices.Contains(p.record.state.counts[:], 0) {
		p.violate("%w: the topology finished before its last tuple was committed", errWrongState)
	}
	if at, ok := p.coordinator.Deadline(); ok && at != p.wakeAt {
		p.wakeAt = at
		p.later(at-p.now, func() { p.coordinate(Woken{}) })
	}
}

func (p *process) isAssigned() bool { return slices.Contains(p.assignment.workers, p.name) }

// claim is ZooKeeper's side of a claim, whose sender may have died meanwhile.
func (p *process) claim() {
	var reply Event = ClaimFailed{}
	if p.isAssigned() {
		p.record.run++
		if !p.mishap(10) {
			reply = Claimed{Run: p.record.run, Committed: p.record.committed, Payload: p.store(p.record.state)}
		}
	} else {
		p.seen[fencedClaim]++
	}
	p.later(p.delay(), func() { p.coordinate(reply) })
}

// commit is ZooKeeper's side of a commit.
func (p *process) commit(r Record) {
	var reply Event = RecordFailed{Checkpoint: r.Checkpoint}
	if p.isAssigned() && p.record.run == r.Checkpoint.Run || p.mistake == unfencedCommits {
		state := p.combine(r.Parts)
		p.checkCommit(r.Checkpoint, state)
		p.record.committed, p.record.state = r.Checkpoint, state
		if !p.mishap(8) {
			reply = Recorded{Checkpoint: r.Checkpoint}
		}
	} else {
		p.seen[fencedCommit]++
	}
	p.later(p.delay(), func() { p.coordinate(reply) })
}

func (w *world) store(s snapshot) json.RawMessage {
	w.files = append(w.files, s)
	return strconv.AppendInt(nil, int64(len(w.files)-1), 10)
}

func (w *world) load(payload json.RawMessage) snapshot {
	index, _ := strconv.Atoi(string(payload)) // store wrote it
	return w.files[index]
}

func (w *world) combine(parts []json.RawMessage) (whole snapshot) {
	for _, payload := range parts {
		whole.add(w.load(payload))
	}
	return whole
}

func (p *process) receive(m Message) {
	if m.Kind == Prepare && p.participant.open != (ID{}) {
		if m.Checkpoint == p.participant.open {
			p.seen[ackedAfterItsRun]++
			if m.Run > p.participant.run+1 {
				p.seen[ackedAfterMissedRuns]++
			}
		}
		switch p.mistake {
		case doubtMeansCommitted:
			p.participant.open = m.Checkpoint
		case doubtMeansAborted:
			p.participant.open = ID{}
		}
	}
	p.takePart(Received{Message: m})
}

func (p *process) takePart(e Event) {
	for _, a := range p.participant.Step(e) {
		switch a := a.(type) {
		case Send:
			if l := p.uplink; l != nil {
				l.send(0, func() { l.ends[0].coordinate(Received{From: p.name, Message: a.Message}) })
			}
		case Restore:
			p.tasks = newShare(p, a.Run, p.uplink.ends[0].views[a.Run], p.load(a.Payload))
		case Begin:
			p.tasks.begin()
		case Collect:
			p.tasks.barrier(a.Checkpoint)
		case Acknowledge:
			p.source.ack(p.world)
		case End:
			p.tasks.end()
		}
	}
}
