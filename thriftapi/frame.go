package thriftapi

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net"

	"github.com/apache/thrift/lib/go/thrift"

	"github.com/galestream/gale/internal/config"
)

const (
	// maxMessageBytes bounds a reply and a stored topology. Requests have nimbus.thrift.max_buffer_size.
	maxMessageBytes = 100 << 20
	// maxElements bounds each list and map.
	maxElements = 1 << 20
	// stormChunkBytes is the size of the chunks that Storm's clients upload.
	stormChunkBytes = 300 << 10
)

// thriftLimits is for every layer, on both sides.
func thriftLimits() *thrift.TConfiguration {
	return &thrift.TConfiguration{MaxMessageSize: maxMessageBytes, MaxFrameSize: maxMessageBytes, MaxContainerSize: maxElements}
}

// protocolOn reads or writes a message in memory, where a length that claims more than is left is caught.
func protocolOn(message *bytes.Buffer) thrift.TProtocol {
	return newProtocol(&thrift.TMemoryBuffer{Buffer: message})
}

// A protocol is Thrift's binary one, on a transport that has each whole message in memory.
type protocol struct{ *thrift.TBinaryProtocol }

func newProtocol(transport thrift.TTransport) protocol {
	return protocol{thrift.NewTBinaryProtocolConf(transport, thriftLimits())}
}

// ReadBinary allocates once. The library's distrusts the length, and so copies each chunk of a bundle several times.
func (p protocol) ReadBinary(ctx context.Context) ([]byte, error) {
	size, err := p.ReadI32(ctx)
	if err != nil {
		return nil, err
	}
	if size < 0 || uint64(size) > p.Transport().RemainingBytes() {
		return nil, thrift.NewTProtocolExceptionWithType(thrift.SIZE_LIMIT, fmt.Errorf("a length of %d does not fit the message", size))
	}
	data := make([]byte, size)
	_, err = io.ReadFull(p.Transport(), data)
	return data, thrift.NewTProtocolException(err)
}

// chunkBytes is how much of a file one call carries.
func chunkBytes(conf config.Config) int {
	return min(stormChunkBytes, config.MaxFrameBytes.Get(conf)/2)
}

func writeFrame(conn net.Conn, message []byte) error {
	frame := net.Buffers{binary.BigEndian.AppendUint32(nil, uint32(len(message))), message} //nolint:gosec // at most maxMessageBytes
	_, err := frame.WriteTo(conn)
	return err
}
