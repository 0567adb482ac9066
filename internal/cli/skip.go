package cli

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"
)

func skipCommand() *cobra.Command {
	c := newJobCommand(&cobra.Command{
		Use:   "skip JOB COMMIT_SEQ",
		Short: "Have a job from Doris pass over one record",
		Long: "Pass over one record of the source's binlog, as 'dorisync pending' lists them. The target never gets that change by\n" +
			"this record, so it may differ until the table is copied again. 'dorisync resync' is the safe way past a record that fails.",
		Example: "  dorisync pending standby --no-loads\n  dorisync skip standby 90211",
	}, 2, 2)
	confirm := confirmation(c.Command)
	c.RunE = func(_ *cobra.Command, args []string) error {
		seq, err := strconv.ParseInt(args[1], 10, 64)
		if err != nil {
			return errors.New("a commit seq is a number; 'dorisync pending' lists them")
		} else if err := confirm(fmt.Sprintf("Skip the record %d? The target may then differ from the source.", seq)); err != nil {
			return err
		}
		return c.tell(jobPath(args[0], "skip"), request{"commit_seq": seq}, fmt.Sprintf("The job %s will skip the record %d.", printable(args[0]), seq))
	}
	return c.Command
}
