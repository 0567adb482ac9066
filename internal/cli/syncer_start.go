package cli

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/dorisync/dorisync/internal/pidfile"
	"github.com/dorisync/dorisync/internal/store"
)

// launch is what start_syncer.sh was asked for.
type launch struct {
	background            bool
	home, pidDir, logFile string
	// given holds the script's options that are ccr_syncer's flags too, and args the same in order.
	given map[string]string
	args  []string
}

func startSyncerCommand() *cobra.Command {
	return &cobra.Command{
		Use: "start-syncer", Short: "What start_syncer.sh runs", Hidden: true, DisableFlagParsing: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			l := &launch{given: map[string]string{}}
			set := l.flags()
			var passed []string
			if at := slices.Index(args, "--"); at >= 0 {
				args, passed = args[:at], args[at+1:]
			}
			if err := parseFlags(set, args); errors.Is(err, flag.ErrHelp) {
				printFlags(cmd.OutOrStdout(), "Usage: start_syncer.sh [options] [-- flags of ccr_syncer]\nOptions take one dash or two:", set)
				return errReported
			} else if err != nil {
				return errors.New(err.Error()) // the script's status is 1
			}
			return l.run(cmd, passed)
		},
	}
}

// packageHome is the folder that holds bin, db and log.
func packageHome() string {
	program, _ := os.Executable() // without it, the working folder's parent
	return filepath.Join(filepath.Dir(program), "..")
}

func (l *launch) flags() *flag.FlagSet {
	set := flag.NewFlagSet("start_syncer.sh", flag.ContinueOnError)
	set.SetOutput(io.Discard)
	set.BoolVar(&l.background, "daemon", false, "run in the background, with a pid file")
	set.StringVar(&l.home, "home", packageHome(), "the `FOLDER` that holds bin, db and log")
	set.StringVar(&l.pidDir, "pid_dir", "", "the `FOLDER` of the pid file (default bin)")
	set.StringVar(&l.logFile, "log_dir", "", "the log's `FILE` (default log/HOST_PORT.log)")
	ours := map[string]string{"db_dir": "the SQLite `FILE` (default db/ccr.db)", "log_level": "trace, debug, info, warn or error (default info with --daemon)"}
	newSyncer().set.VisitAll(func(f *flag.Flag) {
		pass := func(value string) error {
			if f.Name == "log_level" && value == "" { // as from a wrapper's unset variable
				return nil
			}
			if l.given[f.Name] = value; f.Name != "db_password" {
				l.args = append(l.args, "-"+f.Name+"="+value)
			}
			return nil
		}
		if b, ok := f.Value.(interface{ IsBoolFlag() bool }); ok && b.IsBoolFlag() && f.Name != "pprof" {
			set.BoolFunc(f.Name, f.Usage, pass)
		} else {
			set.Func(f.Name, cmp.Or(ours[f.Name], f.Usage), pass)
		}
	})
	return set
}

func (l *launch) run(cmd *cobra.Command, passed []string) error {
	if l.given["db_user"] != "" && cmp.Or(l.given["db_type"], "sqlite3") == "sqlite3" {
		return errors.New("sqlite3 is only for local for now; leave out --db_user, or give --db_type")
	}
	if password := l.given["db_password"]; password != "" {
		if err := os.Setenv(store.PasswordVariable, password); err != nil {
			return err
		}
	}
	host, port := cmp.Or(l.given["host"], "127.0.0.1"), cmp.Or(l.given["port"], "9190")
	l.logFile = cmp.Or(l.logFile, filepath.Join(l.home, "log", host+"_"+port+".log"))
	args := slices.Concat(l.defaults(host, port), l.args, passed)
	s := newSyncer()
	if err := s.parse(args); err != nil {
		return err
	} else if s.printVersion {
		fmt.Fprintln(cmd.OutOrStdout(), version())
		return nil
	}
	pidPath := filepath.Join(cmp.Or(l.pidDir, filepath.Join(l.home, "bin")), pidfile.Name(host, port))
	if err := refuseSecond(pidPath); err != nil {
		return err
	}
	log, err := appendToLog(l.logFile)
	if err != nil {
		return err
	}
	defer log.Close()
	fmt.Fprintln(log, "start time:", time.Now().Format(time.UnixDate))
	if l.background {
		return spawn(cmd, filepath.Join(l.home, "bin", syncerProgram), args, log, pidPath)
	}
	if name := l.given["db_name"]; name != "" && name != "ccr" && s.db.kind != "sqlite3" {
		fmt.Fprintf(cmd.ErrOrStderr(), "Without --daemon, ccr-syncer's script ignored --db_name and used ccr. This one uses %s.\n", strconv.Quote(name))
	}
	s.log.toStdout = true
	return s.start(cmd)
}

// defaults are the script's, where they are not the program's, for the options that were not given.
func (l *launch) defaults(host, port string) (args []string) {
	level := "trace"
	if l.background {
		level = "info"
	}
	for _, d := range [][2]string{
		{"host", host}, {"port", port}, {"db_dir", filepath.Join(l.home, "db", "ccr.db")}, {"db_user", ""},
		{"log_level", level}, {"log_filename", l.logFile},
	} {
		if _, given := l.given[d[0]]; !given {
			args = append(args, "-"+d[0]+"="+d[1])
		}
	}
	return args
}
