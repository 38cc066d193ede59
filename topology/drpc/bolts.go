package drpc

import (
	"context"
	"errors"
	"fmt"

	"github.com/galestream/gale/internal/calls/hub"
	"github.com/galestream/gale/topology"
)

// spoutSuffix makes the id of the spout that [Func] and [Requests] add.
const spoutSuffix = "-calls"

// Func serves function with f, whose error the caller gets. It adds a spout, and a bolt with the function's name, whose
// declarer it returns: give that a Parallelism or a Concurrency to answer several calls at once.
//
// The context of f ends when the call does, as when the caller hangs up.
func Func(b *topology.Builder, function string, f func(ctx context.Context, args string) (string, error)) *topology.BoltDeclarer {
	execute := func(ctx context.Context, in *topology.Tuple, _ *topology.BasicCollector) error {
		if in.IsTick() {
			return nil
		}
		ticket, err := find(ctx, in.String(1))
		if err != nil {
			return err
		}
		ctx, cancel := within(ctx, ticket.Watch())
		defer cancel()
		if ctx.Err() != nil {
			return unlessEnded(ctx, ctx.Err())
		}
		result, err := f(ctx, in.String(0))
		if err != nil {
			return unlessEnded(ctx, err)
		}
		return ticket.Answer(result)
	}
	b.Spout(function+spoutSuffix, Spout(function))
	return b.BasicBolt(function, topology.Func(execute)).ShuffleGrouping(function + spoutSuffix)
}

// ReturnResults makes the bolt that answers calls, as Storm's does. It reads its input by position: first the result, which
// must be a string, and then the return-info. The first result of a call counts.
func ReturnResults() topology.BasicBolt { return returnBolt{} }

type returnBolt struct{ topology.BaseBasicBolt }

// Prepare connects to the servers, so that the first result need not wait for that.
func (returnBolt) Prepare(ctx context.Context, _ *topology.Task) error {
	_, err := hub.Of(ctx)
	return err
}

func (returnBolt) Check(self topology.Node, graph map[string]topology.Node) (problems []string) {
	for _, in := range self.Inputs {
		stream, exists := graph[in.Source].Outputs[in.Stream]
		if exists && (len(stream.Fields) < 2 || stream.Fields[0] == returnInfoField) {
			problems = append(problems, fmt.Sprintf("needs a result and then the return-info, but %q emits %q", in.Source, stream.Fields))
		}
	}
	return problems
}

func (returnBolt) Execute(ctx context.Context, in *topology.Tuple, _ *topology.BasicCollector) error {
	if in.IsTick() {
		return nil
	}
	returnInfo, _ := in.Value(1).(string) // anything else is refused as an empty one
	ticket, err := find(ctx, returnInfo)
	if err != nil {
		return err
	}
	result, isText := in.Value(0).(string)
	if !isText {
		err = fmt.Errorf("a call's result must be a string, but %q emitted %T", in.Source(), in.Value(0))
		ticket.Fail(err)
		return err
	}
	return ticket.Answer(result)
}

// CallContext is for a bolt between a [Spout] and a [ReturnResults]. It returns a child of the bolt's context that also ends
// when the call does: when its caller hangs up, or it has been answered or has failed. Call cancel when the work is done.
func CallContext(ctx context.Context, returnInfo string) (_ context.Context, cancel context.CancelFunc, _ error) {
	ticket, err := find(ctx, returnInfo)
	if err != nil {
		return nil, nil, err
	}
	ctx, cancel = within(ctx, ticket.Watch())
	return ctx, cancel, nil
}

func find(ctx context.Context, returnInfo string) (hub.Ticket, error) {
	h, err := hub.Of(ctx)
	if err != nil {
		return hub.Ticket{}, err
	}
	return h.Find(returnInfo)
}

var errCallEnded = errors.New("the call has ended")

// within returns a child of a task's context that also ends with a call's.
func within(task, call context.Context) (context.Context, context.CancelFunc) {
	ctx, end := context.WithCancelCause(task)
	if call.Err() != nil {
		end(errCallEnded)
	}
	spare := context.AfterFunc(call, func() { end(errCallEnded) })
	return ctx, func() {
		spare()
		end(nil)
	}
}

// unlessEnded drops an error that comes after the end of its call. Nobody waits for it, and it is likely due to that end.
func unlessEnded(ctx context.Context, err error) error {
	if errors.Is(context.Cause(ctx), errCallEnded) {
		return nil
	}
	return err
}
