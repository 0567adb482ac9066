package cdc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/dorisync/dorisync/internal/cdc/plan"
	"github.com/dorisync/dorisync/internal/clock"
	"github.com/dorisync/dorisync/internal/doris"
	"github.com/dorisync/dorisync/internal/job"
	"github.com/dorisync/dorisync/internal/store"
)

const (
	// lateStatementGrace is how long a statement in doubt gets to take effect before it is
	// taken for lost.
	lateStatementGrace = time.Second
	// alterTimeout is Doris's own for a schema change. A session that has waited that long starts over.
	alterTimeout    = 30 * 24 * time.Hour
	defaultReplicas = 3
)

// A statement is a step that may have been sent.
type statement struct {
	*plan.Step
	Session doris.SessionID `json:"session"`
	Before  string          `json:"before"` // the step's digest
}

// align brings the Doris tables in line with the state. No batch is under way.
func (s *session) align(ctx context.Context) error {
	target := &catalog{session: s, ctx: ctx}
	for again := true; again; {
		again = false // a step for one table can upset another
		for _, t := range s.state.Sorted() {
			for s.lanes[t.Source.ID] == nil || s.lanes[t.Source.ID].table != t {
				step, err := s.state.Next(t, target)
				if err == nil && step != nil {
					again, err = true, s.perform(ctx, step)
				}
				if err != nil {
					return err
				} else if step == nil {
					break
				}
			}
		}
	}
	if s.state.Changed() {
		if err := s.checkpoint(ctx); err != nil {
			return err
		}
	}
	s.openLanes(ctx)
	return nil
}

// perform sends a statement on a connection whose id is stored first, so that a successor can
// cut off a worker that has stalled in between.
func (s *session) perform(ctx context.Context, step *plan.Step) error {
	defer s.monitor.wait("the target to change table " + step.On)()
	if err := s.closeLanes(ctx, []int64{step.Number}); err != nil {
		return err
	}
	before, err := s.digest(ctx, step)
	if err != nil {
		return err
	}
	conn, err := s.target.OpenSession(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	sent := &statement{Step: step, Session: conn.ID, Before: before}
	if err := s.checkpointWith(ctx, &intent{Step: sent}, s.postingsBefore(step)); errors.Is(err, job.ErrRecycled) {
		return s.startOver(ctx, step)
	} else if err != nil {
		return err
	}

	refusal := conn.Exec(ctx, step.SQL)
	if refusal == nil && !step.Repeatable {
		if after, err := s.digest(ctx, step); err != nil {
			return err
		} else if after == before {
			refusal = fmt.Errorf("the target has cancelled the statement %s", step.SQL)
		}
	}
	switch {
	case refusal == nil:
		return s.conclude(ctx, step, true)
	case ctx.Err() != nil || errors.Is(refusal, doris.ErrUnreachable):
		return refusal
	case doris.Passing(refusal):
		return cmp.Or(s.settleStatement(ctx, sent), refusal)
	case errors.Is(refusal, doris.ErrNoTable):
		s.state.Vanish(s.state.Tables[step.Number], step.On)
	default:
		s.state.Refused(step, refusal)
	}
	return s.conclude(ctx, step, false)
}

// startOver is for a staging table that the recycler has taken while the job had no worker.
func (s *session) startOver(ctx context.Context, step *plan.Step) error {
	fresh, err := s.newSession(ctx)
	if err != nil {
		return err
	}
	fresh.state.RecopyFor(job.ForDrift, fresh.state.Tables[step.Number], "the recycler has taken its copy")
	return cmp.Or(fresh.checkpoint(ctx), errAgain)
}

// digest waits for a step's table to be at rest, and sums it up.
func (s *session) digest(ctx context.Context, step *plan.Step) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, alterTimeout)
	defer cancel()
	database := s.spec.Target.Database
	for pause := 20 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		info, err := s.target.Describe(ctx, database, step.On)
		if info == nil || err != nil {
			return step.Digest(nil), err
		}
		if altering, err := s.target.Altering(ctx, database, step.On); err != nil {
			return "", err
		} else if !altering {
			info, err = s.target.Describe(ctx, database, step.On)
			return step.Digest(info), err
		}
		// A schema change waits for every load that was open when it began.
		if err := cmp.Or(s.sweep(ctx), clock.Sleep(ctx, pause)); err != nil {
			return "", err
		}
	}
}

// settleStatement cuts a statement's connection off, and looks whether it has taken effect.
func (s *session) settleStatement(ctx context.Context, sent *statement) error {
	defer s.monitor.wait("the target to change table " + sent.On)()
	if err := s.target.Kill(ctx, sent.Session); err != nil {
		return err
	}
	for deadline := time.Now().Add(lateStatementGrace); ; {
		now, err := s.digest(ctx, sent.Step)
		if err != nil {
			return err
		} else if done := now != sent.Before && !sent.Repeatable; done || time.Now().After(deadline) {
			return s.conclude(ctx, sent.Step, done)
		} else if err := clock.Sleep(ctx, lateStatementGrace/10); err != nil {
			return err
		}
	}
}

func (s *session) postingsBefore(step *plan.Step) (p store.Postings) {
	if step.Makes != "" {
		p.Enter = append(p.Enter, s.entry(job.EntryStaging, step.Makes, place{Table: step.Makes}))
	}
	if step.Uses != "" {
		p.Commit = append(p.Commit, s.entry(job.EntryStaging, step.Uses, place{Table: step.Uses}))
	}
	if r := step.Retires; r != nil {
		kept := s.entry(job.EntryTable, r.Name, place{Table: r.Name})
		kept.Name, kept.Cause = r.Was, r.Cause
		p.Enter, p.Abandon = append(p.Enter, kept), []string{kept.ID}
	}
	return p
}

// conclude closes a step's intent.
func (s *session) conclude(ctx context.Context, step *plan.Step, done bool) error {
	var p store.Postings
	switch uses := []string{s.job.Entry(job.EntryStaging, step.Uses).ID}; {
	case done && step.Uses != "":
		p.Forget = uses
	case step.Uses != "":
		p.Release = uses
	case !done && step.Makes != "":
		p.Abandon = []string{s.job.Entry(job.EntryStaging, step.Makes).ID}
	}
	if done {
		s.state.Done(step)
	}
	return s.checkpointWith(ctx, nil, p)
}

// A catalog is the plan's view of the target, for one alignment.
type catalog struct {
	*session
	ctx      context.Context
	replicas *int
}

func (c *catalog) Describe(table string) (*doris.TableInfo, error) {
	return c.target.Describe(c.ctx, c.spec.Target.Database, table)
}

func (c *catalog) HasRows(table string) (bool, error) {
	return c.target.HasRows(c.ctx, c.spec.Target.Database, table)
}

// Replicas lets a job run on a cluster that is too small for Doris's default.
func (c *catalog) Replicas() int {
	if c.replicas == nil {
		c.replicas = new(int)
		// An account that may not count the BEs gets Doris's default, or its refusal.
		if live, err := c.target.LiveBackends(c.ctx); err == nil && 0 < live && live < defaultReplicas {
			*c.replicas = live
			c.state.Note("schema", nil, "new tables get %d replicas, since the target has no more live BEs; the property replication_num chooses", live)
		}
	}
	return *c.replicas
}
