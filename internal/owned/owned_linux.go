package owned

import "syscall"

// Process is for a child that hears of Ctrl-C only from its parent, and that is told to stop even if that is killed.
func Process() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGTERM}
}
