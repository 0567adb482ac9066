//go:build !linux

package realfe

import "os/exec"

// tie does nothing: only Linux can end a child together with a parent that is killed.
func tie(*exec.Cmd) {}
