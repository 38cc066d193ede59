//go:build !linux

package devcluster

import "syscall"

// childAttributes keeps the terminal's Ctrl-C from a daemon, so that they stop in order.
func childAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }
