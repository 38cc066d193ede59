//go:build !linux

package owned

import "syscall"

// Process is for a child that hears of Ctrl-C only from its parent. Only Linux can also end it with the parent.
func Process() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }
