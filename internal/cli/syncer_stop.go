package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/dorisync/dorisync/internal/pidfile"
)

func stopSyncerCommand() *cobra.Command {
	var home, dir, files, host, port string
	var patience time.Duration
	cmd := &cobra.Command{
		Use: "stop-syncer", Hidden: true,
		Short: "What stop_syncer.sh runs",
		Long:  "Stop the syncers of --files, or else the one of --host and --port, or else all that have a pid file.",
		Args: func(_ *cobra.Command, args []string) error {
			if slices.ContainsFunc(args, func(arg string) bool { return arg != "--grace" }) {
				return errors.New(`name pid files with --files "a.pid b.pid"`)
			}
			return nil
		},
	}
	f := cmd.Flags()
	f.StringVar(&home, "home", packageHome(), "the `FOLDER` that holds bin")
	f.StringVar(&dir, "pid_dir", "", "the `FOLDER` of the pid files (default bin)")
	f.StringVar(&files, "files", "", "the `NAMES` of pid files, with spaces between them")
	f.StringVar(&host, "host", "127.0.0.1", "the syncer's host")
	f.StringVar(&port, "port", "", "the syncer's port")
	f.DurationVar(&patience, "timeout", time.Minute, "how long a syncer may take before it is killed")
	f.Bool("grace", true, "no effect: every stop is graceful")
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		dir = cmp.Or(dir, filepath.Join(home, "bin"))
		names := strings.Fields(files)
		if len(names) == 0 && port != "" {
			names = []string{pidfile.Name(host, port)}
		} else if len(names) == 0 {
			if names, _ = fs.Glob(os.DirFS(dir), "*.pid"); len(names) == 0 {
				return fmt.Errorf("ERROR: %s does not exist; was the syncer started with another --pid_dir?", filepath.Join(dir, "*.pid"))
			}
		}
		for _, name := range names {
			if failure := stopSyncer(cmd, filepath.Join(dir, name), patience); failure != nil {
				err = errors.Join(err, fmt.Errorf("ERROR: %w", failure))
			}
		}
		return err
	}
	return cmd
}

func stopSyncer(cmd *cobra.Command, path string, patience time.Duration) error {
	syncer, err := pidfile.Find(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("%s does not exist", path)
	case errors.Is(err, pidfile.ErrStale) && filepath.Ext(path) == ".pid":
		if failure := pidfile.Clear(cmd.Context(), path); failure != nil {
			return errors.Join(err, failure)
		}
		return fmt.Errorf("%w; removed %s", err, path)
	case err != nil:
		return err
	}
	killed, err := syncer.Stop(cmd.Context(), patience)
	if killed {
		fmt.Fprintf(cmd.OutOrStdout(), "Process %d did not end within %s, and was killed. Its next start settles the step that it was in.\n", syncer.Pid, patience)
	}
	if err == nil {
		fmt.Fprintln(cmd.OutOrStdout(), "stop ccr_syncer, and remove pid file.")
	}
	return err
}
