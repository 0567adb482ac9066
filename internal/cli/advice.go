package cli

import (
	"fmt"
	"io"
	"strings"

	"github.com/dorisync/dorisync/internal/dashboard"
	"github.com/dorisync/dorisync/internal/job"
)

// advice returns the commands that a job calls for, ready to be pasted, or "" if there are none.
// They are those of the dashboard.
func (c *jobCommand) advice(s job.Status) string {
	var text strings.Builder
	for _, step := range dashboard.Advice(s, c.client.serverToRepeat()) {
		fmt.Fprintf(&text, "\n  # %s\n  %s", step.Does, step.Command)
	}
	if text.Len() == 0 {
		return ""
	}
	return "\nWhat to do:" + text.String()
}

func (c *jobCommand) printAdvice(out io.Writer, s job.Status) (err error) {
	if advice := c.advice(s); advice != "" {
		_, err = fmt.Fprintln(out, advice)
	}
	return err
}

// commandOn spells a command about a job, for the daemon that this one has asked.
func (c *jobCommand) commandOn(verb, name string) string {
	return dashboard.CommandOn(verb, name, c.client.serverToRepeat())
}

// serverToRepeat returns the flag --server, if that was given, without a login.
func (c *client) serverToRepeat() string {
	if !strings.Contains(c.server, "@") {
		return c.server
	}
	parsed, err := parseServer(c.server)
	if err != nil {
		return "URL"
	}
	parsed.User = nil
	return parsed.String()
}
