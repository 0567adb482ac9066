package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dorisync/dorisync/internal/job"
	"github.com/dorisync/dorisync/internal/recycler"
)

func recycleCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "recycle",
		Short: "See, bring back or remove what jobs have displaced or left behind",
		Long: "Jobs never delete a table on the target. They set it aside and enter it in a ledger, along with their\n" +
			"transactions, snapshots and staging tables. The recycler marks what has expired, and deletes it after a waiting period.",
		Example: "  dorisync recycle list\n  dorisync recycle restore orders",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	c := newClient(cmd)
	cmd.AddCommand(recycleListCommand(c), recycleRestoreCommand(c), recycleRunCommand(c))
	return cmd
}

func recycleListCommand(c *client) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List the ledger",
		Example: "  dorisync recycle list\n  dorisync recycle list --json",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			var held job.Held
			if err := c.call(cmd.Context(), "recycler", nil, &held); err != nil {
				return err
			}
			if asJSON {
				return json.NewEncoder(cmd.OutOrStdout()).Encode(held)
			}
			return printHeld(cmd.OutOrStdout(), held)
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func printHeld(out io.Writer, held job.Held) error {
	if held.Count == 0 {
		_, err := fmt.Fprintln(out, "The recycler holds nothing.")
		return err
	}
	w := newTable(out)
	fmt.Fprintln(w, "ID\tJOB\tKIND\tNAME\tSTATE\tSIZE\tDELETED AFTER\tNOTE")
	for _, e := range held.Entries {
		due := localTime(e.Due)
		if e.Owned && e.State != job.Marked && e.State != job.Removing {
			due = "in use"
		}
		fmt.Fprintf(w, "%s\t%s\t%s\t%s\t%s\t%s\t%s\t%s\n",
			e.ID, printable(e.Job), e.Kind, printable(e.Name), e.State, byteSize(e.Bytes), due, printable(cmp.Or(e.Failure, e.Cause)))
	}
	fmt.Fprintf(w, "%s in all\n", byteSize(held.Bytes))
	return w.Flush()
}

func recycleRestoreCommand(c *client) *cobra.Command {
	var as string
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "restore ID|NAME",
		Short: "Bring back an entry that has not been deleted yet",
		Long: "A table that was dropped or replaced gets its name back on the target, and is no longer the job's or the\n" +
			"recycler's. Any other entry loses its mark.",
		Example: "  dorisync recycle restore orders\n  dorisync recycle restore 5f0c2a9be1d47c03 --as orders_before",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			var e job.Entry
			if err := c.call(cmd.Context(), "recycler/restore", map[string]string{"entry": args[0], "as": as}, &e); err != nil {
				return err
			} else if asJSON {
				return printJSON(cmd.OutOrStdout(), e)
			}
			fmt.Fprintf(cmd.OutOrStdout(), "The %s is back.\n", printable(e.String()))
			return nil
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	cmd.Flags().StringVar(&as, "as", "", "give a table this `NAME` instead of its old one")
	return cmd
}

func recycleRunCommand(c *client) *cobra.Command {
	var haste recycler.Haste
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Make one pass now",
		Long:  "A pass marks what has expired, and deletes what an earlier pass marked a waiting period ago.",
		Example: "  dorisync recycle run\n" +
			"  dorisync recycle run --only 5f0c2a9be1d47c03 --no-wait    # free a marked table's disk now",
		Args: cobra.NoArgs,
	}
	asJSON, confirm := cmd.Flags().Bool("json", false, "print JSON"), confirmation(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		switch {
		case !canAsk(cmd): // for a script, --no-wait and --expire are consent enough
		case haste.NoWait:
			err = confirm("Delete what is marked now? It cannot be brought back.")
		case haste.Expire:
			err = confirm("Mark what is in use too? Its jobs then do that work again.")
		}
		if err != nil {
			return err
		}
		var report recycler.Report
		if err = c.call(cmd.Context(), "recycler/run", haste, &report); err != nil {
			return err
		} else if *asJSON {
			err = printJSON(cmd.OutOrStdout(), report)
		} else {
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "Settled %d, marked %d, removed %d.\n", report.Settled, report.Marked, report.Removed)
		}
		if len(report.Failures) > 0 {
			return errors.New("left for the next pass:\n  " + strings.Join(report.Failures, "\n  "))
		}
		return err
	}
	cmd.Flags().StringVar(&haste.Only, "only", "", "only the entries of this `JOB`, or the one of this id")
	cmd.Flags().BoolVar(&haste.Expire, "expire", false, "mark entries that are in use too; their jobs do that work again")
	cmd.Flags().BoolVar(&haste.NoWait, "no-wait", false, "delete marked entries without their waiting period; that cannot be undone")
	return cmd
}
