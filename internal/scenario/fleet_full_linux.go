package scenario

import "golang.org/x/sys/unix"

// forbidWrites limits the size of a process's files to nothing, or lifts that limit.
func forbidWrites(pid int, forbid bool) error {
	var limit unix.Rlimit
	if err := unix.Prlimit(pid, unix.RLIMIT_FSIZE, nil, &limit); err != nil {
		return err
	}
	if limit.Cur = limit.Max; forbid {
		limit.Cur = 0
	}
	return unix.Prlimit(pid, unix.RLIMIT_FSIZE, &limit, nil)
}
