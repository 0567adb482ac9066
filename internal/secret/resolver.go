// Package secret finds the passwords that jobs refer to, and seals those that are stored.
package secret

import (
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dorisync/dorisync/internal/doris"
	"github.com/dorisync/dorisync/internal/job"
)

// ownPrefix starts the daemon's own variables, which hold its tokens and keys.
const ownPrefix = "DORISYNC_"

// A Resolver follows the references that the operator allows. The zero value allows none.
// It remembers nothing, so a file that has been replaced counts from the next call on.
type Resolver struct {
	// Variables are patterns for names, as in path.Match.
	Variables []string
	// Paths are absolute. Each allows a file, or all that is in a folder.
	Paths []string
	// Own are the daemon's own secret files, which are refused even in an allowed folder.
	Own []string
}

// Resolve returns an endpoint with its password in the place of its reference. The result is
// for one connection, and is never to be stored.
func (r Resolver) Resolve(at job.Endpoint) (job.Endpoint, error) {
	if at.PasswordFrom == "" {
		return at, nil
	}
	password, err := r.follow(at.PasswordFrom)
	if err != nil {
		return job.Endpoint{}, fmt.Errorf("password_from: %w", err)
	}
	at.Password, at.PasswordFrom = password, ""
	return at, nil
}

// Doris returns the settings of a client that resolves the endpoint's reference as it goes.
func (r Resolver) Doris(role string, at job.Endpoint) doris.Config {
	secured, err := at.TLS.Config("") // each FE and BE is checked under its own name
	return doris.Config{
		Role: role, Address: doris.Frontend{Host: at.Host, QueryPort: at.QueryPort, RPCPort: at.RPCPort},
		User: at.User, Hosts: at.HostMapping, HTTPPort: at.HTTPPort, TLS: secured, PlainHTTP: at.PlainHTTP,
		Login: func() (string, error) {
			if err != nil { // so that nothing is sent in the clear instead
				return "", err
			}
			resolved, err := r.Resolve(at)
			return resolved.Password, err
		},
	}
}

func (r Resolver) follow(reference job.Reference) (string, error) {
	if name, ok := reference.Variable(); ok {
		return r.variable(name)
	} else if path, ok := reference.File(); ok {
		return r.file(path)
	}
	return "", errors.New(`write env:NAME, or file: and an absolute path with no ".."`)
}

func (r Resolver) variable(name string) (string, error) {
	allows := func(pattern string) bool {
		ok, _ := path.Match(pattern, name) // a malformed pattern allows nothing
		return ok
	}
	switch {
	case strings.HasPrefix(strings.ToUpper(name), ownPrefix):
		return "", errors.New("variables that start with " + ownPrefix + " are the daemon's own; use another name")
	case !slices.ContainsFunc(r.Variables, allows):
		return "", fmt.Errorf("the variable %s is not allowed; start every node with --allow-password-env", name)
	case os.Getenv(name) == "":
		return "", fmt.Errorf("the variable %s is empty or not set; set it for every node", name)
	}
	return os.Getenv(name), nil
}

// file decides by the name alone whether a file is allowed, so that a refusal tells nothing
// of what exists. For the same reason, all failures in an allowed folder read alike.
func (r Resolver) file(path string) (string, error) {
	err := fmt.Errorf("the file %q is not allowed; start every node with --allow-password-file", path)
	for _, allowed := range r.Paths {
		within, unrelated := filepath.Rel(allowed, path)
		if unrelated != nil || !filepath.IsLocal(within) {
			continue
		}
		if password, ok := r.read(allowed, within); ok {
			return password, nil
		}
		err = fmt.Errorf("the file %q gives no password; on every node it has to be a regular file of 1 to %d bytes that "+
			"the daemon can read, and neither one of its own nor a link out of the allowed folder", path, MaxFileBytes)
	}
	return "", err
}

func (r Resolver) read(allowed, within string) (password string, ok bool) {
	file, err := openWithin(allowed, within)
	if err != nil {
		return "", false
	}
	defer file.Close()
	info, err := file.Stat()
	isOwn := func(path string) bool {
		own, err := os.Stat(path)
		return err == nil && os.SameFile(own, info)
	}
	if err != nil || slices.ContainsFunc(r.Own, isOwn) {
		return "", false
	}
	password, err = readOpen(file)
	return password, err == nil
}
