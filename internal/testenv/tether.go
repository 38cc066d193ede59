package testenv

import (
	"os/exec"
	"syscall"

	"github.com/galestream/gale/internal/launch"
)

// Tether makes cmd, which has not started, die with this process on Linux, even if a test's timeout skips all cleanup.
func Tether(cmd *exec.Cmd) { launch.Tether(cmd, syscall.SIGKILL) }
