package cli

import (
	"fmt"
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/dorisync/dorisync/internal/store"
)

const defaultListen = "127.0.0.1:9190"

func serveCommand() *cobra.Command {
	var d daemon
	var levelName string
	var format logFormat
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the daemon",
		Long: "Run the daemon. It takes ccr-syncer's HTTP routes, and keeps its jobs in a SQLite file, in MySQL or in PostgreSQL.\n" +
			"Daemons on one MySQL or PostgreSQL store share its jobs, and take over each other's.\n" +
			"The store's password can come from " + store.PasswordVariable + ".",
		Example: "  dorisync serve\n  dorisync serve --listen :9190 --admin-token-file admin.token\n" +
			"  dorisync serve --store postgres://dorisync@db.example.com/dorisync --node a",
		Args: withoutStoreURL(cobra.NoArgs),
	}
	location := storeFlag(cmd.Flags())
	cmd.Flags().StringVar(&d.listen, "listen", defaultListen, "`HOST:PORT` to serve HTTP on")
	cmd.Flags().StringVar(&levelName, "log-level", "info", "debug, info, warn or error")
	cmd.Flags().Var(&format, "log-format", logFormatUsage)
	cmd.Flags().StringVar(&d.takesOver, "take-over", "", "adopt the jobs in ccr-syncer's store at this `LOCATION`, written as for --store")
	d.flags(cmd.Flags())
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		var level slog.Level
		if level.UnmarshalText([]byte(levelName)) != nil {
			return fmt.Errorf("--log-level %q: use debug, info, warn or error", levelName)
		}
		if d.store, err = location(); err != nil {
			return err
		}
		return d.run(cmd.Context(), format.logger(cmd.ErrOrStderr(), level))
	}
	return cmd
}
