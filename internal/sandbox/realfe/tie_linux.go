package realfe

import (
	"os/exec"
	"syscall"
)

// tie has the kernel kill cmd when the thread that starts it ends, as it does when this
// process is killed. A group of its own keeps a terminal's Ctrl-C for us to handle.
func tie(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
}
