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
		Short: "Replicate a live write load between two stand-in clusters",
		Long: "Start two stand-in Doris clusters, a write load on the first, and a job that replicates it to the second.\n" +
			"On Ctrl-C or after --duration, compare both sides row by row, and exit 0 only if they match.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if duration < 0 {
				return fmt.Errorf("--duration %s is negative: give a time such as 30s, or 0 to write until Ctrl-C", duration)
			}
			return runDemo(cmd, duration)
		},
	}
	cmd.Flags().DurationVar(&duration, "duration", 30*time.Second, "how long to write; 0 writes until Ctrl-C")
	return cmd
}

// runDemo gives the clusters and the daemon a life of their own: an interrupt ends only the writing.
func runDemo(cmd *cobra.Command, duration time.Duration) (err error) {
	lasting, stopDaemon := context.WithCancel(context.WithoutCancel(cmd.Context()))
	defer stopDaemon()
	dir, err := os.MkdirTemp("", "dorisync-demo-")
	if err != nil {
		return fmt.Errorf("%w; set TMPDIR to a folder that can be written", err)
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	d, err := demo.Start(lasting, cmd.OutOrStdout())
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, d.Close()) }()

	l, err := new(net.ListenConfig).Listen(lasting, "tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	log := slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: slog.LevelWarn}))
	served := make(chan error, 1)
	go func() {
		node := daemon{store: filepath.Join(dir, "dorisync.db"), fleet: fleet.Config{Recycler: recycler.DefaultPolicy}}
		served <- node.serve(lasting, l, log)
	}()

	err = d.Run(cmd.Context(), l.Addr().String(), duration)
	stopDaemon()
	return errors.Join(err, <-served)
}
