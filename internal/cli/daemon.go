package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"time"
	"unicode/utf8"

	"github.com/spf13/pflag"

	"github.com/dorisync/dorisync/internal/api"
	"github.com/dorisync/dorisync/internal/fleet"
	"github.com/dorisync/dorisync/internal/job"
	"github.com/dorisync/dorisync/internal/recycler"
	"github.com/dorisync/dorisync/internal/store"
)

// daemon holds the daemon's settings, whichever command gave them.
type daemon struct {
	listen     string // HOST:PORT
	store      string // as store.Open takes it
	fleet      fleet.Config
	protection protection
	takesOver  string // the store of a ccr-syncer whose jobs `serve` adopts
	// replaces is set when the daemon was started with ccr-syncer's command line.
	replaces *oldSyncer
	features api.Features
	stranded []job.Stranded // by the takeover
	// ready, if set, is called once the daemon answers.
	ready func()
}

// oldSyncer is the ccr-syncer whose place the daemon takes.
type oldSyncer struct {
	store   string // where it kept its jobs, as store.Open takes it
	address string // the host:port that it was known by there
}

// flags adds the flags that `serve` and ccr_syncer's command line have in common.
func (d *daemon) flags(flags *pflag.FlagSet) {
	flags.StringVar(&d.fleet.Name, "node", "", "this node's `NAME`, the same after a restart (default: the host name and the address that it listens on)")
	flags.DurationVar(&d.fleet.Lease, "node-lease", fleet.DefaultLease, "how long this node may be silent before others take its jobs")
	recyclerFlags(flags, &d.fleet.Recycler)
	d.protection.flags(flags)
}

// recyclerFlags are the daemon's settings for its recycler.
func recyclerFlags(flags *pflag.FlagSet, p *recycler.Policy) {
	d := recycler.DefaultPolicy
	flags.DurationVar(&p.Every, "recycle-every", d.Every, "time between the recycler's passes; 0 leaves them to 'dorisync recycle run'")
	flags.DurationVar(&p.Lease, "recycle-lease", d.Lease, "how long the transactions and copies of a job that does not run stay unmarked")
	flags.DurationVar(&p.Wait, "recycle-wait", d.Wait, "time from their mark to their deletion")
	flags.DurationVar(&p.TableWait, "recycle-table-wait", d.TableWait, "time from the mark of a dropped or replaced table to its deletion")
}

func checkNode(config fleet.Config) error {
	if len(config.Name) > job.MaxNameLength || !utf8.ValidString(config.Name) {
		return fmt.Errorf("--node: give at most %d bytes of UTF-8", job.MaxNameLength)
	} else if config.Lease < time.Second || config.Lease > time.Hour {
		return fmt.Errorf("--node-lease %s: give between 1s and 1h", config.Lease)
	}
	return nil
}

func checkRecycler(p recycler.Policy) error {
	if p.Lease < time.Second {
		return fmt.Errorf("--recycle-lease %s is too short to be renewed: give at least 1s", p.Lease)
	} else if min(p.Every, p.Wait, p.TableWait) < 0 {
		return errors.New("--recycle-every, --recycle-wait and --recycle-table-wait cannot be negative")
	}
	return nil
}

// run checks the settings, listens, and serves until ctx ends.
func (d *daemon) run(ctx context.Context, log *slog.Logger) error {
	if err := errors.Join(checkNode(d.fleet), checkRecycler(d.fleet.Recycler), d.protect()); err != nil {
		return err
	}
	l, err := new(net.ListenConfig).Listen(ctx, "tcp", d.listen)
	if err != nil && d.replaces != nil {
		return fmt.Errorf("%w; stop the syncer that has the port, or give another --port", err)
	} else if err != nil {
		return fmt.Errorf("%w; give --listen a free HOST:PORT", err)
	}
	if err = d.serve(ctx, d.protection.secure(l, log), log); err == nil {
		reportLeakedGoroutines(log)
	}
	return err
}

// serve opens the store, joins its fleet, and answers on l until ctx ends.
func (d *daemon) serve(ctx context.Context, l net.Listener, log *slog.Logger) (err error) {
	defer l.Close()
	config, err := d.identify(l.Addr())
	if err != nil {
		return err
	}
	st, err := store.Open(ctx, d.store, d.protection.keys...)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, st.Close()) }()
	if err := d.takeOver(ctx, st, log); err != nil {
		return err
	}
	node, err := fleet.Start(ctx, st, config, log)
	if err != nil {
		return err
	}
	defer node.Close()

	routes := api.Handler(node, version(), d.protection.guard, api.WithFeatures(d.features), api.WithStranded(d.stranded))
	server := api.NewServer(api.WithProbes(node, routes), log)
	server.BaseContext = func(net.Listener) context.Context { return ctx }
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(l) }()
	log.Info("listening on "+l.Addr().String(), "node", config.Name, "store", st.String(), "version", config.Version)
	if d.ready != nil {
		d.ready()
	}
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

// identify completes the node's settings with its name and address.
func (d *daemon) identify(listening net.Addr) (fleet.Config, error) {
	config := d.fleet
	config.Address, config.Version = listening.String(), version()
	if d.replaces != nil {
		config.Address = d.replaces.address
	}
	if config.Name == "" {
		host, err := os.Hostname()
		if err != nil {
			return config, fmt.Errorf("%w; name the node with --node", err)
		}
		config.Name = host + "/" + config.Address
	}
	return config, nil
}
