package worker

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/flow"
	"github.com/galestream/gale/worker/internal/multilang"
)

const (
	// maxRoundNexts and maxRoundOutcomes are the most commands of each kind that a spout's child gets at once.
	// Few nexts are enough to keep it busy, and each may block for as long as its source is dry.
	maxRoundNexts    = 16
	maxRoundOutcomes = 1024
	// quickRound is about the longest that the nexts of a round should keep outcomes, or a deactivation, waiting.
	quickRound = 10 * time.Millisecond
)

// A shellSpout gives its child rounds of commands, and reads until each has had its sync.
type shellSpout struct {
	shellParent
	idler
	turn   flow.Turn
	active bool
	lost   bool

	// commands are those of the round, and encoded their messages.
	commands []string
	encoded  []byte
	// A child gets its commands one at a time until an emit declines its task ids, as pystorm's do, and for good once
	// one has asked for them. It might take the next command for the answer, or like storm.js start on all at once.
	hasDeclined, hasAsked bool

	// emitted counts the emits of the round, and pending the trees whose outcomes the child has yet to hear.
	emitted, pending int
}

func (s *shellSpout) open(ctx context.Context) error { return s.startChild(ctx) }

func (s *shellSpout) serve(ctx context.Context) error {
	defer context.AfterFunc(ctx, func() { s.child.Hurry(s.patience()) })()
	var err error
	s.whileRunning(ctx, nil, func(ctx context.Context) { err = s.converse(ctx) })
	if ctx.Err() != nil {
		s.lost = err != nil
		return nil
	}
	return s.lose(cmp.Or(err, multilang.ErrClosed))
}

func (s *shellSpout) converse(ctx context.Context) error {
	maxPending := config.MaxSpoutPending.Get(s.component.Config)
	// burst is how many nexts the child can take, and yield how many tuples each is likely to give.
	burst, yield := 1, 1
	for ctx.Err() == nil {
		if err := s.tellNews(s.engine.active.Load()); err != nil {
			return err
		}
		if !s.active || !s.turn.Ready {
			if len(s.turn.Outcomes) == 0 && s.active {
				s.awaitRoom(ctx, nil)
			} else if len(s.turn.Outcomes) == 0 {
				s.await(ctx, nil)
			}
			continue
		}
		nexts := burst
		if maxPending > 0 {
			nexts = min(burst, (maxPending-s.pending+yield-1)/yield)
		}
		if nexts <= 0 {
			continue // outcomes have led to emits
		}
		started := s.engine.layout.Now()
		if err := s.ask(nexts); err != nil {
			return err
		}
		s.markWorked()
		switch yield = max(1, (s.emitted+nexts-1)/nexts); {
		case s.emitted == 0:
			burst = 1
			s.idle(ctx, s.task)
			continue
		case s.emitted < nexts || !s.pipelined() || s.engine.layout.Now()-started > quickRound:
			burst = max(1, nexts/4)
		default:
			burst = min(2*nexts, maxRoundNexts)
		}
		s.idleSince = 0
	}
	return nil
}

func (s *shellSpout) pipelined() bool { return s.hasDeclined && !s.hasAsked }

// tellNews tells the child of the outcomes that have arrived, and of a change of status.
func (s *shellSpout) tellNews(active bool) error {
	s.outbox.Poll(&s.turn)
	for _, outcome := range s.turn.Outcomes {
		command := multilang.Ack
		if outcome.Failure != nil {
			command = multilang.Fail
			s.logFailure(s.cause(outcome.Failure))
		}
		id, _ := outcome.ID.(string)
		s.pending--
		if s.add(command, id); !s.pipelined() || len(s.commands) == maxRoundOutcomes {
			if err := s.finishRound(); err != nil {
				return err
			}
		}
	}
	if active != s.active {
		s.add(map[bool]string{true: "activate", false: "deactivate"}[active], "")
		s.active = active
	}
	return s.finishRound()
}

func (s *shellSpout) ask(nexts int) error {
	s.emitted = 0
	for range nexts {
		s.add("next", "")
	}
	return s.finishRound()
}

func (s *shellSpout) add(command, id string) {
	s.commands, s.encoded = append(s.commands, command), multilang.AppendCommand(s.encoded, command, id)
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
	for m := &s.message; ; {
		if err := s.child.Receive(m); err != nil {
			return err
		}
		switch m.Command {
		case multilang.Sync:
			return nil
		case multilang.Metrics:
			s.measure()
		case multilang.Emit:
			var id any
			if m.ID != "" {
				id = strings.Clone(m.ID)
				s.pending++
			}
			s.emitted++
			s.hasDeclined, s.hasAsked = s.hasDeclined || m.Declined, s.hasAsked || m.NeedTaskIDs
			if err := s.emit(nil, id); err != nil {
				return err
			}
			s.out.AwaitBacklog()
		default:
			return fmt.Errorf("sent the command %.80q, which a spout may not,", m.Command)
		}
	}
}

func (s *shellSpout) abandon(string) { s.lost = true }

// close first passes on the outcomes that have arrived, so that a child can store how far it got.
func (s *shellSpout) close(context.Context) error {
	if s.child.Hurry(s.patience()); !s.lost {
		if err := s.tellNews(false); err != nil {
			s.log.Warn("the child did not hear of its shutdown", "error", err)
		}
	}
	s.child.Stop(s.patience())
	return nil
}
