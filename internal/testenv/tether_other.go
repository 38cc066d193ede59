//go:build !linux

package testenv

import "os/exec"

// Tether does nothing: only Linux can make a child die with its parent.
func Tether(*exec.Cmd) {}
