package cli

import (
	"errors"
	"io"
	"log/slog"
	"strings"
)

// A logFormat is the value of --log-format: whether lines are JSON.
type logFormat bool

const logFormatUsage = "text, or json for one object a line"

func (f *logFormat) Set(name string) error {
	if *f = logFormat(strings.EqualFold(name, "json")); !bool(*f) && !strings.EqualFold(name, "text") {
		return errors.New("use text or json")
	}
	return nil
}

func (f *logFormat) String() string {
	if *f {
		return "json"
	}
	return "text"
}

func (*logFormat) Type() string { return "FORMAT" }

func (f *logFormat) logger(out io.Writer, level slog.Level) *slog.Logger {
	options := &slog.HandlerOptions{Level: level}
	if *f {
		return slog.New(slog.NewJSONHandler(out, options))
	}
	return slog.New(slog.NewTextHandler(out, options))
}
