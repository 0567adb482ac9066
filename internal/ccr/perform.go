package ccr

import (
	"context"
	"errors"
	"time"

	"github.com/dorisync/dorisync/internal/ccr/plan"
	"github.com/dorisync/dorisync/internal/clock"
	"github.com/dorisync/dorisync/internal/doris"
	"github.com/dorisync/dorisync/internal/job"
	"github.com/dorisync/dorisync/internal/store"
)

// lateStatementGrace is how long a statement in doubt gets to take effect before it is
// sent again. Killing its connection does not stop one that is already running.
const lateStatementGrace = time.Second

// perform runs one DDL step, exactly once. It does nothing if the step's tables are not as
// we left them, and tells the state so.
func (s *session) perform(ctx context.Context, step plan.Step) error {
	s.layouts.forget(step.Tables)
	before, err := s.observe(ctx, step)
	if err != nil {
		return err
	}
	if !s.state.Admits(step, before) {
		return nil
	}
	return s.send(ctx, step, before.Digest(step.Watch))
}

func (s *session) send(ctx context.Context, step plan.Step, before string) error {
	in := &intent{Step: &step, Before: before}
	if step.Keeps != nil {
		in.KeptBytes = size(ctx, s.target, s.spec.Target.Database, step.Watch[0])
	}
	// Whoever holds a session must not wait for another connection: all of the pool may be held so.
	conn, err := s.target.OpenSession(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	for _, setting := range step.Setup {
		if err := conn.Exec(ctx, setting); doris.Passing(err) {
			return err // any other refusal is from a version that needs no such setting
		}
	}
	in.Session = conn.ID
	if err := s.enterStep(ctx, in); errors.Is(err, job.ErrRecycled) {
		s.state.LostStaged(s.state.Tables[step.Tables[0]], err.Error())
		return s.conclude(ctx)
	} else if err != nil {
		return err
	}
	if err := s.intend(ctx, in); err != nil {
		return err
	}

	s.log.Info("running DDL", "sql", step.SQL)
	s.monitor.wait("the target to run " + step.SQL)
	refusal := conn.Exec(ctx, step.SQL)
	conn.Close()
	if errors.Is(refusal, doris.ErrUnreachable) {
		return refusal
	}
	after, err := s.observe(ctx, step)
	if err != nil {
		return err
	}
	// A refusal with a changed catalog means that an earlier sending has got there first.
	if refusal == nil || errors.Is(refusal, doris.ErrNoChange) || after.Digest(step.Watch) != before {
		return s.finish(ctx, step, after)
	}
	passing := doris.Passing(refusal) || errors.Is(refusal, doris.ErrReplicaDown)
	goOn := !passing || step.OnRefusal == plan.Ignore && !errors.Is(refusal, doris.ErrIndexIsBuilding)
	if goOn && s.state.Refused(step, refusal) {
		s.monitor.succeed()
		refusal = nil
	}
	return errors.Join(refusal, s.conclude(ctx))
}

// enterStep commits, in the ledger, the staging table that a step installs and the table
// that it sets aside.
func (s *session) enterStep(ctx context.Context, in *intent) error {
	var p store.Postings
	if in.Step.Install {
		m := s.state.Tables[in.Step.Tables[0]].Staged
		p.Commit = []job.Entry{s.stagingEntry(m.Name, m.Bytes, place{ID: m.ID, Session: in.Session})}
		in.Staging = p.Commit[0].ID
	}
	if k := in.Step.Keeps; k != nil {
		p.Enter = []job.Entry{s.keptEntry(*k, in.KeptBytes, in.Session)}
		p.Commit = append(p.Commit, p.Enter...)
	}
	if p.Commit == nil {
		return nil
	}
	return s.post(ctx, p)
}

func (s *session) finish(ctx context.Context, step plan.Step, after plan.Outcome) error {
	unexpected := s.state.Finish(step, after)
	if unexpected == nil {
		s.monitor.succeed()
	}
	var ledger store.Postings
	if k := step.Keeps; k != nil { // entered anew, since a pass may have looked before the step ran
		ledger.Enter = []job.Entry{s.keptEntry(*k, s.intent.KeptBytes, doris.SessionID{})}
		ledger.Abandon = []string{ledger.Enter[0].ID}
	}
	return errors.Join(unexpected, s.concludeWith(ctx, ledger))
}

// settleStep cuts off whoever was about to send the step, and then completes it.
func (s *session) settleStep(ctx context.Context) error {
	step, before := *s.intent.Step, s.intent.Before
	if err := s.target.Kill(ctx, s.intent.Session); err != nil {
		return err
	}
	for started := time.Now(); ; {
		now, err := s.observe(ctx, step)
		if err != nil {
			return err
		}
		if now.Digest(step.Watch) != before {
			return s.finish(ctx, step, now)
		}
		if time.Since(started) > lateStatementGrace {
			if !s.state.Admits(step, now) {
				return s.conclude(ctx)
			}
			return s.send(ctx, step, before)
		}
		if err := clock.Sleep(ctx, lateStatementGrace/10); err != nil {
			return err
		}
	}
}

// observe reads the tables that a step watches.
func (s *session) observe(ctx context.Context, step plan.Step) (outcome plan.Outcome, err error) {
	if outcome.Tables, err = s.observeTables(ctx, step.Watch); err != nil || step.Columns == nil || len(outcome.Tables) == 0 {
		return outcome, err
	}
	outcome.Columns, err = s.target.Columns(ctx, s.spec.Target.Database, step.Watch[0])
	return outcome, err
}

func (w *Worker) observeTables(ctx context.Context, names []string) (map[string]plan.Observed, error) {
	catalog, err := w.target.TablesByName(ctx, w.spec.Target.Database, names...)
	if err != nil {
		return nil, err
	}
	tables := map[string]plan.Observed{}
	for _, meta := range catalog.Tables {
		definition, err := w.target.Definition(ctx, w.spec.Target.Database, meta.Name)
		if err != nil && !errors.Is(err, doris.ErrAsyncView) {
			return nil, err
		}
		tables[meta.Name] = plan.Observed{Meta: meta, Definition: definition}
	}
	return tables, nil
}

// observeByID returns the zero value for a table that is gone.
func observeByID(ctx context.Context, c *doris.Cluster, database string, id int64) (plan.Observed, error) {
	catalog, err := c.TablesByID(ctx, database, id)
	if err != nil || catalog.Tables[id] == nil {
		return plan.Observed{}, err
	}
	definition, err := c.Definition(ctx, database, catalog.Tables[id].Name)
	return plan.Observed{Meta: catalog.Tables[id], Definition: definition}, err
}
