package verify

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/dorisync/dorisync/internal/clock"
	"github.com/dorisync/dorisync/internal/job"
	"github.com/dorisync/dorisync/internal/store"
)

const (
	// saveEvery bounds what a restart costs of a verify that finds nothing.
	saveEvery = time.Second
	// watchEvery is how often a repair looks whether its copies are in place.
	watchEvery = 200 * time.Millisecond
)

// A Verifier runs the verifies of one job under one epoch, beside the job's worker.
type Verifier struct {
	Job   job.Job
	Store *store.Store
	Log   *slog.Logger
	// Comparer opens one for the job, and Status is the job's, as its engine gives it.
	Comparer func() Comparer
	Status   func(context.Context) (job.Status, error)
	// Turns is shared by a node's verifiers. Each verify that no operator waits for holds a
	// place in it while it compares.
	Turns chan struct{}

	record  *Record
	savedAt time.Time
}

// A Need is a change to the job, which takes a new epoch and so a new Verifier.
type Need struct {
	// Orders are the repairs of the verify of that Number. With none, the job's VerifyOrder is done with.
	Orders []job.Order
	Number int64
}

// Run returns when it has a need, when ctx ends, or with store.ErrFenced.
func (w *Verifier) Run(ctx context.Context) (Need, error) {
	for since := (time.Time{}); ; {
		need, err := w.session(ctx)
		if err == nil || ctx.Err() != nil || errors.Is(err, store.ErrFenced) {
			return need, err
		}
		if since.IsZero() {
			since = time.Now()
			w.Log.Warn("the job's verifies wait for the store", "error", err)
		}
		if err := clock.Sleep(ctx, job.RetryDelay(since)); err != nil {
			return Need{}, err
		}
	}
}

func (w *Verifier) session(ctx context.Context) (_ Need, err error) {
	if w.record, err = Read(ctx, w.Store, w.Job); err != nil {
		return Need{}, err
	}
	for err == nil {
		switch v := w.record.current(); {
		case w.Job.State() != job.Running && (v == nil || v.Origin != job.ByOperator):
			return Need{}, nil
		case v == nil:
			err = w.idle(ctx)
		case v.Phase != job.PhaseRepairing:
			err = w.compare(ctx, v)
		case w.Job.State() != job.Running:
			v.Error = "the job was stopped before its repairs were checked"
			err = w.conclude(ctx, v)
		case v.Orders != nil:
			return Need{Orders: v.Orders, Number: v.Number}, nil
		default:
			err = w.awaitCopies(ctx, v)
		}
	}
	return Need{}, err
}

func (w *Verifier) save(ctx context.Context, events ...job.Event) error {
	if err := w.record.Save(ctx, w.Store, w.Job, events...); err != nil {
		return err
	}
	for _, event := range events {
		event.Log(ctx, w.Log)
	}
	w.savedAt = time.Now()
	return nil
}

func (w *Verifier) compare(ctx context.Context, v *run) error {
	if v.Origin != job.ByOperator {
		select {
		case w.Turns <- struct{}{}:
			defer func() { <-w.Turns }()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	c := w.Comparer()
	defer c.Close()
	units := v.list(ctx, c)
	if err := w.save(ctx); err != nil {
		return err
	}
	err := v.walk(ctx, c, units, func(u Unit, o Outcome) error {
		w.record.learn(u, v.Request.Depth, o)
		if len(o.Differences) == 0 && time.Since(w.savedAt) < saveEvery {
			return nil
		}
		return w.save(ctx)
	})
	if err != nil {
		return err
	}
	if v.Request.Repair && v.Phase == job.PhaseComparing && v.planRepairs(c) {
		return w.save(ctx)
	}
	return w.conclude(ctx, v)
}

// planRepairs reports whether there are any.
func (v *run) planRepairs(c Comparer) bool {
	byOperator := v.Origin == job.ByOperator
	for _, table := range tablesOf(v.Differences) {
		found := slices.DeleteFunc(slices.Clone(v.Differences), func(d job.Difference) bool { return d.Table != table })
		if !byOperator && slices.ContainsFunc(found, func(d job.Difference) bool { return d.Kind == job.ForeignWrite }) {
			continue
		} else if v.exceeds(found) {
			v.Spared = append(v.Spared, table)
			continue
		}
		if order, ok := c.Remedy(found, byOperator); ok {
			v.Orders, v.Repaired, v.Phase = append(v.Orders, order), append(v.Repaired, found...), job.PhaseRepairing
		}
	}
	return v.Orders != nil
}

// awaitCopies waits until the job has obeyed its orders, and is through with the tables for
// better or worse. A copy that keeps failing ends in a halted table.
func (w *Verifier) awaitCopies(ctx context.Context, v *run) error {
	if err := w.save(ctx); err != nil { // that the orders were given
		return err
	}
	tables := tablesOf(v.Repaired)
	for {
		status, err := w.Status(ctx)
		if err != nil {
			return err
		}
		waiting := slices.ContainsFunc(w.Job.Orders, func(o job.Order) bool { return o.Number > status.Progress.Obeyed })
		if !waiting && !slices.ContainsFunc(status.Tables, func(t job.TableStatus) bool {
			return (t.State == job.TableCopying || t.State == job.TableRepairing) && slices.Contains(tables, t.Name)
		}) {
			break
		}
		if err := clock.Sleep(ctx, watchEvery); err != nil {
			return err
		}
	}
	v.retract(func(table string) bool { return slices.Contains(tables, table) })
	v.Phase, v.After, v.Done = job.PhaseRechecking, nil, 0
	return w.save(ctx)
}

func (w *Verifier) conclude(ctx context.Context, v *run) error {
	v.end(job.PhaseDone)
	w.record.conclude(v)
	event := job.Event{Time: v.Ended, Kind: "verify", Message: fmt.Sprintf("a verify of %s found the target equal", v.Request.Depth)}
	switch {
	case v.Verdict == job.Different:
		event.Kind, event.Table = "warning", v.Differences[0].Table
		event.Message = fmt.Sprintf("a verify of %s found %s; %s", v.Request.Depth, count(len(v.Differences), "difference"), v.Differences[0])
	case v.Error != "":
		event.Message = "a verify failed: " + v.Error
	case !v.Sound():
		event.Message = fmt.Sprintf("a verify of %s left out %s; %s", v.Request.Depth, count(len(v.NotVerified), "place"), v.NotVerified[0])
	case v.Origin == job.ByAudit || v.Origin == job.BySchedule: // which would crowd out all other events
		return w.save(ctx)
	case v.Verdict == job.Unknown:
		event.Message += ", but for what cannot be compared"
	}
	return w.save(ctx, event)
}
