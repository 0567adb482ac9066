package secret

import (
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"
)

// MaxFileBytes bounds a file that holds a password, tokens or keys.
const MaxFileBytes = 64 << 10

// withoutWaiting opens a FIFO at once, so that it can be refused.
const withoutWaiting = os.O_RDONLY | syscall.O_NONBLOCK

// ReadFile returns what a small regular file holds, without the line ending that editors add.
func ReadFile(path string) (string, error) {
	file, err := os.OpenFile(path, withoutWaiting, 0)
	if err != nil {
		return "", err
	}
	defer file.Close()
	return readOpen(file)
}

// openWithin opens allowed itself, wherever the operator has linked it to, or a file under it.
// There it follows only the links that stay inside, such as those of a Kubernetes volume.
func openWithin(allowed, within string) (*os.File, error) {
	if within == "." {
		return os.OpenFile(allowed, withoutWaiting, 0)
	}
	root, err := os.OpenRoot(allowed + string(os.PathSeparator)) // with the separator, a FIFO fails at once
	if err != nil {
		return nil, err
	}
	defer root.Close()
	return root.OpenFile(within, withoutWaiting, 0)
}

func readOpen(file *os.File) (string, error) {
	if info, err := file.Stat(); err != nil {
		return "", err
	} else if !info.Mode().IsRegular() {
		return "", fmt.Errorf("%s is not a regular file", file.Name())
	}
	content, err := io.ReadAll(io.LimitReader(file, MaxFileBytes+1))
	text, ended := strings.CutSuffix(string(content), "\n")
	if ended {
		text = strings.TrimSuffix(text, "\r")
	}
	switch {
	case err != nil:
		return "", err
	case len(content) > MaxFileBytes:
		return "", fmt.Errorf("%s is larger than the limit of %d bytes", file.Name(), MaxFileBytes)
	case text == "":
		return "", fmt.Errorf("%s is empty", file.Name())
	}
	return text, nil
}
