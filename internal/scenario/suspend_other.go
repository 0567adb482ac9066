//go:build !unix

package scenario

import "os"

func suspend(*os.Process, bool) error { return Skip("this system has no SIGSTOP") }
