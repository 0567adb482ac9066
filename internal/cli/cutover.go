package cli

import (
	"fmt"
	"maps"
	"net/http"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/dorisync/dorisync/internal/clock"
	"github.com/dorisync/dorisync/internal/job"
)

const cutoverPoll = 100 * time.Millisecond

func switchoverCommand() *cobra.Command {
	c := newCutoverCommand(job.Switchover, &cobra.Command{
		Use:   "switchover JOB",
		Short: "Move the writes to a job's target, and replicate back",
		Long: "Verify, close the source to writes, drain the job, promote its target, and start a job the other way, with no copy.\n" +
			"It goes on if this command or the daemon is stopped, and can be aborted until the promotion.\n" +
			"Both of the job's accounts need ADMIN_PRIV meanwhile.",
		Example: "  dorisync switchover shop --dry-run\n  dorisync switchover shop --keep-closed 5m\n  dorisync switchover shop --abort",
	})
	flags := c.Flags()
	verify := flags.String("verify", string(job.DepthChecksums), "`depth` of the comparison before it: checksums, counts, catalog or none")
	maxPause := flags.Duration("max-pause", job.DefaultMaxPause, "abort if writes have been paused for this long")
	keepClosed := flags.Duration("keep-closed", job.DefaultKeepClosed, "how long the old source refuses writes after the promotion, for the writers to move")
	flags.BoolVar(&c.reopen, "reopen", false, "end that time now")
	c.MarkFlagsMutuallyExclusive("reopen", "abort", "dry-run", "watch")
	c.options = func() request {
		return request{"verify": *verify, "max_pause": maxPause.String(), "keep_closed": keepClosed.String()}
	}
	return c.Command
}

func failoverCommand() *cobra.Command {
	return newCutoverCommand(job.Failover, &cobra.Command{
		Use:   "failover JOB",
		Short: "Promote a job's target when its source is gone",
		Long: "Say what the target holds and what may be lost, then stop the job for good and promote the target.\n" +
			"The source is never asked. If it is up, use 'dorisync switchover', which loses nothing.",
		Example: "  dorisync failover shop --dry-run\n  dorisync failover shop --yes",
	}).Command
}

func failbackCommand() *cobra.Command {
	return newCutoverCommand(job.Failback, &cobra.Command{
		Use:   "failback JOB",
		Short: "Make the old source a standby after a failover",
		Long: "List the old source's writes that the promoted side never got. Then discard them, and start a job the other way, which\n" +
			"copies only the partitions or tables that diverged. What it displaces is kept for a time (see 'dorisync recycle').\n" +
			"A switchover of that job moves the writes back. Both of the job's accounts need ADMIN_PRIV meanwhile.",
		Example: "  dorisync failback shop --dry-run\n  dorisync failback shop --yes",
	}).Command
}

// A cutoverCommand plans, orders and follows one kind of cutover.
type cutoverCommand struct {
	*jobCommand
	kind    job.CutoverKind
	options func() request
	path    string
	reverse string
	confirm func(question string) error

	dryRun, noWait, abort, watch, reopen bool
	said                                 map[string]bool
}

func newCutoverCommand(kind job.CutoverKind, cmd *cobra.Command) *cutoverCommand {
	c := &cutoverCommand{jobCommand: newJobCommand(cmd, 1, 1), kind: kind, options: func() request { return request{} }, said: map[string]bool{}}
	flags := cmd.Flags()
	flags.BoolVar(&c.dryRun, "dry-run", false, "say what it would do, and change nothing")
	c.confirm = confirmation(cmd)
	flags.BoolVar(&c.noWait, "no-wait", false, "return once it has started")
	flags.BoolVar(&c.abort, "abort", false, "call off the one that is under way")
	flags.BoolVar(&c.watch, "watch", false, "follow the one that is under way, or show how the last one ended")
	if kind != job.Failover {
		flags.StringVar(&c.reverse, "reverse-job", "", "`name` of the job for the way back (default JOB-reverse, or that of the job which JOB reverses)")
	}
	cmd.MarkFlagsMutuallyExclusive("abort", "dry-run", "watch")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		c.path = jobPath(args[0], string(kind))
		return c.run()
	}
	return c
}

func (c *cutoverCommand) run() (err error) {
	var progress job.Cutover
	switch {
	case c.dryRun:
		if progress, err = c.plan(); err == nil {
			err = c.conclude(progress)
		}
		return err
	case c.abort:
		err = c.client.send(c.Context(), http.MethodDelete, c.path, nil, &progress)
	case c.reopen:
		err = c.client.call(c.Context(), c.path+"/reopen", request{}, &progress)
	default:
		// Without --watch, none under way or no answer means that there is one to start.
		if err = c.client.call(c.Context(), c.path, nil, &progress); !c.watch && (err != nil || progress.Over() || progress.GivesWay()) {
			progress, err = c.start()
		}
	}
	if err == nil && len(progress.Blockers) == 0 {
		progress, err = c.follow(progress)
	}
	if err != nil {
		return err
	}
	return c.conclude(progress)
}

func (c *cutoverCommand) request(more request) request {
	r := c.options()
	if c.reverse != "" {
		r["reverse_job"] = c.reverse
	}
	maps.Copy(r, more)
	return r
}

func (c *cutoverCommand) plan() (planned job.Cutover, err error) {
	if err := c.client.call(c.Context(), c.path, c.request(request{"dry_run": true}), &planned); err != nil {
		return planned, err
	}
	return planned, c.printPlan(planned)
}

// start orders what it has shown.
func (c *cutoverCommand) start() (job.Cutover, error) {
	progress, err := c.plan()
	if err != nil || len(progress.Blockers) > 0 {
		return progress, err
	}
	if err := c.confirm("Go ahead?"); err != nil {
		return progress, err
	}
	more := request{}
	if progress.Digest != "" {
		more["discard"] = progress.Digest
	}
	var started job.Cutover
	err = c.client.call(c.Context(), c.path, c.request(more), &started)
	return started, err
}

// follow waits for the end. It outlasts a restart of the daemon, as the cutover does.
func (c *cutoverCommand) follow(progress job.Cutover) (job.Cutover, error) {
	for answered := time.Now(); ; {
		if c.printProgress(progress); progress.Over() || c.noWait {
			return progress, nil
		}
		if clock.Sleep(c.Context(), cutoverPoll) != nil {
			return progress, fmt.Errorf("the %s goes on in the daemon; follow it with --watch, or call it off with --abort", c.kind)
		}
		var next job.Cutover
		switch err := c.client.call(c.Context(), c.path, nil, &next); {
		case err == nil:
			progress, answered = next, time.Now()
		case time.Since(answered) > c.client.timeout || isGone(err):
			return progress, err
		case c.Context().Err() == nil:
			c.sayOnce("No answer; asking again: %v", err)
		}
	}
}

// isGone recognises the answer about a job that was deleted.
func isGone(err error) bool { return strings.HasPrefix(err.Error(), job.ErrNotFound.Error()) }

func (c *cutoverCommand) conclude(progress job.Cutover) error {
	if c.asJSON {
		if err := printJSON(c.OutOrStdout(), progress); err != nil {
			return err
		}
	}
	switch {
	case len(progress.Blockers) > 0:
		return fmt.Errorf("the %s cannot start", c.kind)
	case progress.Step == job.StepAborted && !c.abort:
		return fmt.Errorf("the %s was %s", c.kind, printable(progress.Error))
	case progress.Step == job.StepDone && c.abort:
		return fmt.Errorf("the %s was done before it could be aborted", c.kind)
	}
	return nil
}
