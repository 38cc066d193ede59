package thriftapi

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"net"
	"runtime/debug"
	"sync"
	"time"

	"github.com/apache/thrift/lib/go/thrift"

	"github.com/galestream/gale/internal/access"
	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/network"
	"github.com/galestream/gale/thriftapi/internal/wire"
)

const (
	// idleTimeout is how long a connection may wait between calls.
	idleTimeout = 10 * time.Minute
	// frameTimeout is how long a whole request may take to arrive, or a whole reply to leave.
	frameTimeout = time.Minute
	// stopGrace is how long calls in progress have to answer once the server stops.
	stopGrace = time.Second
	// headerBytes holds the name and sequence number of any real call.
	headerBytes = 256
)

// Our calls are in memory when they run, so the generated code's poll of the transport could never find anything.
var disableTransportPolling = sync.OnceFunc(func() { thrift.ServerConnectivityCheckInterval = 0 })

// Serve answers Storm's clients on listener until ctx ends. It closes listener, and returns once every call has.
func Serve(ctx context.Context, listener net.Listener, nimbus Nimbus, conf config.Config, log *slog.Logger) error {
	return newServer(nimbus, conf, log).serve(ctx, listener)
}

// A server is our own loop, because the library's has no limits, dies with a panic and cannot stop with a client idle.
type server struct {
	nimbus                    Nimbus
	conf                      config.Config
	log                       *slog.Logger
	requestBytes, chunkBytes  int
	idleTimeout, frameTimeout time.Duration
	peers                     peers
}

func newServer(nimbus Nimbus, conf config.Config, log *slog.Logger) *server {
	disableTransportPolling()
	return &server{
		nimbus: nimbus, conf: conf, log: log,
		requestBytes: config.MaxFrameBytes.Get(conf), chunkBytes: chunkBytes(conf),
		idleTimeout: idleTimeout, frameTimeout: frameTimeout,
		peers: peers{limit: config.MaxConnections.Get(conf), waitingSince: map[net.Conn]time.Time{}},
	}
}

func (s *server) serve(ctx context.Context, listener net.Listener) error {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() {
		<-ctx.Done()
		_ = listener.Close()
	})
	err := s.accept(ctx, listener, &running)
	cancel()
	s.peers.stop(false)
	defer time.AfterFunc(stopGrace, func() { s.peers.stop(true) }).Stop()
	running.Wait()
	return err
}

func (s *server) accept(ctx context.Context, listener net.Listener, running *sync.WaitGroup) error {
	return network.AcceptAll(ctx, listener, s.log, func(conn net.Conn) {
		if !s.peers.admit(conn) {
			s.log.Warn("refused a Thrift connection: all are busy", "peer", conn.RemoteAddr(), config.MaxConnections.Name, s.peers.limit)
			_ = conn.Close()
			return
		}
		running.Go(func() { s.converse(ctx, conn) })
	})
}

// converse answers the calls of one connection, in order.
func (s *server) converse(ctx context.Context, conn net.Conn) {
	defer s.peers.drop(conn)
	caller, err := access.Identify(ctx, conn, s.conf)
	if err != nil {
		if !errors.Is(err, io.EOF) && ctx.Err() == nil {
			s.log.Warn("refused a connection without a valid certificate", "peer", conn.RemoteAddr(), "error", err)
		}
		return
	}
	blobs := &downloads{chunkBytes: s.chunkBytes, open: map[string]fs.File{}}
	defer blobs.close()
	processor := wire.NewNimbusProcessor(service{s.nimbus, blobs, s.requestBytes})
	for open := true; open; open = s.peers.markWaiting(conn) {
		size, err := s.awaitFrame(conn)
		if err != nil {
			return // it hung up or stayed idle
		}
		call, err := s.readCall(conn, size)
		if err != nil {
			if !errors.Is(err, net.ErrClosed) {
				s.log.Warn("closed a connection that sent no whole Thrift call", "peer", conn.RemoteAddr(), "error", err)
			}
			return
		}
		if !s.peers.markBusy(conn) {
			return
		}
		reply := s.answer(access.With(ctx, caller()), processor, call)
		if conn.SetWriteDeadline(time.Now().Add(s.frameTimeout)) != nil || writeFrame(conn, reply) != nil {
			return
		}
		call.release()
	}
}

func (s *server) awaitFrame(conn net.Conn) (int, error) {
	if err := conn.SetReadDeadline(time.Now().Add(s.idleTimeout)); err != nil {
		return 0, err
	}
	var size int32
	err := binary.Read(conn, binary.BigEndian, &size)
	return int(size), err
}

// A call is one request, read up to its arguments.
type call struct {
	name      string
	sequence  int32
	size      int
	arguments thrift.TProtocol
	// request and reply are from spareBuffers.
	request, reply *bytes.Buffer
}

// spareBuffers save growing two for each chunk of a bundle.
var spareBuffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// release is called once the reply has been sent.
func (c call) release() {
	for _, buffer := range []*bytes.Buffer{c.request, c.reply} {
		buffer.Reset()
		spareBuffers.Put(buffer)
	}
}

// readCall spends memory on what arrives, never on what is claimed. Of a call above the limit it keeps only the
// header, so that the client can be told why it failed.
func (s *server) readCall(conn net.Conn, size int) (call, error) {
	c := call{size: size, request: spareBuffers.Get().(*bytes.Buffer), reply: spareBuffers.Get().(*bytes.Buffer)}
	if size <= 0 || size > maxMessageBytes {
		return c, errors.New("it does not speak framed binary Thrift")
	}
	if err := conn.SetReadDeadline(time.Now().Add(s.frameTimeout)); err != nil {
		return c, err
	}
	message, head := c.request, min(size, headerBytes)
	_, err := io.CopyN(message, conn, int64(head))
	if err != nil {
		return c, err
	}
	c.arguments = protocolOn(message)
	if c.name, _, c.sequence, err = c.arguments.ReadMessageBegin(context.Background()); err != nil {
		return c, err
	}
	var rest io.Writer = message
	if size > s.requestBytes {
		rest = io.Discard
	}
	_, err = io.CopyN(rest, conn, int64(size-head))
	return c, err
}

func (s *server) answer(ctx context.Context, processor *wire.NimbusProcessor, c call) (reply []byte) {
	function, served := processor.GetProcessorFunction(c.name)
	if !served {
		return c.exception(ctx, thrift.UNKNOWN_METHOD, "this nimbus does not serve %q", c.name)
	}
	if err := access.From(ctx).Check(rules[c.name].Rule, c.name); err != nil {
		s.log.Warn("refused a call", "reason", err)
		return c.denial(ctx, err)
	}
	if c.size > s.requestBytes {
		return c.exception(ctx, thrift.PROTOCOL_ERROR, "the call %s has %d bytes, and nimbus takes at most %d: raise its %s",
			c.name, c.size, s.requestBytes, config.MaxFrameBytes.Name)
	}
	defer func() {
		if cause := recover(); cause != nil {
			s.log.Error("panic in a Thrift call", "call", c.name, "panic", cause, "stack", string(debug.Stack()))
			reply = c.exception(ctx, thrift.INTERNAL_ERROR, "nimbus failed in %s, and its log has the stack: %v", c.name, cause)
		}
	}()
	message := c.reply
	// Process has put any error into the reply.
	_, _ = function.Process(ctx, c.sequence, c.arguments, protocolOn(message))
	if message.Len() > maxMessageBytes {
		return c.exception(ctx, thrift.INTERNAL_ERROR, "the reply to %s has %d bytes, above the limit of %d",
			c.name, message.Len(), maxMessageBytes)
	}
	return message.Bytes()
}

// exception is the reply that fails c with an undeclared exception.
func (c call) exception(ctx context.Context, kind int32, format string, args ...any) []byte {
	var message bytes.Buffer
	protocol := protocolOn(&message) // writes to memory cannot fail
	_ = protocol.WriteMessageBegin(ctx, c.name, thrift.EXCEPTION, c.sequence)
	_ = thrift.NewTApplicationException(kind, fmt.Sprintf(format, args...)).Write(ctx, protocol)
	return message.Bytes()
}
