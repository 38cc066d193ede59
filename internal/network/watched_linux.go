package network

import (
	"errors"
	"syscall"

	"golang.org/x/sys/unix"
)

func limitRetransmission(_, _ string, socket syscall.RawConn) (err error) {
	controlErr := socket.Control(func(fd uintptr) {
		err = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, int(maxSilence.Milliseconds()))
	})
	return errors.Join(controlErr, err)
}
