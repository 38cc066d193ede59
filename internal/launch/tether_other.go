//go:build !linux

package launch

import (
	"os/exec"
	"syscall"
)

// Tether does nothing: only Linux can signal a child when its parent ends.
func Tether(*exec.Cmd, syscall.Signal) {}
