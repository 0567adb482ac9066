package cli

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"

	"gopkg.in/natefinch/lumberjack.v2"
)

const levelFatal = slog.LevelError + 4

var syncerLevels = map[string]slog.Level{
	"trace": slog.LevelDebug, "debug": slog.LevelDebug, "info": slog.LevelInfo, "warn": slog.LevelWarn, "warning": slog.LevelWarn,
	"error": slog.LevelError, "fatal": levelFatal, "panic": levelFatal,
}

// syncerLog is the log as ccr-syncer's flags give it.
type syncerLog struct {
	level              slog.Level
	format             logFormat
	file               string
	toStderr, toStdout bool // as well as to the file
	files, days        int
	megabytes          int
}

func (l *syncerLog) flags(f *flag.FlagSet) {
	l.level = slog.LevelDebug
	f.Func("log_level", "trace, debug, info, warn, error or fatal (default debug)", func(name string) error {
		var ok bool
		if l.level, ok = syncerLevels[strings.ToLower(name)]; !ok {
			return errors.New("use trace, debug, info, warn, error or fatal")
		}
		return nil
	})
	f.Var(&l.format, "log_format", logFormatUsage)
	f.StringVar(&l.file, "log_filename", "", "the log's `FILE` (default standard output)")
	f.BoolVar(&l.toStderr, "log_also_to_stderr", false, "copy the file's lines to standard error")
	f.IntVar(&l.megabytes, "log_max_size", 1024, "the `MB` at which the file is rotated")
	f.IntVar(&l.files, "log_retain_num", 30, "how many rotated files to keep")
	f.IntVar(&l.days, "log_retain_days", 7, "for how long")
}

func (l *syncerLog) open(stdout, stderr io.Writer) (_ *slog.Logger, closeLog func(), _ error) {
	if l.file == "" {
		return l.logger(stdout), func() {}, nil
	}
	// lumberjack would fail in silence, and only at the first line.
	probe, err := appendToLog(l.file)
	if err != nil {
		return nil, nil, err
	}
	_ = probe.Close()
	rotating := &lumberjack.Logger{Filename: l.file, MaxSize: l.megabytes, MaxBackups: l.files, MaxAge: l.days, LocalTime: true}
	outputs := []io.Writer{rotating}
	if l.toStdout {
		outputs = append(outputs, stdout)
	}
	if l.toStderr {
		outputs = append(outputs, stderr)
	}
	return l.logger(io.MultiWriter(outputs...)), func() { _ = rotating.Close() }, nil
}

func (l *syncerLog) logger(out io.Writer) *slog.Logger {
	if l.format {
		return l.format.logger(out, l.level)
	}
	return slog.New(newLineHandler(out, l.level))
}

func appendToLog(path string) (*os.File, error) {
	_ = os.MkdirAll(filepath.Dir(path), 0o755) // if that fails, so does the file
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644)
	if err != nil {
		return nil, fmt.Errorf("%w; give the log a file that can be written (--log_dir names a file too)", err)
	}
	return file, nil
}

// lineHandler writes ccr-syncer's lines: [time] LEVEL message key=value line=file:n.
// A text handler renders the attributes, into the shared line.
type lineHandler struct {
	slog.Handler
	*line
}

type line struct {
	mu    sync.Mutex
	attrs strings.Builder
	out   io.Writer
}

func newLineHandler(out io.Writer, level slog.Level) lineHandler {
	l := &line{out: out}
	return lineHandler{slog.NewTextHandler(&l.attrs, &slog.HandlerOptions{Level: level}), l}
}

func (h lineHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return lineHandler{h.Handler.WithAttrs(attrs), h.line}
}

func (h lineHandler) WithGroup(name string) slog.Handler {
	return lineHandler{h.Handler.WithGroup(name), h.line}
}

func (h lineHandler) Handle(ctx context.Context, r slog.Record) error {
	level := r.Level.String()
	if r.Level == levelFatal {
		level = "FATAL"
	}
	head := fmt.Sprintf("[%s] %5s %s", r.Time.Format("2006-01-02 15:04:05.000"), level, printable(r.Message))
	caller, _ := runtime.CallersFrames([]uintptr{r.PC}).Next()
	r.Message = ""

	h.mu.Lock()
	defer h.mu.Unlock()
	h.attrs.Reset()
	if err := h.Handler.Handle(ctx, r); err != nil {
		return err
	}
	_, attrs, _ := strings.Cut(strings.TrimSuffix(h.attrs.String(), "\n"), ` msg=""`)
	_, err := fmt.Fprintf(h.out, "%s%s line=%s/%s:%d\n", head, attrs, filepath.Base(filepath.Dir(caller.File)), filepath.Base(caller.File), caller.Line)
	return err
}
