package cli

import "github.com/spf13/cobra"

func desyncCommand() *cobra.Command {
	c := newJobCommand(&cobra.Command{
		Use:   "desync JOB",
		Short: "End a job's writes, and hand its tables over for use",
		Long: "Stop a job where it stands, and clear is_being_synced on the target's tables. 'dorisync sync' undoes that.\n" +
			"To move an application to the target, use 'dorisync switchover' or 'dorisync failover', which leave a way back.",
		Example: "  dorisync wait shop && dorisync desync shop --yes",
	}, 1, 1)
	confirm := confirmation(c.Command)
	c.RunE = func(_ *cobra.Command, args []string) error {
		name := printable(args[0])
		if err := confirm("Stop the job " + name + ", whether or not it has caught up?"); err != nil {
			return err
		}
		return c.tell(jobPath(args[0], "desync"), nil, "Stopped the job "+name+". Its tables are yours.")
	}
	return c.Command
}

func syncCommand() *cobra.Command {
	c := newJobCommand(&cobra.Command{
		Use:     "sync JOB",
		Short:   "Undo a desync",
		Long:    "Let a job have its tables again. Those that were written to meanwhile are halted.",
		Example: "  dorisync sync shop",
	}, 1, 1)
	c.RunE = func(_ *cobra.Command, args []string) error {
		return c.tell(jobPath(args[0], "sync"), nil, "The job "+printable(args[0])+" has its tables again.")
	}
	return c.Command
}
