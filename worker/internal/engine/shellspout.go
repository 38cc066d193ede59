package engine

import (
	"context"
	"fmt"
	"strings"

	"github.com/galestream/gale/internal/flow"
	"github.com/galestream/gale/worker/internal/multilang"
)

// maxRoundOutcomes is the most acks and fails that a spout's child gets at once.
const maxRoundOutcomes = 1024

// A shellSpout is the adapter of a spout that is a child process. It writes a round of commands, and reads until each has
// had its sync. A round has at most one next, at its end: a next may block for as long as the child's source is dry, and
// nothing that the child has to hear may wait behind more than one.
type shellSpout struct {
	shellParent
	isActive bool
	// isLost says that the child can be told no more.
	isLost bool

	// commands are those of the round, and encoded their messages.
	commands []string
	encoded  []byte
	// These say whether any emit has declined its task ids, and whether any has asked for them.
	hasDeclined, hasAsked bool
}

func (s *shellSpout) open(ctx context.Context) error {
	if err := s.startChild(ctx); err != nil {
		return err
	}
	// At a stop, the child has this long to return from a next, and to hear its last outcomes.
	context.AfterFunc(ctx, func() { s.child.Hurry(s.engine.setup.Grace * 6 / 10) })
	s.endLoopWithChild(ctx, nil)
	return nil
}

func (s *shellSpout) process(_ context.Context, st *step) error {
	if s.isLost {
		return nil
	}
	err := s.converse(&st.turn)
	if err == nil {
		return nil
	}
	s.isLost = true
	if s.engine.stopping.Load() {
		s.log.Warn("the child did not hear all of its shutdown", "error", err)
		return nil
	}
	return s.lose(err)
}

// takesRounds reports whether the child may get several commands at once. One whose emits ask for their task ids may
// not: it could take the next command for the answer, or like storm.js start on all at once.
func (s *shellSpout) takesRounds() bool { return s.hasDeclined && !s.hasAsked }

func (s *shellSpout) converse(t *turn) error {
	for _, outcome := range t.outcomes {
		command := multilang.Ack
		if outcome.Failure != nil {
			command = multilang.Fail
		}
		id, _ := outcome.ID.(string)
		s.add(command, id)
		if s.takesRounds() && len(s.commands) < maxRoundOutcomes {
			continue
		}
		if err := s.finishRound(); err != nil {
			return err
		}
	}
	if t.active != s.isActive {
		s.isActive = t.active
		if s.isActive {
			s.add("activate", "")
		} else {
			s.add("deactivate", "")
		}
	}
	// Asking in the round of the news saves a round trip, if there is room even though each outcome leads to an emit.
	if t.calls > 0 && (!t.hasNews || s.takesRounds() && t.room > len(t.outcomes)) {
		s.add("next", "")
		t.called++
	}
	err := s.finishRound()
	if err == nil && t.called > 0 {
		s.noteWork()
	}
	return err
}

func (s *shellSpout) add(command, id string) {
	s.commands = append(s.commands, command)
	s.encoded = multilang.AppendCommand(s.encoded, command, id)
}

func (s *shellSpout) finishRound() error {
	if len(s.commands) == 0 {
		return nil
	}
	s.child.Send(s.encoded)
	for _, command := range s.commands {
		if err := s.obeyUntilSync(); err != nil {
			return fmt.Errorf("%w before it answered %q with a sync", err, command)
		}
	}
	s.commands, s.encoded = s.commands[:0], s.encoded[:0]
	return nil
}

func (s *shellSpout) obeyUntilSync() error {
	for {
		if err := s.child.Receive(&s.message); err != nil {
			return err
		}
		switch s.message.Command {
		case multilang.Sync:
			return nil
		case multilang.Metrics:
			s.updateMetric()
		case multilang.Emit:
			if err := s.emitRoot(); err != nil {
				return err
			}
		default:
			return fmt.Errorf("sent the command %.80q, which a spout may not,", s.message.Command)
		}
	}
}

func (s *shellSpout) emitRoot() error {
	var id any
	if s.message.ID != "" {
		id = strings.Clone(s.message.ID)
	}
	s.hasDeclined = s.hasDeclined || s.message.Declined
	s.hasAsked = s.hasAsked || s.message.NeedTaskIDs
	if err := s.emit(nil, id); err != nil {
		return err
	}
	s.out.AwaitBacklog()
	return nil
}

// advance returns no watermark, since the protocol has none.
func (*shellSpout) advance(context.Context, flow.Watermark) flow.Watermark { return flow.Watermark{} }

// quiesce explains a child that has ended between two rounds.
func (s *shellSpout) quiesce() error {
	if s.isLost || s.engine.stopping.Load() {
		return nil
	}
	return s.lose(multilang.ErrClosed)
}
