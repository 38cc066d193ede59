package network

import (
	"context"
	"net"
)

// ListenForConnector opens a port that is a topology's own and not the cluster's. The caller decides who may reach it.
func ListenForConnector(ctx context.Context, host string, port int) (net.Listener, error) {
	return new(net.ListenConfig).Listen(ctx, "tcp", Address(host, port))
}
