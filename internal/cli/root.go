// Package cli holds dorisync's commands and their flags. The files named syncer* give ccr-syncer's
// command line and scripts.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
)

// Main runs the command that args name and returns the process's exit status.
// The first interrupt asks the command to stop; a second one ends the process.
func Main(args []string, stdout, stderr io.Writer) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop)

	root := rootCommand(stdout, stderr)
	root.SetArgs(args)
	err := root.ExecuteContext(ctx)
	if err == nil {
		return 0
	} else if !errors.Is(err, errReported) {
		fmt.Fprintln(stderr, "dorisync:", err)
	}
	return exitStatusOf(err)
}

func rootCommand(stdout, stderr io.Writer) *cobra.Command {
	root := &cobra.Command{
		Use:   "dorisync",
		Short: "Keep Apache Doris in step with another Doris, or with MySQL, MariaDB or PostgreSQL",
		Example: "  dorisync demo\n  dorisync serve\n  dorisync create shop --from mysql://repl@db1/shop --to doris://root@fe1/shop\n" +
			"  dorisync status shop --watch\n  source <(dorisync completion bash)",
		Version:       version(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.SetOut(stdout)
	root.SetErr(stderr)
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see '%s --help'", err, cmd.CommandPath())
	})
	root.AddCommand(demoCommand(), serveCommand(), nodesCommand(), recycleCommand(), storeCommand(), handbackCommand(), sandboxCommand())
	addJobCommands(root)
	root.AddCommand(append(syncerCommands(), enableBinlogCommand())...)
	addCompletion(root)
	return root
}
