package cli

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/dorisync/dorisync/internal/job"
)

func eventsCommand() *cobra.Command {
	c := newJobCommand(&cobra.Command{
		Use:        "events JOB",
		SuggestFor: []string{"log", "logs", "history"},
		Short:      "List what has happened to a job",
		Long:       "List a job's newest 100 events, oldest first. With --json, each is an object on a line of its own.",
		Example:    "  dorisync events shop --since 1h\n  dorisync events shop --follow --kind error,warning\n  dorisync events shop --table orders --json",
	}, 1, 1)
	follow := c.Flags().BoolP("follow", "f", false, "go on with new ones, until interrupted")
	kinds := c.Flags().StringSlice("kind", nil, "only these `KINDS`, such as error or warning")
	tables := c.Flags().StringSlice("table", nil, "only those about these `TABLES`")
	since := c.Flags().Duration("since", 0, "only those of the last `TIME`, such as 30m")
	c.completeTables("table")
	c.completeList("kind", func(name string) []string {
		var status job.Status
		c.lookUp(jobPath(name), &status)
		return kindsOf(status.Events)
	})
	c.RunE = func(_ *cobra.Command, args []string) error {
		var seen []job.Event
		oldest := time.Now().Add(-*since)
		see := func(s job.Status) error {
			news, gap := eventsAfter(seen, s.Events)
			if seen = s.Events; gap {
				fmt.Fprintln(c.ErrOrStderr(), "Some events may be missing here; the daemon's log has them all.")
			}
			news = slices.DeleteFunc(slices.Clone(news), func(e job.Event) bool {
				return !amongIfAny(*kinds, e.Kind) || !amongIfAny(*tables, e.Table) || *since > 0 && e.Time.Before(oldest)
			})
			if len(news) == 0 && len(seen) > 0 && !*follow && !c.asJSON {
				fmt.Fprintf(c.ErrOrStderr(), "No event matches. The job's newest are of the kinds %s.\n", printable(strings.Join(kindsOf(seen), ", ")))
			}
			err := printEvents(c, news)
			if err == nil && !*follow {
				return errEnough
			}
			return err
		}
		if *follow {
			return c.watchUntilInterrupted(args[0], see)
		}
		return c.watch(c.Context(), args[0], see)
	}
	return c.Command
}

func kindsOf(events []job.Event) (kinds []string) {
	for _, e := range events {
		kinds = append(kinds, e.Kind)
	}
	slices.Sort(kinds)
	return slices.Compact(kinds)
}

func amongIfAny(wanted []string, word string) bool {
	return len(wanted) == 0 || slices.ContainsFunc(wanted, func(w string) bool { return strings.EqualFold(w, word) })
}

// eventsAfter returns what a window of the newest events has beyond an earlier one. Events have no
// numbers and may be alike, so it looks for the longest overlap.
func eventsAfter(earlier, now []job.Event) (news []job.Event, gap bool) {
	same := func(a, b job.Event) bool {
		return a.Time.Equal(b.Time) && a.Kind == b.Kind && a.Table == b.Table && a.Message == b.Message
	}
	for n := min(len(earlier), len(now)); n > 0; n-- {
		if slices.EqualFunc(earlier[len(earlier)-n:], now[:n], same) {
			return now[n:], false
		}
	}
	return now, len(earlier) > 0
}

func printEvents(c *jobCommand, events []job.Event) (err error) {
	for i := 0; err == nil && i < len(events); i++ {
		if e := events[i]; c.asJSON {
			err = json.NewEncoder(c.OutOrStdout()).Encode(e)
		} else {
			_, err = fmt.Fprintf(c.OutOrStdout(), "%s  %-16s  %s\n", localTime(e.Time), printable(e.Kind), describeEvent(e))
		}
	}
	return err
}
