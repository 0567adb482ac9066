package cli

import (
	"fmt"
	"io"
	"net/http"

	"github.com/spf13/cobra"

	"github.com/dorisync/dorisync/internal/job"
)

func pauseCommand() *cobra.Command {
	c := newJobCommand(&cobra.Command{
		Use:   "pause JOB",
		Short: "Stop a job until it is resumed",
		Long: "Stop a job once its current step is settled. Meanwhile MySQL and Doris may purge the log that it needs,\n" +
			"and PostgreSQL keeps its WAL for it, which takes disk.",
		Example: "  dorisync pause shop",
	}, 1, 1)
	c.RunE = func(_ *cobra.Command, args []string) error {
		return c.tell(jobPath(args[0], "pause"), nil, "Paused the job "+printable(args[0])+".")
	}
	return c.Command
}

func resumeCommand() *cobra.Command {
	c := newJobCommand(&cobra.Command{
		Use:     "resume JOB",
		Short:   "Let a paused job go on",
		Long:    "Let a paused job go on from where it stopped, and have any job try its failed copies again.",
		Example: "  dorisync resume shop",
	}, 1, 1)
	c.RunE = func(_ *cobra.Command, args []string) error {
		return c.tell(jobPath(args[0], "resume"), nil, "Resumed the job "+printable(args[0])+".")
	}
	return c.Command
}

func resyncCommand() *cobra.Command {
	c := newJobCommand(&cobra.Command{
		Use:   "resync JOB [TABLE]",
		Short: "Copy one table again, or all",
		Long: "Copy a table beside the one that the target has, and swap it in. The other tables stream meanwhile, and the\n" +
			"old one is kept for a time (see 'dorisync recycle'). With no table, copy all, which also mends a gap in the source's log.",
		Example: "  dorisync resync shop orders\n  dorisync resync shop --yes",
	}, 1, 2)
	confirm := confirmation(c.Command)
	c.RunE = func(_ *cobra.Command, args []string) error {
		order, what := request{"all": true}, "every table of the job "+printable(args[0])
		if len(args) > 1 {
			order, what = request{"table": args[1]}, "the table "+printable(args[1])
		}
		if err := confirm(fmt.Sprintf("Copy %s again, in the place of what the target has?", what)); err != nil {
			return err
		}
		return ask(c, http.MethodPost, jobPath(args[0], "recopy"), order, func(out io.Writer, s job.Status) error {
			if s.State != job.Running {
				what += fmt.Sprintf(". The job is %s, and makes it when it runs again", s.State)
			}
			_, err := fmt.Fprintf(out, "Ordered a copy of %s.\n", what)
			return err
		})
	}
	return c.Command
}

func deleteCommand() *cobra.Command {
	c := newJobCommand(&cobra.Command{
		Use:   "delete JOB",
		Short: "Remove a job, and keep its tables",
		Long: "Remove a job with its position, its open transactions and staging tables, and the slot and publication that it\n" +
			"made. The tables that it has replicated stay.",
		Example: "  dorisync delete shop\n  dorisync delete shop --yes",
	}, 1, 1)
	confirm := confirmation(c.Command)
	c.RunE = func(_ *cobra.Command, args []string) error {
		name := printable(args[0])
		if err := confirm(fmt.Sprintf("Delete the job %s? Its tables stay, but a new job has to copy them again.", name)); err != nil {
			return err
		}
		return ask(c, http.MethodDelete, jobPath(args[0]), nil, func(out io.Writer, d job.Deletion) error {
			warnOfLeftovers(out, d)
			_, err := fmt.Fprintf(out, "Deleted the job %s.\n", name)
			return err
		})
	}
	return c.Command
}

func warnOfLeftovers(out io.Writer, d job.Deletion) {
	if d.Warning != "" {
		fmt.Fprintf(out, "Warning: the job has left something for 'dorisync recycle': %s\n", printable(d.Warning))
	}
}
