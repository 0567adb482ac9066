package cli

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dorisync/dorisync/internal/job"
)

func checkCommand() *cobra.Command {
	c := newJobCommand(&cobra.Command{
		Use:   "check {JOB | --from URL --to URL}",
		Short: "List all that is wrong with a job's servers, and the remedies",
		Long: "Have the daemon check both sides of a job, or of one that 'dorisync create' would make with these flags.\n" +
			"It changes nothing, unless --fix is given.\n\n" +
			"Exit status: 0 no error and no warning, 1 errors, 2 the check did not run, 3 only warnings.",
		Example: "  dorisync check standby\n  dorisync check --from doris://root@fe1/shop --to doris://root@fe2/shop --delay 1h --fix",
	}, 0, 1)
	fix := c.Flags().Bool("fix", false, "first turn on the binlogs of a Doris source")
	settings := addSettings(c.Flags(), creates)
	answersAQuestion(c.Command)
	c.RunE = func(_ *cobra.Command, args []string) error {
		checkup, err := askCheck(c, settings, args, *fix)
		switch {
		case err != nil:
			return couldNotTell(err)
		case !checkup.OK:
			return errReported
		case checkup.Findings.Has(job.SeverityWarning):
			return exitStatus{exitWarnings, errReported}
		}
		return nil
	}
	return c.Command
}

func askCheck(c *jobCommand, settings settingFlags, args []string, fix bool) (checkup job.Checkup, _ error) {
	request, err := settings.request()
	path := "check"
	switch {
	case err != nil:
		return checkup, err
	case len(args) == 1 && len(request) == 0:
		path = jobPath(args[0], "check")
	case request["from"] == nil || request["to"] == nil:
		return checkup, errors.New("name a job alone, or give both --from and --to, for example:\n" + c.Example)
	case len(args) == 1:
		request["name"] = args[0]
	}
	if err := c.client.send(c.Context(), http.MethodPost, path+"?fix="+strconv.FormatBool(fix), request, &checkup); err != nil {
		return checkup, err
	} else if !c.asJSON {
		return checkup, printCheckup(c.OutOrStdout(), checkup)
	}
	return checkup, printJSON(c.OutOrStdout(), checkup)
}

func printCheckup(out io.Writer, checkup job.Checkup) error {
	counts := map[job.Severity]int{}
	for _, f := range checkup.Findings {
		counts[f.Severity]++
		fmt.Fprintf(out, "%-10s %s: %s\n", strings.ToUpper(string(f.Severity)), printable(f.Topic), printable(f.Found))
		if f.Remedy != "" {
			fmt.Fprintf(out, "%-10s -> %s\n", "", printable(f.Remedy))
		}
	}
	_, err := fmt.Fprintf(out, "Errors: %d. Warnings: %d. Not checked: %d.\n", counts[job.SeverityError], counts[job.SeverityWarning], counts[job.SeverityUnchecked])
	return err
}
