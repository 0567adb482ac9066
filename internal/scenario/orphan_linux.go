package scenario

import (
	"os/exec"
	"syscall"
)

// dieWithParent keeps a test that times out or is interrupted from leaving a daemon behind.
func dieWithParent(cmd *exec.Cmd) { cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
