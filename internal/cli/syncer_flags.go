package cli

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/dorisync/dorisync/internal/api"
	"github.com/dorisync/dorisync/internal/store"
)

// syncer is the daemon as ccr-syncer's flags and config file describe it.
type syncer struct {
	daemon
	set *flag.FlagSet

	host                string
	port, pprofPort     int
	pprof, printVersion bool
	configFile          string
	db                  syncerStore
	log                 syncerLog
	// idle says of each flag that has no effect why not.
	idle map[string]string
}

func newSyncer() *syncer {
	s := &syncer{set: flag.NewFlagSet(syncerProgram, flag.ContinueOnError), idle: map[string]string{}}
	f := s.set
	f.SetOutput(io.Discard)
	f.StringVar(&s.host, "host", "127.0.0.1", "the name that this syncer goes by; it listens on all interfaces")
	f.IntVar(&s.port, "port", 9190, "the HTTP port")
	f.StringVar(&s.listen, "listen", "", "listen on this `HOST:PORT` alone")
	f.StringVar(&s.configFile, "config_file", "", "a `FILE` of flag=value lines, which override the command line")
	f.BoolVar(&s.printVersion, "version", false, "print the version")
	f.BoolVar(&s.pprof, "pprof", false, "serve Go's profiler on -host")
	f.IntVar(&s.pprofPort, "pprof_port", 6060, "the profiler's port")
	s.db.flags(f)
	s.log.flags(f)
	s.tuningFlags()
	s.idleFlags()

	shared := pflag.NewFlagSet("", pflag.ContinueOnError)
	s.flags(shared)
	shared.VisitAll(func(p *pflag.Flag) {
		f.Var(sharedFlag{shared, p}, strings.ReplaceAll(p.Name, "-", "_"), p.Usage)
		if f.Lookup(p.Name) == nil {
			f.Var(sharedFlag{shared, p}, p.Name, "the same with underscores")
		}
	})
	return s
}

// sharedFlag is one of `serve`'s flags in Go's spelling.
type sharedFlag struct {
	set  *pflag.FlagSet
	flag *pflag.Flag
}

func (f sharedFlag) Set(value string) error { return f.set.Set(f.flag.Name, value) }
func (f sharedFlag) IsBoolFlag() bool       { return f.flag.NoOptDefVal != "" }

func (f sharedFlag) String() string {
	if f.flag == nil {
		return ""
	}
	return f.flag.DefValue
}

func (s *syncer) tuningFlags() {
	f, t := s.set, &s.fleet.Tuning
	f.DurationVar(&t.ConnectTimeout, "connect_timeout", 10*time.Second, "the time for a Thrift connection to open")
	f.DurationVar(&t.CallTimeout, "rpc_timeout", 30*time.Second, "the time for an FE to answer a Thrift call")
	f.DurationVar(&t.CommitTimeout, "commit_txn_timeout", 33*time.Second, "the same for a commit")
	f.IntVar(&t.SQLConns, "fe_max_open_conns", 20, "SQL connections to an FE under one account, at least 4")
	f.DurationVar(&t.SQLConnLifetime, "fe_max_conn_lifetime", 0, "how long each is used; 0 is no limit")
	f.IntVar(&t.BackendConns, "max_ingest_concurrency_per_backend", 48, "ingests in flight on a target BE under one account")
	f.IntVar(&t.TxnsAhead, "max_pipeline_ingesting_num", 16, "a job's open transactions on its target")
	f.IntVar(&t.CopiesPerTarget, "max_backup_restore_concurrency_per_target", 10, "copies under way to one FE address; 0 is no limit")
}

const cleanFeature = "feature_clean_table_and_partitions"

// shapingFeatures are the toggles that change what ccr-syncer's target holds, but not ours.
var shapingFeatures = map[string]string{
	"feature_filter_storage_medium": "each job has the option storage_medium",
	"feature_skip_rollup_binlogs":   "rollups are always replicated",
}

func (s *syncer) idleFlags() {
	idle := func(name, why string) string {
		s.idle[name] = why
		return "no effect: " + why
	}
	f := s.set
	f.Int("db_max_open_conns", 20, idle("db_max_open_conns", fmt.Sprintf("the store gets at most %d connections", store.MaxConnections)))
	f.Int64("mysql_max_allowed_packet", 1<<30, idle("mysql_max_allowed_packet", "the server's own limit is used"))
	f.Int("binlog_batch_size", 16, idle("binlog_batch_size", "records are fetched ahead, once for all jobs on a database"))
	f.Duration("binlog_gap_resync_cooldown", time.Hour, idle("binlog_gap_resync_cooldown", "a gap recopies only what changed in it"))
	f.String("local_repo_name", "", idle("local_repo_name", "snapshots stay on the source's BEs"))
	for name, on := range api.DefaultFeatures() {
		if name == cleanFeature {
			f.BoolVar(&s.fleet.Tuning.CleanTarget, name, on, "a full copy sets aside the target's tables that the source lacks")
		} else {
			f.Bool(name, on, idle(name, cmp.Or(shapingFeatures[name], "it picks a path inside ccr-syncer")))
		}
	}
}

// noteIdleFlags logs each flag that was given in vain.
func (s *syncer) noteIdleFlags(ctx context.Context, log *slog.Logger) {
	s.set.Visit(func(f *flag.Flag) {
		level := slog.LevelInfo
		if shapingFeatures[f.Name] != "" && f.Value.String() != f.DefValue {
			level = slog.LevelWarn
		}
		if why, ok := s.idle[f.Name]; ok {
			log.Log(ctx, level, fmt.Sprintf("-%s has no effect in dorisync: %s", f.Name, why))
		}
	})
}

// parse reads the command line and then the config file, and works out the daemon's settings.
func (s *syncer) parse(args []string) error {
	if err := parseFlags(s.set, args); err != nil || s.printVersion {
		return err
	}
	if s.configFile != "" {
		if err := readConfig(s.configFile, s.set); err != nil {
			return err
		}
		s.protection.secrets.Own = append(s.protection.secrets.Own, s.configFile)
	}
	location, err := s.db.location()
	if err = errors.Join(err, s.checkNumbers()); err != nil {
		return err
	}
	port := strconv.Itoa(s.port)
	s.store, s.listen = location, cmp.Or(s.listen, ":"+port)
	s.replaces = &oldSyncer{store: location, address: s.host + ":" + port}
	s.features = api.DefaultFeatures()
	for name := range s.features {
		s.features[name] = s.set.Lookup(name).Value.String() == "true"
	}
	return nil
}

// parseFlags quotes no argument that is not a flag, since it may be half of a password.
func parseFlags(set *flag.FlagSet, args []string) error {
	switch err := set.Parse(args); {
	case errors.Is(err, flag.ErrHelp):
		return err
	case err != nil:
		return usageError{fmt.Errorf("%w; see '%s -help'", err, set.Name())}
	case set.NArg() > 0:
		return usageError{fmt.Errorf("argument %d is no flag; write -name=value, also for true and false", len(args)-set.NArg()+1)}
	}
	return nil
}

func (s *syncer) checkNumbers() error {
	t := &s.fleet.Tuning
	t.SQLConns, t.SQLConnLifetime = max(0, t.SQLConns), max(0, t.SQLConnLifetime) // ccr-syncer's "no limit"
	for name, port := range map[string]int{"port": s.port, "pprof_port": s.pprofPort, "db_port": s.db.port} {
		if port < 0 || port >= 1<<16 {
			return fmt.Errorf("-%s %d is no port: give a number up to 65535", name, port)
		}
	}
	switch {
	case min(t.ConnectTimeout, t.CallTimeout, t.CommitTimeout) < 0:
		return errors.New("-connect_timeout, -rpc_timeout and -commit_txn_timeout cannot be negative")
	case min(t.BackendConns, t.TxnsAhead) < 1:
		return errors.New("-max_ingest_concurrency_per_backend and -max_pipeline_ingesting_num must be at least 1")
	case min(s.log.files, s.log.days) < 0:
		return errors.New("-log_retain_num and -log_retain_days cannot be negative; 0 keeps every file")
	}
	return nil
}
