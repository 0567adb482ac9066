//go:build !linux

package scenario

import "os/exec"

// dieWithParent is possible only on Linux.
func dieWithParent(*exec.Cmd) {}
