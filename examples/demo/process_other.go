//go:build !linux

package main

import "syscall"

// ownedProcess is for a child that hears of Ctrl-C only from us.
func ownedProcess() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }
