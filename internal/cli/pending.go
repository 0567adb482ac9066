package cli

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/dorisync/dorisync/internal/job"
)

func pendingCommand() *cobra.Command {
	c := newJobCommand(&cobra.Command{
		Use:     "pending JOB",
		Short:   "List the source's records that a job from Doris has yet to apply",
		Long:    "List them oldest first, with the commit seqs and times that 'dorisync update --stop-at' takes.",
		Example: "  dorisync pending standby --no-loads\n  dorisync pending standby --after 90210 --limit 20",
	}, 1, 1)
	noLoads := c.Flags().Bool("no-loads", false, "leave out loads, which UPDATE and DELETE are too")
	after := c.Flags().Int64("after", 0, "begin after this commit `SEQ`")
	limit := c.Flags().Int("limit", 100, "list at most `N` records")
	c.RunE = func(_ *cobra.Command, args []string) error {
		query := fmt.Sprintf("?loads=%t&after=%d&limit=%d", !*noLoads, *after, *limit)
		return ask(c, http.MethodGet, jobPath(args[0], "pending")+query, nil, printPending)
	}
	return c.Command
}

func printPending(out io.Writer, page job.Pending) error {
	w := newTable(out)
	if len(page.Records) > 0 {
		fmt.Fprintln(w, "COMMIT SEQ\tTIME\tDUE\tTYPE\tTABLES\tDETAIL")
	} else if page.Next == 0 {
		fmt.Fprintln(w, "No such record waits.")
	}
	for _, r := range page.Records {
		due := markTime(r.Due)
		if r.Barred {
			due = "past the mark"
		}
		fmt.Fprintf(w, "%d\t%s\t%s\t%s\t%s\t%s\n", r.CommitSeq, markTime(r.Time), due, printable(r.Type),
			cmp.Or(printable(strings.Join(r.Tables, ", ")), "-"), printable(r.Detail))
	}
	if page.Next != 0 {
		fmt.Fprintf(w, "There are more: --after %d\n", page.Next)
	}
	return w.Flush()
}

// markTime writes a time as --stop-at takes it.
func markTime(t time.Time) string {
	if t.IsZero() {
		return "-"
	}
	return t.Local().Format("2006-01-02T15:04:05.000Z07:00")
}

// holdbackFacts are a status's lines about a delay and a mark.
func holdbackFacts(h *job.Holdback) (facts [][2]string) {
	if h == nil {
		return nil
	}
	if h.DelaySeconds > 0 {
		facts = append(facts, [2]string{"Delay", seconds(&h.DelaySeconds)})
	}
	if h.Reached {
		facts = append(facts, [2]string{"Stopped at", h.StopAt})
	} else if h.StopAt != "" {
		facts = append(facts, [2]string{"Stops at", h.StopAt})
	}
	return facts
}
