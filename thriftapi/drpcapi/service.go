package drpcapi

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	"github.com/apache/thrift/lib/go/thrift"

	"github.com/galestream/gale/internal/calls"
	"github.com/galestream/gale/internal/calls/board"
	"github.com/galestream/gale/thriftapi/drpcapi/internal/wire"
)

// replyTimeout is how long a reply may take to leave.
const replyTimeout = time.Minute

// Our calls are in memory when they run, so the generated code's poll of the transport could never find anything.
var disableTransportPolling = sync.OnceFunc(func() { thrift.ServerConnectivityCheckInterval = 0 })

// A Service answers one of Storm's services, on connections that its user has accepted.
type Service struct {
	processor thrift.TProcessor
	maxBytes  int
	// deniedField is where the service's replies have their AuthorizationException.
	deniedField int16
	// refuseLarge answers a call whose frame was cut.
	refuseLarge func(ctx context.Context, r request) *frame
}

// ForCallers returns the service DistributedRPC. MaxBytes bounds a call's arguments.
func ForCallers(b *board.Board, maxBytes int) Service {
	disableTransportPolling()
	return Service{
		processor: wire.NewDistributedRPCProcessor(handler{b}), maxBytes: maxBytes, deniedField: 2,
		refuseLarge: func(ctx context.Context, r request) *frame {
			return r.declared(ctx, 1, encodeFailure(board.TooLarge("arguments have", maxBytes)))
		},
	}
}

// ForPollers returns the service DistributedRPCInvocations, which Storm's spout and return bolt use.
func ForPollers(b *board.Board, maxBytes int) Service {
	disableTransportPolling()
	return Service{
		processor: wire.NewDistributedRPCInvocationsProcessor(handler{b}), maxBytes: maxBytes, deniedField: 1,
		refuseLarge: func(ctx context.Context, r request) *frame {
			refusal := board.TooLarge("result has", maxBytes)
			var result wire.DistributedRPCInvocationsResultArgs
			_ = result.Read(ctx, r.arguments) // it fails at the cut, which comes after the id
			b.Fail(result.ID, refusal)
			return r.exception(ctx, thrift.PROTOCOL_ERROR, refusal.Message)
		},
	}
}

// Converse answers the calls that arrive from reader, in order, until conn breaks or ctx ends. It closes conn. A peer
// that hangs up cancels its call. If denial is not nil, it is the answer to every call.
func (s Service) Converse(ctx context.Context, conn net.Conn, reader *bufio.Reader, denial error) error {
	var reading sync.WaitGroup
	defer reading.Wait()
	defer conn.Close()
	connected, hangUp := context.WithCancelCause(context.WithoutCancel(ctx))
	defer hangUp(nil)
	frames := make(chan *frame)
	reading.Go(func() { hangUp(s.readAll(connected, reader, frames)) })
	for {
		select {
		case f := <-frames:
			if err := s.reply(connected, conn, f, denial); err != nil {
				return err
			}
		case <-ctx.Done():
			return nil
		case <-connected.Done():
			if cause := context.Cause(connected); !errors.Is(cause, io.EOF) {
				return cause
			}
			return nil
		}
	}
}

// readAll goes on reading while a call runs, which is how a hang-up is noticed.
func (s Service) readAll(ctx context.Context, reader io.Reader, frames chan<- *frame) error {
	for {
		f, err := readFrame(reader, s.maxBytes+envelopeBytes)
		if err != nil {
			return err
		}
		select {
		case frames <- f:
		case <-ctx.Done():
			return nil
		}
	}
}

// A request is one call, read up to its arguments.
type request struct {
	name      string
	sequence  int32
	arguments thrift.TProtocol
}

func (s Service) reply(ctx context.Context, conn net.Conn, f *frame, denial error) (err error) {
	r := request{arguments: f.protocol()}
	r.name, _, r.sequence, err = r.arguments.ReadMessageBegin(ctx)
	if err != nil {
		return errNotThrift
	}
	var reply *frame
	switch function := s.processor.ProcessorMap()[r.name]; {
	case function == nil:
		reply = r.exception(ctx, thrift.UNKNOWN_METHOD, fmt.Sprintf("this port of the DRPC server does not serve %.100q", r.name))
	case denial != nil:
		reply = r.declared(ctx, s.deniedField, &wire.AuthorizationException{Msg: denial.Error()})
	case f.isCut:
		reply = s.refuseLarge(ctx, r)
	default:
		reply = newFrame()
		_, _ = function.Process(ctx, r.sequence, r.arguments, reply.protocol()) // it has put any error into the reply
	}
	if ctx.Err() != nil {
		return nil // nobody is left to read it
	}
	if err := conn.SetWriteDeadline(time.Now().Add(replyTimeout)); err != nil {
		return err
	}
	return reply.send(conn)
}

// exception is the reply that fails r with an undeclared exception. Writes to memory cannot fail.
func (r request) exception(ctx context.Context, kind int32, text string) *frame {
	reply := newFrame()
	protocol := reply.protocol()
	_ = protocol.WriteMessageBegin(ctx, r.name, thrift.EXCEPTION, r.sequence)
	_ = thrift.NewTApplicationException(kind, text).Write(ctx, protocol)
	return reply
}

// declared is the reply that fails r with the exception that its method declares in that field.
func (r request) declared(ctx context.Context, field int16, exception thrift.TStruct) *frame {
	reply := newFrame()
	protocol := reply.protocol()
	_ = protocol.WriteMessageBegin(ctx, r.name, thrift.REPLY, r.sequence)
	_ = protocol.WriteFieldBegin(ctx, "", thrift.STRUCT, field)
	_ = exception.Write(ctx, protocol)
	_ = protocol.WriteFieldStop(ctx)
	return reply
}

// A handler has the methods of both services.
type handler struct{ board *board.Board }

func (h handler) Execute(ctx context.Context, function, args string) (string, error) {
	result, err := h.board.Call(ctx, function, args)
	if err != nil {
		return "", encodeFailure(calls.AsError(err))
	}
	return result, nil
}

func (h handler) FetchRequest(_ context.Context, function string) (*wire.DRPCRequest, error) {
	id, args := h.board.Fetch(function)
	return &wire.DRPCRequest{RequestID: id, FuncArgs_: args}, nil
}

func (h handler) Result_(_ context.Context, id, result string) error { //nolint:revive // the generated name
	h.board.Answer(id, result)
	return nil
}

func (h handler) FailRequest(ctx context.Context, id string) error {
	return h.FailRequestV2(ctx, id, nil)
}

func (h handler) FailRequestV2(_ context.Context, id string, e *wire.DRPCExecutionException) error {
	failure := calls.Errorf(calls.Failed, "Request failed")
	if e != nil {
		failure = decodeFailure(e)
	}
	h.board.Fail(id, failure)
	return nil
}
