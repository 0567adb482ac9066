// Package cdc streams MySQL, MariaDB and PostgreSQL into Doris. Package plan decides what
// becomes of tables and values, packages mysql and postgres read them, and this package
// moves the rows and performs the statements, writing every effect down before it happens.
package cdc

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/dorisync/dorisync/internal/cdc/mysql"
	"github.com/dorisync/dorisync/internal/cdc/plan"
	"github.com/dorisync/dorisync/internal/cdc/postgres"
	"github.com/dorisync/dorisync/internal/cdc/source"
	"github.com/dorisync/dorisync/internal/doris"
	"github.com/dorisync/dorisync/internal/job"
	"github.com/dorisync/dorisync/internal/secret"
	"github.com/dorisync/dorisync/internal/store"
)

// Engine runs CDC jobs, and holds their readers.
type Engine struct {
	store   *store.Store
	lease   time.Duration // of its jobs' ledger entries
	secrets secret.Resolver
	log     *slog.Logger
	open    func(source.Config) source.Source
	readers *readers
}

// NewEngine returns an engine that keeps its jobs' state in st.
func NewEngine(st *store.Store, lease time.Duration, secrets secret.Resolver, log *slog.Logger) *Engine {
	return &Engine{store: st, lease: lease, secrets: secrets, log: log, open: openSource, readers: newReaders(readerPatience)}
}

func openSource(config source.Config) source.Source {
	if config.Spec.Kind() == job.Postgres {
		return postgres.Open(config)
	}
	return mysql.Open(config)
}

// source returns a job's source. Its password is the one of this moment.
func (e *Engine) source(j job.Job) (_ source.Source, err error) {
	spec := j.Spec.WithDefaults()
	if spec.Source, err = e.secrets.Resolve(spec.Source); err != nil {
		return nil, err
	}
	return e.open(source.Config{Spec: spec, JobID: j.ID, Epoch: j.Epoch}), nil
}

func (e *Engine) target(at job.Endpoint) *doris.Cluster {
	return doris.Open(e.secrets.Doris("target", at))
}

// stored reads a job's state, but for the items that start with skip.
func (e *Engine) stored(ctx context.Context, j job.Job, skip string) (*plan.State, error) {
	items, err := e.store.Items(ctx, j, skip)
	if err != nil {
		return nil, err
	}
	return plan.Restore(j, items)
}

// MarkSynced only winds the job down: a CDC job's tables are ordinary ones all along.
func (e *Engine) MarkSynced(ctx context.Context, j job.Job, _ bool) error {
	e.WindDown(ctx, j, false)
	return nil
}

// WindDown does for a job that is not to run what its worker would have done on Stop.
func (e *Engine) WindDown(ctx context.Context, j job.Job, _ bool) {
	w := e.newWorker(j)
	defer w.target.Close()
	w.windDown(ctx)
}

// Dismantle removes what a job with no worker has left: its slot and publication, open loads
// and staging tables. What cannot be removed now is in the ledger, for the recycler.
func (e *Engine) Dismantle(ctx context.Context, j job.Job) error {
	w := e.newWorker(j)
	defer w.target.Close()
	var onSource error
	if j.Spec.Kind() == job.Postgres && j.Spec.CDC.Start.Streams() {
		// The entry stays, in case that a frozen worker is about to make the slot.
		slot := w.entry(job.EntrySlot, "of job "+j.Spec.Name, place{Source: &j.Spec, Epoch: j.Epoch})
		if err := w.save(ctx, store.Change{Ledger: store.Postings{Enter: []job.Entry{slot}}}); err != nil {
			return err
		}
		if onSource = e.Remove(ctx, slot); onSource != nil {
			onSource = fmt.Errorf("its slot holds WAL until the recycler drops it: %w", onSource)
		}
	}
	return errors.Join(onSource, w.idle(ctx, func(s *session) error {
		for _, t := range s.state.Sorted() {
			if t.Staging != nil {
				s.state.Halt(t, "the job is being deleted")
			}
		}
		return s.checkpoint(ctx)
	}))
}
