//go:build !linux

package access

import (
	"errors"
	"net/netip"
)

func lookUpSocket(_, _ netip.AddrPort) (socket, error) { return socket{}, errors.ErrUnsupported }
