package cli

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dorisync/dorisync/internal/job"
)

func listCommand() *cobra.Command {
	c := newJobCommand(&cobra.Command{
		Use:        "list",
		SuggestFor: []string{"jobs", "ps"},
		Short:      "List the jobs, with their health and lag",
		Example:    "  dorisync list\n  dorisync list --json --server http://node2:9190",
	}, 0, 0)
	noLag := c.Flags().Bool("no-lag", false, "ask no source for the lag, which is quicker when one is down")
	c.RunE = func(*cobra.Command, []string) error {
		return ask(c, http.MethodGet, fmt.Sprint("jobs?lag=", !*noLag), nil, printJobs)
	}
	return c.Command
}

func printJobs(out io.Writer, list job.List) error {
	defer fmt.Fprint(out, strandedWarnings(list.Stranded))
	if len(list.Jobs) == 0 {
		_, err := fmt.Fprintln(out, "There are no jobs. 'dorisync create' starts one.")
		return err
	}
	w := newTable(out)
	fmt.Fprintln(w, "NAME\tFROM\tHEALTH\tLAG\tTABLES\tNODE\tERROR")
	for _, s := range list.Jobs {
		failure := cmp.Or(s.Error, &job.Failure{})
		fmt.Fprintf(w, "%s\t%s\t%s\t%s\t%s\t%s\t%s\n",
			printable(s.Name), s.Kind, s.Health, seconds(s.LagSeconds), tablesIn(s), cmp.Or(printable(s.Node), "-"), printable(failure.Message))
	}
	err := w.Flush()
	if err == nil && slices.ContainsFunc(list.Jobs, needsALook) {
		_, err = fmt.Fprintln(out, "\n'dorisync status JOB' says what is wrong with a job, and what to type.")
	}
	return err
}

func needsALook(s job.Summary) bool {
	return s.Error != nil || s.Health == job.HealthDegraded || s.Tables[job.TableHalted] > 0
}

// tablesIn counts a job's tables. Those of a stopped job are in no state but the one that it left.
func tablesIn(s job.Summary) string {
	if s.State == job.Stopped {
		return "-"
	}
	return countTables(s.Tables)
}

func countTables(counts map[job.TableState]int) string {
	var parts []string
	for _, state := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprintf("%d %s", counts[state], words(state)))
	}
	return cmp.Or(strings.Join(parts, ", "), "none")
}
