package testenv

import (
	"os/exec"
	"syscall"
)

// Tether makes cmd, which has not started, die with this process, even if a test's timeout skips all cleanup.
func Tether(cmd *exec.Cmd) {
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = new(syscall.SysProcAttr)
	}
	cmd.SysProcAttr.Pdeathsig = syscall.SIGKILL
}
