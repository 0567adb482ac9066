package dbserver

import (
	"os"
	"os/exec"
	"syscall"
)

// confine ties a server to the life of this process. Servers refuse to run as root, so root
// runs them as nobody, who gets their folder.
func confine(cmd *exec.Cmd) error {
	const nobody = 65534
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if os.Geteuid() != 0 {
		return nil
	}
	cmd.SysProcAttr.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
	return os.Chown(cmd.Dir, nobody, nobody)
}
