package devcluster

import "syscall"

// childAttributes keeps the terminal's Ctrl-C from a daemon, so that they stop in order, and ends it if this process is killed.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGTERM}
}
