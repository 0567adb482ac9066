package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/dorisync/dorisync/internal/api"
	"github.com/dorisync/dorisync/internal/fleet"
	"github.com/dorisync/dorisync/internal/job"
	"github.com/dorisync/dorisync/internal/store"
)

const defaultListen = "127.0.0.1:9190"

func serveCommand() *cobra.Command {
	var listen, levelName string
	var config fleet.Config
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the daemon",
		Long: "Run the daemon. It takes ccr-syncer's HTTP routes, and keeps its jobs in a SQLite file, in MySQL or in PostgreSQL.\n" +
			"Daemons on one MySQL or PostgreSQL store share its jobs, and take over each other's.\n" +
			"The store's password can come from " + store.PasswordVariable + ".",
		Args: withoutURL(cobra.NoArgs),
	}
	location := storeFlag(cmd.Flags())
	cmd.Flags().StringVar(&listen, "listen", defaultListen, "`HOST:PORT` to serve HTTP on")
	cmd.Flags().StringVar(&levelName, "log-level", "info", "debug, info, warn or error")
	cmd.Flags().StringVar(&config.Name, "node", "", "this node's `NAME`, the same after a restart (default: the host name and the --listen address)")
	cmd.Flags().DurationVar(&config.Lease, "node-lease", fleet.DefaultLease, "how long this node may be silent before others take its jobs")
	recyclerFlags(cmd.Flags(), &config.Recycler)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		var level slog.Level
		if level.UnmarshalText([]byte(levelName)) != nil {
			return fmt.Errorf("--log-level %q: use debug, info, warn or error", levelName)
		}
		location, err := location()
		if err = errors.Join(err, checkNode(config), checkRecycler(config.Recycler)); err != nil {
			return err
		}
		l, err := new(net.ListenConfig).Listen(cmd.Context(), "tcp", listen)
		if err != nil {
			return fmt.Errorf("%w; give --listen a free HOST:PORT", err)
		}
		log := slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: level}))
		if err = serve(cmd.Context(), l, location, config, log); err == nil {
			reportLeftovers(log)
		}
		return err
	}
	return cmd
}

func checkNode(config fleet.Config) error {
	if len(config.Name) > job.MaxNameLength || !utf8.ValidString(config.Name) {
		return fmt.Errorf("--node: give at most %d bytes of UTF-8", job.MaxNameLength)
	} else if config.Lease < time.Second || config.Lease > time.Hour {
		return fmt.Errorf("--node-lease %s: give between 1s and 1h", config.Lease)
	}
	return nil
}

// serve runs the daemon on l until ctx ends.
func serve(ctx context.Context, l net.Listener, location string, config fleet.Config, log *slog.Logger) (err error) {
	defer l.Close()
	config.Address, config.Version = l.Addr().String(), version()
	if config.Name == "" {
		host, err := os.Hostname()
		if err != nil {
			return fmt.Errorf("%w; name the node with --node", err)
		}
		config.Name = host + "/" + config.Address
	}
	st, err := store.Open(ctx, location)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, st.Close()) }()
	node, err := fleet.Start(ctx, st, config, log)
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
	log.Info("listening on "+config.Address, "node", config.Name, "store", st.String(), "version", config.Version)
	select {
	case err := <-failed:
		return err
	case <-node.Life().Done():
		err = fmt.Errorf("store %s: %w", st, context.Cause(node.Life()))
	case <-ctx.Done():
	}
	log.Info("stopping")
	go node.Close() // the jobs' handover does not wait for slow clients
	draining, cancel := context.WithTimeout(context.WithoutCancel(ctx), 15*time.Second)
	defer cancel()
	if server.Shutdown(draining) != nil {
		return errors.Join(err, server.Close())
	}
	return err
}
