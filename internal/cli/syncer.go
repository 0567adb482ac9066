package cli

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/pprof"
	"os"
	"os/signal"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/dorisync/dorisync/internal/api"
)

const (
	syncerProgram = "ccr_syncer"
	syncerVerb    = "ccr-syncer"
)

// Args returns the arguments for Main from a whole command line. Under the name ccr_syncer,
// a line without a command is ccr-syncer's.
func Args(line []string) []string {
	if filepath.Base(line[0]) == syncerProgram && (len(line) == 1 || strings.HasPrefix(line[1], "-")) {
		return append([]string{syncerVerb}, line[1:]...)
	}
	return line[1:]
}

// syncerCommands are ccr_syncer itself, and what its scripts run.
func syncerCommands() []*cobra.Command {
	run := &cobra.Command{
		Use:     syncerVerb + " [-flag=value ...]",
		Short:   "Run the daemon with ccr-syncer's flags, as this program does under the name ccr_syncer",
		Example: "  dorisync " + syncerVerb + " -db_dir=db/ccr.db -port=9190",

		DisableFlagParsing: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			s := newSyncer()
			switch err := s.parse(args); {
			case errors.Is(err, flag.ErrHelp):
				printFlags(cmd.OutOrStdout(), "Usage of "+syncerProgram+":", s.set)
				return nil
			case err != nil:
				return err
			case s.printVersion:
				fmt.Fprintln(cmd.OutOrStdout(), version())
				return nil
			}
			return s.start(cmd)
		},
	}
	return []*cobra.Command{run, startSyncerCommand(), stopSyncerCommand(), desyncScriptCommand()}
}

func printFlags(out io.Writer, heading string, set *flag.FlagSet) {
	fmt.Fprintln(out, heading)
	set.SetOutput(out)
	set.PrintDefaults()
}

// A usageError ends the process with status 2, as a Go program's bad flag does.
type usageError struct{ error }

// start runs the daemon in this process.
func (s *syncer) start(cmd *cobra.Command) error {
	starter := takeStarter()
	log, closeLog, err := s.log.open(cmd.OutOrStdout(), cmd.ErrOrStderr())
	if err != nil {
		starter.failed(err)
		return err
	}
	defer closeLog()

	ctx, stop := signal.NotifyContext(cmd.Context(), syscall.SIGQUIT)
	defer stop()
	context.AfterFunc(ctx, stop)
	logHangups(ctx, log)
	log.Info("ccr start, version: " + version())
	s.noteIdleFlags(ctx, log)
	s.ready = func() {
		if s.pprof {
			s.serveProfiles(ctx, log)
		}
		starter.ready(strandedWarnings(s.stranded))
	}
	if err = s.run(ctx, log); err != nil {
		log.Log(ctx, levelFatal, err.Error())
		starter.failed(err)
	}
	return err
}

func logHangups(ctx context.Context, log *slog.Logger) {
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	go func() {
		defer signal.Stop(hangups)
		for {
			select {
			case <-hangups:
				log.Info("receive signal: hangup")
			case <-ctx.Done():
				return
			}
		}
	}()
}

// serveProfiles leaves out the profiler's copy of the command line, which may hold a password.
// A port that is taken does not keep the jobs from running.
func (s *syncer) serveProfiles(ctx context.Context, log *slog.Logger) {
	l, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort(s.host, strconv.Itoa(s.pprofPort)))
	if err != nil {
		log.Warn("the profiler does not run; give another -pprof_port", "error", err)
		return
	}
	mux := http.NewServeMux()
	mux.HandleFunc("/debug/pprof/", pprof.Index)
	mux.HandleFunc("/debug/pprof/profile", pprof.Profile)
	mux.HandleFunc("/debug/pprof/symbol", pprof.Symbol)
	mux.HandleFunc("/debug/pprof/trace", pprof.Trace)
	server := api.NewServer(s.protection.guard.Protect(mux), log)
	context.AfterFunc(ctx, func() { _ = server.Close() })
	go func() { _ = server.Serve(s.protection.secure(l, log)) }() // until it is closed
}
