package launch

import (
	"os/exec"
	"syscall"
)

// Own makes this process the only one to stop cmd, which has not started. Ctrl-C at the terminal does not reach it, and
// on Linux it gets SIGTERM if this process is killed.
func Own(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	Tether(cmd, syscall.SIGTERM)
}
