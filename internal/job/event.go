package job

import (
	"context"
	"log/slog"
	"slices"
	"time"
)

// Event is something that an operator may want to know afterwards.
type Event struct {
	Time    time.Time `json:"time"`
	Kind    string    `json:"kind"`
	Table   string    `json:"table,omitempty"`
	Message string    `json:"message"`
}

// troubles are the kinds of event after which the target may not follow its source.
var troubles = []string{"error", "warning", "foreign_change", "halted", "gone", "copy_failed", "approval_needed", "binlog_expired"}

// Log writes the event to a job's log.
func (e Event) Log(ctx context.Context, log *slog.Logger) {
	level, args := slog.LevelInfo, []any{"event", e.Kind}
	if slices.Contains(troubles, e.Kind) {
		level = slog.LevelWarn
	}
	if e.Table != "" {
		args = append(args, "table", e.Table)
	}
	log.Log(ctx, level, e.Message, args...)
}
