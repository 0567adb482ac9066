package cdc

import (
	"context"
	"errors"
	"time"

	"github.com/dorisync/dorisync/internal/cdc/source"
	"github.com/dorisync/dorisync/internal/doris"
	"github.com/dorisync/dorisync/internal/job"
	"github.com/dorisync/dorisync/internal/store"
)

// prepare takes a session from the stored state to tables that are in line, and a reader.
func (s *session) prepare(ctx context.Context) error {
	defer s.monitor.wait("the source and the target, to start")()
	if err := s.engine.store.Renew(ctx, s.job, s.engine.lease, true); err != nil {
		return err
	} else if err := s.settle(ctx); err != nil {
		return err
	}
	s.state.Obey()
	loads := s.entry(job.EntryTransactions, labelPrefix(s.job.ID)+"*", place{})
	if err := s.checkpointWith(ctx, nil, store.Postings{Enter: []job.Entry{loads}}); err != nil {
		return err
	}
	if !s.state.Begun {
		if err := s.begin(ctx); err != nil {
			return err
		}
	}
	s.cursor = cursorAt(s.state.Progress)
	s.monitor.move(s.state.Position, s.state.SourceTime)
	missing, err := s.missingTables(ctx)
	if errors.Is(err, doris.ErrNoDatabase) {
		err = s.target.Exec(ctx, "CREATE DATABASE IF NOT EXISTS "+doris.Name(s.spec.Target.Database))
	}
	if s.vanish(missing); err != nil {
		return err
	} else if err := s.align(ctx); err != nil {
		return err
	}
	return s.claimReader(ctx)
}

// begin fixes the job's position before it looks at the tables, so that it misses no change.
func (s *session) begin(ctx context.Context) (err error) {
	var start source.Position
	if s.state.Streams() {
		given := s.spec.CDC.Position
		if s.state.Again {
			given = ""
			s.Release() // a slot that is in use cannot be mended
		}
		defer s.disown(ctx, &err)
		if start, err = s.source.Establish(ctx, given); err != nil {
			return err
		}
	}
	tables, at, err := s.source.Survey(ctx)
	if err != nil {
		return err
	}
	s.state.Begin(start, at, tables)
	s.nextSurvey = time.Now().Add(s.spec.ReconcileInterval)
	return s.checkpoint(ctx)
}

// disown is for a worker that was frozen while its job was deleted. It may have made the slot since.
func (s *session) disown(ctx context.Context, failure *error) {
	if *failure == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), windDownTimeout)
	defer cancel()
	if j, err := s.engine.store.Get(ctx, s.spec.Name); errors.Is(err, job.ErrNotFound) || err == nil && j.ID != s.job.ID {
		if err := s.source.Dismantle(ctx); err != nil {
			s.log.Warn("the deleted job may have left its slot behind", "error", err)
		}
	}
}
