package network

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"syscall"
)

// Reserved ports lie below every system's ephemeral range, so no outgoing connection takes one while it is closed.
const (
	firstReservedPort = 12000
	lastReservedPort  = 32000
	reserveAttempts   = 200
)

// ReservePort finds a free loopback TCP port. Until release is called or this process ends, no other call returns the
// same port, in any process, however often the port is opened and closed meanwhile.
func ReservePort(ctx context.Context) (port int, release func(), err error) {
	for range reserveAttempts {
		port = firstReservedPort + rand.IntN(lastReservedPort-firstReservedPort)
		release, err = reserve(ctx, port)
		if err == nil {
			return port, release, nil
		}
	}
	return 0, nil, fmt.Errorf("found no free port from %d to %d: %w", firstReservedPort, lastReservedPort, err)
}

// reserve uses the UDP port of the same number as a lock: unlike a file, it leaves nothing behind.
func reserve(ctx context.Context, port int) (release func(), err error) {
	lock, err := new(net.ListenConfig).ListenPacket(ctx, "udp", Address("127.0.0.1", port))
	if err != nil {
		return nil, err
	}
	release = func() { _ = lock.Close() }
	if err := probeTCP(port); err != nil {
		release()
		return nil, err
	}
	return release, nil
}

// probeTCP fails if the port is taken. It binds but never listens: a child forked meanwhile keeps a copy of the socket
// for a moment, and a listening copy would make the caller's own Listen fail.
func probeTCP(port int) error {
	socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	if err != nil {
		return err
	}
	syscall.CloseOnExec(socket)
	return errors.Join(
		syscall.SetsockoptInt(socket, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1),
		syscall.Bind(socket, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}, Port: port}),
		syscall.Close(socket),
	)
}
