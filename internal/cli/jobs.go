package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"

	"github.com/spf13/cobra"
)

func addJobCommands(root *cobra.Command) {
	const group = "jobs"
	root.AddGroup(&cobra.Group{ID: group, Title: "Jobs:"})
	for _, cmd := range []*cobra.Command{
		checkCommand(), createCommand(), applyCommand(), updateCommand(), deleteCommand(),
		listCommand(), statusCommand(), eventsCommand(), pendingCommand(), waitCommand(),
		pauseCommand(), resumeCommand(), resyncCommand(), skipCommand(), desyncCommand(), syncCommand(),
		switchoverCommand(), failoverCommand(), failbackCommand(),
		verifyJobCommand(), repairCommand(),
	} {
		cmd.GroupID = group
		completeWords(cmd)
		root.AddCommand(cmd)
	}
}

// A jobCommand asks the daemon, and prints the answer in words or as it came.
type jobCommand struct {
	*cobra.Command
	client *client
	asJSON bool
}

// newJobCommand completes a command that takes between least and most arguments.
func newJobCommand(cmd *cobra.Command, least, most int) *jobCommand {
	c := &jobCommand{Command: cmd, client: newClient(cmd)}
	cmd.Flags().BoolVar(&c.asJSON, "json", false, "print the daemon's answer as JSON")
	cmd.ValidArgsFunction = c.completeArgs
	cmd.Args = withoutJobURL(func(cmd *cobra.Command, args []string) error {
		if len(args) < least || len(args) > most || len(args) > 0 && args[0] == "" {
			return fmt.Errorf("write it as '%s', for example:\n%s", cmd.UseLine(), cmd.Example)
		}
		return nil
	})
	return c
}

func ask[T any](c *jobCommand, method, path string, request any, show func(io.Writer, T) error) error {
	var raw json.RawMessage
	if err := c.client.send(c.Context(), method, path, request, &raw); err != nil {
		return err
	}
	if c.asJSON {
		var text bytes.Buffer
		if err := json.Indent(&text, raw, "", "  "); err != nil {
			return err
		}
		_, err := fmt.Fprintln(c.OutOrStdout(), text.String())
		return err
	}
	var reply T
	if err := json.Unmarshal(raw, &reply); err != nil {
		return fmt.Errorf("the daemon's answer cannot be read; is it another version? %w", err)
	}
	return show(c.OutOrStdout(), reply)
}

// tell posts a request whose answer says no more than that it was done.
func (c *jobCommand) tell(path string, request any, done string) error {
	return ask(c, http.MethodPost, path, request, say(done))
}

func say(sentence string) func(io.Writer, any) error {
	return func(out io.Writer, _ any) error {
		_, err := fmt.Fprintln(out, sentence)
		return err
	}
}
