//go:build !linux

package network

import "syscall"

// Elsewhere only an idle connection is watched.
func limitRetransmission(_, _ string, _ syscall.RawConn) error { return nil }
