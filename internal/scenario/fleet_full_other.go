//go:build !linux

package scenario

func forbidWrites(int, bool) error { return Skip("only Linux limits the files of another process") }
