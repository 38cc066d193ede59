package drpc

import (
	"container/list"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/galestream/gale/internal/calls"
	"github.com/galestream/gale/internal/calls/board"
	"github.com/galestream/gale/internal/calls/hub"
	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/program"
	"github.com/galestream/gale/topology"
)

const (
	argsField       = "args"
	returnInfoField = program.ReturnInfoField
	// unreachableWarning names the task's warning of a server that it cannot reach.
	unreachableWarning = "gale.drpc"
)

// Spout makes a spout that emits a tuple for each call of function, with the fields "args" and "return-info", as Storm's
// DRPCSpout does. Pass the return-info on under that name, to a [ReturnResults].
//
// If a bolt fails a tuple of the call, the caller gets the bolt's error. Nothing is replayed. The function is served while
// the topology is active, and the spout's tasks share its calls.
func Spout(function string) func() topology.Spout {
	return func() topology.Spout { return &spout{function: function} }
}

type spout struct {
	function string
	task     *topology.Task
	around   *program.Surroundings
	out      *topology.SpoutCollector
	hub      *hub.Hub
	timeout  time.Duration
	// life ends with the instance, which then hears no more of its calls' trees.
	life context.Context
	end  context.CancelFunc
	// warnedAt is when the task's warning was last brought up to date.
	warnedAt time.Time

	mu sync.Mutex
	// withdraw is nil unless the spout is active.
	withdraw func()
	// waiting has a *request for each call that has neither been emitted nor ended. A server gives a task only so many at once.
	waiting list.List
}

// A request is a call that the spout has taken, and the id of its tuple.
type request struct {
	*hub.Call
	// deadline fails the call. It runs whenever no tree's timeout does.
	deadline *time.Timer
}

func (*spout) Outputs() []topology.Stream { return topology.Fields(argsField, returnInfoField) }

func (s *spout) Config() topology.Config {
	return topology.Config{config.DRPCFunction.Name: s.function}
}

func (s *spout) Check(topology.Node, map[string]topology.Node) []string {
	if s.function == "" || len(s.function) > board.MaxNameBytes || strings.HasPrefix(s.function, "__") {
		return []string{fmt.Sprintf("needs a function's name of 1 to %d bytes, which does not start with __", board.MaxNameBytes)}
	}
	return nil
}

func (s *spout) Open(ctx context.Context, task *topology.Task, out *topology.SpoutCollector) (err error) {
	s.task, s.around, s.out, s.timeout = task, (*program.Task)(task).Surroundings(), out, task.MessageTimeout()
	s.life, s.end = context.WithCancel(context.WithoutCancel(ctx))
	s.hub, err = hub.Of(ctx)
	return err
}

func (s *spout) Activate(context.Context) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.withdraw = s.hub.Serve(s.function, s.take)
}

// Deactivate gives back the calls that are waiting, for whoever serves the function next.
func (s *spout) Deactivate(context.Context) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.withdraw != nil {
		if s.around.WillResume() {
			s.hub.Await(s.function)
		}
		s.withdraw()
	}
	s.withdraw = nil
	for s.waiting.Len() > 0 {
		r := s.waiting.Remove(s.waiting.Front()).(*request)
		r.deadline.Stop()
		r.Redirect("")
	}
}

func (s *spout) Close(ctx context.Context) error {
	s.Deactivate(ctx)
	if !s.around.WillResume() {
		s.hub.Retire(s.function) // the topology may have been killed after the spout had paused for a change
	}
	s.end()
	return nil
}

// take is called by the hub.
func (s *spout) take(call *hub.Call) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.withdraw == nil {
		call.Redirect("")
		return
	}
	r := &request{Call: call, deadline: time.AfterFunc(s.timeout, func() { call.Fail(s.timedOut()) })}
	place := s.waiting.PushBack(r)
	context.AfterFunc(call.Context(), func() {
		r.deadline.Stop()
		s.mu.Lock()
		defer s.mu.Unlock()
		s.waiting.Remove(place) // which does nothing if it has left the list
	})
	s.around.Rouse()
}

// next returns the oldest waiting call that has not ended, or nil.
func (s *spout) next() *request {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.waiting.Len() > 0 {
		r := s.waiting.Remove(s.waiting.Front()).(*request)
		if r.Context().Err() == nil {
			return r
		}
	}
	return nil
}

var (
	errRolledBack = errors.New("the topology rolled back to its last checkpoint during the call")
	errStopped    = errors.New("the task that had the call stopped")
)

func (s *spout) NextTuple(context.Context) error {
	s.warnOfServers()
	run := s.around.RunContext()
	if run.Err() != nil {
		return nil // the calls wait for the next run
	}
	r := s.next()
	if r == nil {
		return nil
	}
	r.deadline.Stop()
	spareFromRollback := context.AfterFunc(run, func() { r.Fail(errRolledBack) })
	spareFromStop := context.AfterFunc(s.life, func() { r.Fail(errStopped) })
	context.AfterFunc(r.Context(), func() {
		spareFromRollback()
		spareFromStop()
	})
	s.out.EmitTracked(r, r.Args, r.ReturnInfo())
	return nil
}

// Ack does not end the call: its result may be on its way, or may come of a tuple that is in no tree.
func (s *spout) Ack(_ context.Context, id any) {
	r := id.(*request)
	r.deadline.Reset(s.timeout)
	if r.Context().Err() != nil {
		r.deadline.Stop()
	}
}

func (s *spout) Fail(_ context.Context, id any, cause error) {
	if errors.Is(cause, topology.ErrTimeout) {
		cause = s.timedOut()
	}
	id.(*request).Fail(cause)
}

func (s *spout) timedOut() error {
	return calls.Errorf(calls.TimedOut, "%q gave no result within %v: see that every call leads to one, or raise the topology's %s",
		s.function, s.timeout, config.MessageTimeout.Name)
}

// FailCall makes the spout a [program.CallSource].
func (*spout) FailCall(ctx context.Context, returnInfo string, cause error) {
	ticket, err := find(ctx, returnInfo)
	if err == nil {
		ticket.Fail(cause)
	}
}

func (s *spout) warnOfServers() {
	if time.Since(s.warnedAt) < time.Second {
		return
	}
	s.warnedAt = time.Now()
	text := ""
	if problem := s.hub.Problem(); problem != nil {
		text = problem.Error()
	}
	s.task.SetWarning(unreachableWarning, text)
}
