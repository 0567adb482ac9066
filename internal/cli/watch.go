package cli

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"time"

	"github.com/dorisync/dorisync/internal/clock"
	"github.com/dorisync/dorisync/internal/job"
)

// errEnough ends a watch, with success.
var errEnough = errors.New("enough")

// watch hands see a job's status again and again, until that fails or ctx ends. Once the daemon has
// answered, it may be away for restartPatience.
func (c *jobCommand) watch(ctx context.Context, name string, see func(job.Status) error) error {
	var answered time.Time
	for pause := firstPoll; ; pause = min(pause*3/2, slowestPoll) {
		var status job.Status
		err := c.client.call(ctx, jobPath(name), nil, &status)
		switch {
		case err == nil:
			answered, err = time.Now(), see(status)
		case ctx.Err() != nil:
			return ctx.Err()
		case errors.As(err, new(*url.Error)) && time.Since(answered) < restartPatience:
			err, pause = nil, slowestPoll
			fmt.Fprintln(c.ErrOrStderr(), "The daemon does not answer; trying again.")
		}
		switch {
		case errors.Is(err, errEnough):
			return nil
		case err != nil:
			return err
		case !clock.Slept(ctx, pause):
			return ctx.Err()
		}
	}
}

// watchUntilInterrupted takes the interrupt for the proper end.
func (c *jobCommand) watchUntilInterrupted(name string, see func(job.Status) error) error {
	if err := c.watch(c.Context(), name, see); c.Context().Err() == nil {
		return err
	}
	return nil
}

// watchStatus prints the status whenever it has changed: over the last one at a terminal, and
// as JSON on a line each.
func watchStatus(c *jobCommand, name string) error {
	var copying gauge
	var shown string
	out := c.OutOrStdout()
	return c.watchUntilInterrupted(name, func(s job.Status) (err error) {
		var text bytes.Buffer
		switch bar := copying.drawCopy(s, time.Now()); {
		case c.asJSON:
			err = json.NewEncoder(&text).Encode(s)
		case canRedraw(out):
			text.WriteString("\x1b[H\x1b[2J")
			err = cmp.Or(printScreenful(&text, s, bar), c.printAdvice(&text, s))
		default:
			err = cmp.Or(printStatusWith(&text, s, bar), c.printAdvice(&text, s))
			text.WriteByte('\n')
		}
		if err == nil && text.String() != shown {
			shown = text.String()
			_, err = text.WriteTo(out)
		}
		return err
	})
}

// printScreenful leaves tables out, the streaming ones first, so that the head stays in view.
func printScreenful(out *bytes.Buffer, s job.Status, bar string) error {
	const most = 10
	if len(s.Tables) <= most {
		return printStatusWith(out, s, bar)
	}
	all := countTables(s.Summary().Tables)
	s.Tables = slices.DeleteFunc(slices.Clone(s.Tables), func(t job.TableStatus) bool { return t.State == job.TableStreaming })
	s.Tables = s.Tables[:min(most, len(s.Tables))]
	err := printStatusWith(out, s, bar)
	fmt.Fprintf(out, "\nTables in all: %s.\n", all)
	return err
}
