package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/dorisync/dorisync/internal/job"
)

// A goal is what wait waits for.
type goal struct {
	maxLag time.Duration
	atMark bool
}

func waitCommand() *cobra.Command {
	c := newJobCommand(&cobra.Command{
		Use:   "wait JOB",
		Short: "Wait until a job has caught up with its source",
		Long: "Wait until no table is being copied, nothing fails, and the source holds nothing that the job has yet to apply.\n" +
			"A source that is never quiet needs --max-lag. It gives up at once on a job that is paused or stopped, or that needs you.\n\n" +
			"Exit status: 0 caught up, 1 it will not without you, 2 could not tell, 3 not within --timeout.",
		Example: "  dorisync wait shop --caught-up --timeout 2h\n  dorisync wait shop --max-lag 5s\n  dorisync wait standby --at-mark",
	}, 1, 1)
	var g goal
	caughtUp := c.Flags().Bool("caught-up", false, "wait until the lag is 0, which is the default")
	c.Flags().DurationVar(&g.maxLag, "max-lag", 0, "take a lag of up to this `TIME` for caught up")
	c.Flags().BoolVar(&g.atMark, "at-mark", false, "wait instead until the job has applied all before its --stop-at")
	c.PersistentFlags().Lookup("timeout").Usage = "how long to wait"
	answersAQuestion(c.Command)
	c.RunE = func(_ *cobra.Command, args []string) error {
		if g.maxLag < 0 || c.client.timeout <= 0 {
			return couldNotTell(errors.New("--max-lag cannot be negative, and --timeout has to be more than 0"))
		} else if g.atMark && (*caughtUp || g.maxLag > 0) {
			return couldNotTell(errors.New("--at-mark goes with neither --caught-up nor --max-lag"))
		}
		return g.await(c, args[0])
	}
	return c.Command
}

func (g goal) await(c *jobCommand, name string) error {
	ctx, cancel := context.WithTimeout(c.Context(), c.client.timeout)
	defer cancel()
	var last job.Status
	var copying gauge
	obstacle, lasting, line := "no status has come yet; the daemon may be waiting for the source", false, newProgressLine(c.ErrOrStderr())
	err := c.watch(ctx, name, func(s job.Status) error {
		last = s
		if obstacle, lasting = g.obstacle(s); obstacle == "" || lasting {
			return errEnough
		} else if bar := copying.drawCopy(s, time.Now()); bar != "" && s.Error == nil {
			line.show("Copying " + bar)
		} else {
			line.show("Waiting: " + printable(obstacle))
		}
		return nil
	})
	if line.clear(); c.asJSON && last.Name != "" {
		if err := printJSON(c.OutOrStdout(), last); err != nil {
			return couldNotTell(err)
		}
	}
	switch {
	case err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded):
		return exitStatus{exitTimedOut, fmt.Errorf("gave up after %s: %s", c.client.timeout, printable(obstacle))}
	case err != nil && ctx.Err() != nil:
		return couldNotTell(errors.New("interrupted; the job goes on"))
	case err != nil:
		return couldNotTell(err)
	case lasting:
		return errors.New("there is no use in waiting: " + printable(obstacle) + c.advice(last))
	}
	for _, t := range troubled(last) {
		fmt.Fprintln(c.prose(), describeTrouble(t))
	}
	_, err = fmt.Fprintf(c.prose(), "The job %s %s.\n", printable(name), arrival(last))
	return couldNotTell(err)
}

func arrival(s job.Status) string {
	switch {
	case s.Health == job.HealthFinished:
		return "has finished its snapshot"
	case s.Health == job.HealthAtMark:
		return "is at its mark"
	case *s.LagSeconds > 0:
		return "is within " + seconds(s.LagSeconds) + " of its source"
	}
	return "has caught up"
}

// obstacle says why a job is not at the goal, and whether that lasts until the operator acts.
func (g goal) obstacle(s job.Status) (_ string, lasting bool) {
	stuck := s.Blocked()
	degraded := s.Health == job.HealthDegraded // it is not while an order for such a table waits
	switch {
	case s.State != job.Running:
		return "the job is " + string(s.State), true
	case g.atMark && (s.Holdback == nil || s.Holdback.StopAt == ""):
		return "the job has no mark; set one with 'dorisync update --stop-at'", true
	case len(stuck) > 0:
		return fmt.Sprintf("the table %s is %s: %s", stuck[0].Name, words(stuck[0].State), stuck[0].Cause), degraded
	case s.Error != nil:
		return fmt.Sprintf("the job is %s: %s", s.Health, s.Error.Message), degraded
	case s.Has(job.TableCopying, job.TableRepairing):
		return "its tables are " + countTables(s.Summary().Tables), false
	case !s.Health.Sound():
		return "the job is " + string(s.Health), degraded
	case s.Health == job.HealthFinished || s.Health == job.HealthAtMark && g.atMark:
		return "", false
	case s.Health == job.HealthAtMark:
		return "the job has stopped at its mark " + s.Holdback.StopAt, true
	case g.atMark:
		return "the job has yet to reach " + s.Holdback.StopAt, false
	case s.LagSeconds == nil:
		return "the source does not tell the lag", false
	case *s.LagSeconds > g.maxLag.Seconds():
		return "the lag is " + seconds(s.LagSeconds), false
	}
	return "", false
}
