// Package drpcapi speaks Storm's two DRPC services, in framed binary Thrift: as the server of both, and as a client of
// the one for callers. It stands apart from package thriftapi so that a bundle without DRPC does not link it.
package drpcapi

//go:generate thrift -out internal --gen go:skip_remote drpc.thrift
//go:generate gofmt -w internal

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"

	"github.com/apache/thrift/lib/go/thrift"

	"github.com/galestream/gale/internal/calls"
	"github.com/galestream/gale/thriftapi/drpcapi/internal/wire"
)

const (
	// maxFrameBytes is the longest frame that is taken for one. A longer one is some other protocol's text.
	maxFrameBytes = 100 << 20
	// envelopeBytes is room for all that a message holds beside the arguments or the result.
	envelopeBytes = 8 << 10
)

var errNotThrift = errors.New("the other end does not speak framed binary Thrift, or only one end uses TLS")

// A frame is a message in memory, where a length that claims more than is left is caught.
type frame struct {
	bytes.Buffer
	// isCut says that the message was too long, and that only its beginning was kept.
	isCut bool
}

func (f *frame) protocol() thrift.TProtocol {
	limits := &thrift.TConfiguration{MaxMessageSize: maxFrameBytes}
	return thrift.NewTBinaryProtocolConf(&thrift.TMemoryBuffer{Buffer: &f.Buffer}, limits)
}

// readFrame spends memory on what arrives, never on what is claimed.
func readFrame(from io.Reader, limit int) (*frame, error) {
	var size int32
	if err := binary.Read(from, binary.BigEndian, &size); err != nil {
		return nil, err
	}
	if size <= 0 || size > maxFrameBytes {
		return nil, errNotThrift
	}
	f := &frame{isCut: int(size) > limit}
	kept := int64(size)
	if f.isCut {
		kept = envelopeBytes
	}
	if _, err := io.CopyN(f, from, kept); err != nil {
		return nil, err
	}
	_, err := io.CopyN(io.Discard, from, int64(size)-kept)
	return f, err
}

// newFrame begins a frame for sending, with room for its length.
func newFrame() *frame {
	f := new(frame)
	f.Write(make([]byte, 4))
	return f
}

func (f *frame) send(to io.Writer) error {
	binary.BigEndian.PutUint32(f.Bytes(), uint32(f.Len()-4))
	_, err := to.Write(f.Bytes())
	return err
}

var stormTypes = map[calls.Kind]wire.DRPCExceptionType{
	calls.ShuttingDown: wire.DRPCExceptionType_SERVER_SHUTDOWN, calls.TimedOut: wire.DRPCExceptionType_SERVER_TIMEOUT,
	calls.Failed: wire.DRPCExceptionType_FAILED_REQUEST, calls.NotServed: wire.DRPCExceptionType_FAILED_REQUEST,
}

// TypeName returns Storm's name for the nearest that it has to a kind of failure.
func TypeName(kind calls.Kind) string { return stormTypes[kind].String() }

func encodeFailure(err *calls.Error) *wire.DRPCExecutionException {
	return &wire.DRPCExecutionException{Msg: err.Message, Type: new(stormTypes[err.Kind]), Kind: new(int32(err.Kind))}
}

func decodeFailure(e *wire.DRPCExecutionException) *calls.Error {
	kind := calls.Kind(e.GetType())
	if e.IsSetKind() {
		kind = calls.Kind(e.GetKind())
	}
	return &calls.Error{Kind: kind, Message: e.Msg}
}
