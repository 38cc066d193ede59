package thriftapi

import (
	"bytes"
	"encoding/binary"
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
	return thrift.NewTBinaryProtocolConf(&thrift.TMemoryBuffer{Buffer: message}, thriftLimits())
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
