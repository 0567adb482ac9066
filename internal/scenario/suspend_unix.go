//go:build unix

package scenario

import (
	"os"
	"syscall"
)

func suspend(p *os.Process, suspended bool) error {
	if suspended {
		return p.Signal(syscall.SIGSTOP)
	}
	return p.Signal(syscall.SIGCONT)
}
