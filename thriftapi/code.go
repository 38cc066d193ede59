package thriftapi

import (
	"bytes"
	"context"
	"fmt"

	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/gzipped"
	"github.com/galestream/gale/thriftapi/internal/wire"
)

// EncodeCode returns the contents of stormcode.ser: the gzipped Thrift StormTopology.
// Equal topologies need not give equal bytes.
func EncodeCode(t *graph.Topology) ([]byte, error) {
	encoded, err := encodeTopology(t)
	if err != nil {
		return nil, err
	}
	var plain bytes.Buffer
	if err := encoded.Write(context.Background(), protocolOn(&plain)); err != nil {
		return nil, err
	}
	return gzipped.Pack(plain.Bytes()), nil
}

// DecodeCode reads what [EncodeCode] wrote. Spouts come before bolts; components, streams and inputs are sorted.
func DecodeCode(data []byte) (*graph.Topology, error) {
	encoded, err := unzipTopology(data)
	if err != nil {
		return nil, fmt.Errorf("not a stored topology: %w", err)
	}
	t, problems := decodeTopology(encoded)
	if err := invalid(problems...); err != nil {
		return nil, err
	}
	return t, nil
}

func unzipTopology(data []byte) (*wire.StormTopology, error) {
	plain, err := gzipped.Unpack(data, maxMessageBytes)
	if err != nil {
		return nil, err
	}
	encoded := wire.NewStormTopology()
	return encoded, encoded.Read(context.Background(), protocolOn(bytes.NewBuffer(plain)))
}
