package cli

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/mattn/go-isatty"
	"github.com/spf13/cobra"
)

// confirmation adds --yes, and returns a function that gets the user's consent without it: by
// asking at a terminal. A script's silence is none.
func confirmation(cmd *cobra.Command) func(question string) error {
	yes := cmd.Flags().BoolP("yes", "y", false, "do not ask for confirmation")
	return func(question string) error {
		if *yes {
			return nil
		} else if !canAsk(cmd) {
			return errors.New("nothing was done, since there is no terminal to confirm it at; add --yes to go ahead")
		}
		return confirm(cmd, question)
	}
}

func canAsk(cmd *cobra.Command) bool {
	in, ok := cmd.InOrStdin().(*os.File)
	return ok && isatty.IsTerminal(in.Fd())
}

func confirm(cmd *cobra.Command, question string) error {
	fmt.Fprintf(cmd.ErrOrStderr(), "%s [y/N] ", question)
	typed := make(chan string, 1)
	go func() { // a read from a terminal cannot be cancelled; the process ends instead
		line, _ := bufio.NewReader(cmd.InOrStdin()).ReadString('\n') // no line is no consent
		typed <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case word := <-typed:
		if word == "y" || word == "yes" {
			return nil
		}
	case <-cmd.Context().Done():
	}
	return errors.New("nothing was done")
}
