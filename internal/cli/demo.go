package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/dorisync/dorisync/internal/fleet"
	"github.com/dorisync/dorisync/internal/recycler"
	"github.com/dorisync/dorisync/internal/sandbox/demo"
)

func demoCommand() *cobra.Command {
	var duration time.Duration
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Try dorisync out with no Doris",
		Long: "Start two stand-in Doris clusters, a write load on the first, and a job that replicates it to the second.\n" +
			"On Ctrl-C or after --duration, compare both sides row by row, and exit 0 only if they match.\n\n" +
			"With --from, stream a MySQL, MariaDB or PostgreSQL database of your own into one stand-in, which keeps its rows in\n" +
			"memory. On Ctrl-C the job is deleted, with the slot and the publication that it made. The password can come from\n" +
			passwordVariable("source") + ".",
		Example: "  dorisync demo\n  dorisync demo --from postgres://me@localhost/shop --include 'order*'",
		Args:    withoutJobURL(cobra.NoArgs),
	}
	cmd.Flags().DurationVar(&duration, "duration", 30*time.Second, "how long to run; 0 runs until Ctrl-C, which is the default with --from")
	settings := addSettings(cmd.Flags(), demos)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		request, err := settings.request()
		switch {
		case err != nil:
			return err
		case duration < 0:
			return fmt.Errorf("--duration %s is negative: give a time such as 30s, or 0 to write until Ctrl-C", duration)
		case len(request) == 0:
			return runDemo(cmd, duration)
		case !cmd.Flags().Changed("duration"):
			duration = 0
		}
		return runOwnDemo(cmd, request, duration)
	}
	return cmd
}

// runDemo gives the clusters a life of their own: an interrupt ends only the writing.
func runDemo(cmd *cobra.Command, duration time.Duration) (err error) {
	d, err := demo.Start(context.WithoutCancel(cmd.Context()), cmd.OutOrStdout())
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, d.Close()) }()
	return withDemoDaemon(cmd, slog.LevelWarn, func(address string) error { return d.Run(cmd.Context(), address, duration) })
}

// withDemoDaemon runs a daemon on a temporary store for as long as use runs, interrupted or not.
func withDemoDaemon(cmd *cobra.Command, level slog.Level, use func(address string) error) (err error) {
	lasting, stop := context.WithCancel(context.WithoutCancel(cmd.Context()))
	defer stop()
	dir, err := os.MkdirTemp("", "dorisync-demo-")
	if err != nil {
		return fmt.Errorf("%w; set TMPDIR to a folder that can be written", err)
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	l, err := new(net.ListenConfig).Listen(lasting, "tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	log := slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: level}))
	served := make(chan error, 1)
	go func() {
		node := daemon{store: filepath.Join(dir, "dorisync.db"), fleet: fleet.Config{Recycler: recycler.DefaultPolicy}}
		served <- node.serve(lasting, l, log)
	}()

	err = use(l.Addr().String())
	stop()
	return errors.Join(err, <-served)
}
