//go:build !linux

package dbserver

import "os/exec"

func confine(*exec.Cmd) error { return nil }
