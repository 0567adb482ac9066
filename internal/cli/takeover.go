package cli

import (
	"context"
	"errors"
	"log/slog"

	"github.com/dorisync/dorisync/internal/job"
	"github.com/dorisync/dorisync/internal/legacy"
	"github.com/dorisync/dorisync/internal/store"
)

// takeOver adopts the jobs of the ccr-syncer that the daemon replaces, or was pointed at.
// It notes those that it has to leave.
func (d *daemon) takeOver(ctx context.Context, st *store.Store, log *slog.Logger) error {
	location := d.takesOver
	if d.replaces != nil {
		location = d.replaces.store
	} else if location == "" {
		return nil
	}
	old, err := store.Connect(ctx, location, false)
	if err != nil {
		return err
	}
	defer old.Close()
	d.stranded, err = legacy.Takeover{From: old, To: st, Log: log}.Run(ctx)
	if errors.Is(err, legacy.ErrNoSyncer) && d.replaces != nil {
		return nil // a new installation
	}
	return err
}

// strandedWarnings gives each stranded job a line.
func strandedWarnings(stranded []job.Stranded) (lines string) {
	for _, one := range stranded {
		lines += "WARNING: " + printable(one.Problem()) + "\n"
	}
	return lines
}
