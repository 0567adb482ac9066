package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/dorisync/dorisync/internal/pidfile"
)

// A daemon that finds starterVariable set has a pipe to its starter as descriptor 3. It writes
// readyWord and any warnings there, or else its error, and closes it.
const (
	starterVariable = "DORISYNC_STARTER"
	readyWord       = "ready\n"
	startPatience   = time.Minute
)

// starter is the daemon's end of that pipe. It is nil if nobody waits.
type starter struct{ pipe *os.File }

func takeStarter() *starter {
	if os.Getenv(starterVariable) == "" {
		return nil
	}
	return &starter{os.NewFile(3, "starter")}
}

func (s *starter) ready(warnings string) { s.tell(readyWord + warnings) }
func (s *starter) failed(err error)      { s.tell(err.Error()) }

func (s *starter) tell(news string) {
	if s != nil {
		_, _ = s.pipe.WriteString(news) // it may have been told, or have stopped waiting
		_ = s.pipe.Close()
	}
}

func refuseSecond(pidPath string) error {
	running, err := pidfile.Find(pidPath)
	if err == nil {
		return fmt.Errorf("Syncer running as process %d. Stop it first.", running.Pid) //nolint:revive,staticcheck // ccr-syncer's words
	} else if errors.Is(err, pidfile.ErrStale) || errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// spawn starts the daemon in a session of its own, and returns once it listens or has failed.
func spawn(cmd *cobra.Command, program string, args []string, log *os.File, pidPath string) error {
	news, pipe, err := os.Pipe()
	if err != nil {
		return err
	}
	defer news.Close()
	child := exec.CommandContext(context.WithoutCancel(cmd.Context()), program, args...)
	child.Env, child.ExtraFiles = append(os.Environ(), starterVariable+"=1"), []*os.File{pipe}
	child.Stdout, child.Stderr, child.SysProcAttr = log, log, detached()
	err = startRecorded(cmd.Context(), child, pidPath)
	if err = errors.Join(err, pipe.Close()); err != nil {
		return err
	}

	waiting, cancel := context.WithTimeout(cmd.Context(), startPatience)
	defer cancel()
	context.AfterFunc(waiting, func() { _ = news.Close() })
	switch said, err := io.ReadAll(news); {
	case err != nil:
		fmt.Fprintf(cmd.OutOrStdout(), "Syncer is still starting as process %d; see %s\n", child.Process.Pid, log.Name())
	case strings.HasPrefix(string(said), readyWord):
		fmt.Fprintf(cmd.OutOrStdout(), "Syncer started as process %d; its log is %s\n", child.Process.Pid, log.Name())
		fmt.Fprint(cmd.ErrOrStderr(), string(said[len(readyWord):]))
	default:
		if ended := child.Wait(); len(said) == 0 {
			said = fmt.Append(nil, ended)
		}
		return errors.Join(fmt.Errorf("the syncer did not start: %s; see %s", said, log.Name()), pidfile.Clear(cmd.Context(), pidPath))
	}
	return nil
}

// startRecorded starts a process and writes its pid file, or does neither.
func startRecorded(ctx context.Context, child *exec.Cmd, pidPath string) error {
	dir := filepath.Dir(pidPath)
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return fmt.Errorf("%w; give --pid_dir a folder that can be written", err)
	}
	unlock, err := pidfile.Lock(ctx, dir)
	if err != nil {
		return err
	}
	defer unlock()
	if err := refuseSecond(pidPath); err != nil {
		return err
	}
	if err := child.Start(); err != nil {
		return err
	}
	if err := pidfile.Write(pidPath, child.Process.Pid); err != nil {
		return errors.Join(fmt.Errorf("%w; give --pid_dir a folder that can be written", err), child.Process.Kill())
	}
	return nil
}
