package job

import (
	"fmt"
	"path"
	"runtime"
	"strings"
)

// Contain runs do and makes an error of its panic, so that a bug that one job meets stalls
// that job and not every job of the daemon, at each start anew.
func Contain(do func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("this is a bug, please report it: panic: %v, at %s", cause, origin())
		}
	}()
	return do()
}

// origin names the innermost calls of the panic that its caller is recovering from.
func origin() string {
	const shown = 5
	var places []string
	callers := make([]uintptr, 32)
	frames := runtime.CallersFrames(callers[:runtime.Callers(3, callers)])
	for more := true; more && len(places) < shown; {
		var frame runtime.Frame
		if frame, more = frames.Next(); !strings.HasPrefix(frame.Function, "runtime.") {
			places = append(places, fmt.Sprintf("%s:%d", path.Base(frame.Function), frame.Line))
		}
	}
	return strings.Join(places, " < ")
}
