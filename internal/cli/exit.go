package cli

import (
	"errors"

	"github.com/spf13/cobra"
)

// docs/reference.md states the exit statuses. Most commands have only 0 and exitFailed. Those that
// answer a question keep exitFailed for "no".
const (
	exitFailed       = 1
	exitCouldNotTell = 2
	exitWarnings     = 3 // of check
	exitTimedOut     = 3 // of wait
)

// errReported fails a command that has said all that there is to say.
var errReported = errors.New("reported")

// An exitStatus fails a command with a status of its own.
type exitStatus struct {
	status int
	error
}

func (e exitStatus) Unwrap() error { return e.error }

func exitStatusOf(err error) int {
	if exit, ok := errors.AsType[exitStatus](err); ok {
		return exit.status
	} else if errors.As(err, new(usageError)) {
		return exitCouldNotTell
	}
	return exitFailed
}

func couldNotTell(err error) error {
	if err == nil {
		return nil
	}
	return exitStatus{exitCouldNotTell, err}
}

// answersAQuestion keeps a script from taking a slip in a command's line for its "no".
func answersAQuestion(cmd *cobra.Command) {
	checkArgs := cmd.Args
	cmd.Args = func(cmd *cobra.Command, args []string) error { return couldNotTell(checkArgs(cmd, args)) }
	cmd.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error { return couldNotTell(cmd.Root().FlagErrorFunc()(cmd, err)) })
}
