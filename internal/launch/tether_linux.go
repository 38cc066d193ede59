package launch

import (
	"os/exec"
	"syscall"
)

// Tether has the kernel send a signal to cmd, which has not started, when this process ends, even if it is killed.
func Tether(cmd *exec.Cmd, signal syscall.Signal) {
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = new(syscall.SysProcAttr)
	}
	cmd.SysProcAttr.Pdeathsig = signal
}
