package main

import "syscall"

// ownedProcess is for a child that hears of Ctrl-C only from us, and that is told to stop even if we are killed.
func ownedProcess() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGTERM}
}
