package checkpoint

import "encoding/json"

// A stage is how far a run has come.
type stage int

const (
	stopped stage = iota
	claiming
	restoring
	running
)

// A Participant is one worker's side of the protocol. The zero value is that of a worker that has just started.
type Participant struct {
	// run is the latest that was announced.
	run   int64
	stage stage
	// open is the checkpoint whose barrier the spouts have had, and whose fate is not known. It outlives its run, until
	// a later one is announced.
	open ID
}

// Step takes an event, and returns what to do about it.
func (p *Participant) Step(e Event) []Action {
	switch e := e.(type) {
	case Received:
		return p.receive(e.Message)
	case Happened:
		return p.report(e.Message)
	case LinkDown:
		return p.end()
	}
	return nil
}

func (p *Participant) receive(m Message) []Action {
	if m.Kind == Prepare && m.Run > p.run {
		return p.prepare(m)
	}
	if m.Run != p.run || p.stage == stopped {
		return nil
	}
	switch m.Kind {
	case Start:
		p.stage = running
		return []Action{Begin{}}
	case Barrier:
		p.open = m.Checkpoint
		return []Action{Collect{Checkpoint: m.Checkpoint}}
	case Commit:
		return p.settle(m.Checkpoint, m.Payload)
	case Stop:
		return p.end()
	}
	return nil
}

// prepare leaves the old run for a new one. Nothing commits without this worker's part, so however many runs it has
// missed, the record still names its open checkpoint if that was committed.
func (p *Participant) prepare(m Message) []Action {
	actions := p.end()
	actions = append(actions, p.settle(m.Checkpoint, nil)...)
	p.run, p.stage = m.Run, restoring
	return append(actions, Restore{Run: m.Run, From: m.Checkpoint, Payload: m.Payload})
}

// settle closes the open checkpoint, given the last that was committed.
func (p *Participant) settle(committed ID, payload json.RawMessage) []Action {
	open := p.open
	p.open = ID{}
	if open == (ID{}) || open != committed {
		return nil
	}
	return []Action{Acknowledge{Checkpoint: open, Payload: payload}}
}

// report passes on what has happened in the current run.
func (p *Participant) report(m Message) []Action {
	if m.Run != p.run || p.stage == stopped {
		return nil
	}
	actions := []Action{Send{Message: m}}
	if m.Kind == Lost || m.Kind == Cut {
		actions = append(actions, p.end()...)
	}
	return actions
}

func (p *Participant) end() []Action {
	if p.stage == stopped {
		return nil
	}
	p.stage = stopped
	return []Action{End{}}
}
