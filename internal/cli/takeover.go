package cli

import (
	"context"
	"errors"
	"log/slog"

	"github.com/dorisync/dorisync/internal/legacy"
	"github.com/dorisync/dorisync/internal/store"
)

// takeOver adopts the jobs of the ccr-syncer that the daemon replaces, or was pointed at.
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
	err = legacy.Takeover{From: old, To: st, Log: log}.Run(ctx)
	if errors.Is(err, legacy.ErrNoSyncer) && d.replaces != nil {
		return nil // a new installation
	}
	return err
}
