package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/spf13/cobra"

	"github.com/dorisync/dorisync/internal/api"
	"github.com/dorisync/dorisync/internal/fleet"
	"github.com/dorisync/dorisync/internal/recycler"
	"github.com/dorisync/dorisync/internal/store"
)

const defaultListen = "127.0.0.1:9190"

func serveCommand() *cobra.Command {
	var listen, path, levelName string
	var policy recycler.Policy
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the daemon",
		Long:  "Run the daemon. It takes ccr-syncer's HTTP routes, and keeps its jobs in a SQLite file.",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			var level slog.Level
			if level.UnmarshalText([]byte(levelName)) != nil {
				return fmt.Errorf("--log-level %q: use debug, info, warn or error", levelName)
			}
			if path == "" {
				return errors.New("--store is empty: give the path of a SQLite file, which need not exist")
			}
			if err := checkRecycler(policy); err != nil {
				return err
			}
			l, err := new(net.ListenConfig).Listen(cmd.Context(), "tcp", listen)
			if err != nil {
				return fmt.Errorf("%w; give --listen a free HOST:PORT", err)
			}
			return serve(cmd.Context(), l, path, policy, slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: level})))
		},
	}
	cmd.Flags().StringVar(&listen, "listen", defaultListen, "`HOST:PORT` to serve HTTP on")
	cmd.Flags().StringVar(&path, "store", "dorisync.db", "`PATH` of the SQLite file that holds the jobs")
	cmd.Flags().StringVar(&levelName, "log-level", "info", "debug, info, warn or error")
	recyclerFlags(cmd.Flags(), &policy)
	return cmd
}

// serve runs the daemon on l until ctx ends.
func serve(ctx context.Context, l net.Listener, path string, policy recycler.Policy, log *slog.Logger) (err error) {
	defer l.Close()
	st, err := store.Open(ctx, path)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, st.Close()) }()
	node, err := fleet.Start(ctx, st, policy, log)
	if err != nil {
		return err
	}
	defer node.Close()

	server := &http.Server{
		Handler:     api.Handler(node, version()),
		BaseContext: func(net.Listener) context.Context { return ctx },
		ReadTimeout: 30 * time.Second, IdleTimeout: 2 * time.Minute,
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(l) }()
	log.Info("listening on "+l.Addr().String(), "store", path, "version", version())
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	log.Info("stopping")
	draining, cancel := context.WithTimeout(context.WithoutCancel(ctx), 15*time.Second)
	defer cancel()
	if server.Shutdown(draining) != nil {
		return server.Close()
	}
	return nil
}
