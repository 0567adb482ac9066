package cli

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/dorisync/dorisync/internal/clock"
	"github.com/dorisync/dorisync/internal/job"
)

const (
	// A command that waits asks at first this often, and then ever less, up to once in slowestPoll.
	firstPoll, slowestPoll = 20 * time.Millisecond, time.Second
	// restartPatience is how long it waits for a daemon that has gone, since the verify goes on after a restart.
	restartPatience = time.Minute
)

// A verifyCommand is verify or repair.
type verifyCommand struct {
	*jobCommand
	depth                string
	tables               []string
	load                 int
	shown                int64 // the verify whose differences the operator has agreed to repair
	noWait, show, cancel bool
}

func newVerifyCommand(cmd *cobra.Command, start func(c *verifyCommand, name string) (job.Verification, error)) *cobra.Command {
	c := &verifyCommand{jobCommand: newJobCommand(cmd, 1, 1)}
	flags := cmd.Flags()
	flags.StringVar(&c.depth, "depth", string(job.DepthChecksums), "`WHAT` to compare: catalog, counts, checksums, or keys (only look for duplicates)")
	flags.StringSliceVar(&c.tables, "table", nil, "only the `TABLES` with these names or patterns on the source")
	flags.IntVar(&c.load, "load", 100, "compare for at most this `PERCENT` of the time, and rest in between")
	flags.BoolVar(&c.noWait, "no-wait", false, "return at once, with status 0 unless it has ended")
	flags.BoolVar(&c.show, "show", false, "start nothing, and follow or print the job's latest verify")
	flags.BoolVar(&c.cancel, "cancel", false, "end the one that is under way")
	c.completeTables("table")
	answersAQuestion(cmd)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		v, err := c.obtain(args[0], start)
		if err == nil {
			err = c.print(v)
		}
		switch {
		case err != nil:
			return couldNotTell(err)
		case c.cancel || !v.Over() || v.Verdict == job.Equal:
			return nil
		case v.Verdict == job.Different:
			if cmd.Name() == "verify" && !c.asJSON {
				fmt.Fprintln(cmd.OutOrStdout(), "To copy that again:", c.commandOn("repair", args[0]))
			}
			return errReported
		}
		return couldNotTell(errors.New("not all of the job was verified"))
	}
	return cmd
}

func verifyJobCommand() *cobra.Command {
	return newVerifyCommand(&cobra.Command{
		Use:   "verify JOB",
		Short: "Prove that the target equals the source",
		Long: "Compare the target with the source while writes go on. The checksums are computed inside the databases.\n" +
			"The verify runs in the daemon, and goes on if this command is interrupted.\n\n" +
			"Exit status: 0 equal, 1 different, 2 could not tell.",
		Example: "  dorisync verify shop\n  dorisync verify shop --depth counts --table 'orders*'\n  dorisync verify shop --load 10 --no-wait\n  dorisync verify shop --show",
	}, func(c *verifyCommand, name string) (job.Verification, error) { return c.start(name, "verify") })
}

func repairCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "repair JOB",
		Short: "Copy again what differs, and verify it",
		Long: "Verify, copy again the partitions or tables that differ, and verify those once more. A partition cannot be read\n" +
			"while it is restored. A table that someone else wrote to is replaced, and kept for a time (see 'dorisync recycle').\n\n" +
			"Exit status: 0 equal now, 1 still different, 2 could not tell.",
		Example: "  dorisync repair shop\n  dorisync repair shop --table orders --yes",
	}
	yes := cmd.Flags().BoolP("yes", "y", false, "do not ask for confirmation")
	return newVerifyCommand(cmd, func(c *verifyCommand, name string) (job.Verification, error) {
		if *yes {
			return c.start(name, "repair")
		}
		v, err := c.start(name, "verify")
		if err == nil {
			v, err = c.await(name, v)
		}
		if err != nil || v.Verdict != job.Different {
			return v, err
		}
		printDifferences(cmd.ErrOrStderr(), "Different", v.Differences)
		if err := confirm(cmd, repairQuestion(v.Differences)); err != nil {
			return v, fmt.Errorf("%w; add --yes to repair without being asked", err)
		}
		c.tables, c.shown = nil, v.Number
		for _, d := range v.Differences {
			c.tables = append(c.tables, d.Table)
		}
		c.tables = slices.Compact(c.tables)
		return c.start(name, "repair")
	})
}

func repairQuestion(found []job.Difference) string {
	if slices.ContainsFunc(found, func(d job.Difference) bool { return d.Kind == job.ForeignWrite }) {
		return "Copy these again, in the place of what someone else wrote to the target?"
	}
	return "Copy these again?"
}

func (c *verifyCommand) obtain(name string, start func(*verifyCommand, string) (job.Verification, error)) (v job.Verification, err error) {
	switch {
	case c.cancel && c.show:
		return v, errors.New("give --show or --cancel, not both")
	case c.cancel:
		err = c.client.send(c.Context(), http.MethodDelete, jobPath(name, "verify"), nil, &v)
	case c.show:
		err = c.client.call(c.Context(), jobPath(name, "verify"), nil, &v)
	default:
		v, err = start(c, name)
	}
	if err != nil || c.noWait {
		return v, err
	}
	return c.await(name, v)
}

func (c *verifyCommand) start(name, operation string) (v job.Verification, err error) {
	err = c.client.call(c.Context(), jobPath(name, operation), request{"depth": c.depth, "tables": c.tables, "load": c.load, "shown": c.shown}, &v)
	return v, err
}

func (c *verifyCommand) await(name string, v job.Verification) (job.Verification, error) {
	path := fmt.Sprintf("%s?number=%d", jobPath(name, "verify"), v.Number)
	var bar gauge
	line, answered := newProgressLine(c.ErrOrStderr()), time.Now()
	defer line.clear()
	for pause := firstPoll; !v.Over(); pause = min(pause*5/4, slowestPoll) {
		if !clock.Slept(c.Context(), pause) {
			return v, errors.New("interrupted; the verify goes on, and --show follows it or --cancel ends it")
		}
		var now job.Verification
		if err := c.client.call(c.Context(), path, nil, &now); err == nil {
			v, answered = now, time.Now()
		} else if !errors.As(err, new(*url.Error)) || time.Since(answered) > restartPatience {
			return v, err
		}
		if v.Over() {
			break
		}
		if v.Total == 0 || v.Phase == job.PhaseRepairing {
			line.show(progressOf(v))
		} else {
			line.show(progressOf(v) + " " + bar.draw(int64(v.Done), int64(v.Total), time.Now()))
		}
	}
	return v, nil
}

func (c *verifyCommand) print(v job.Verification) error {
	if !c.asJSON {
		return printVerification(c.OutOrStdout(), v)
	}
	return printJSON(c.OutOrStdout(), v)
}
