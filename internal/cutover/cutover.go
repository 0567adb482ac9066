// Package cutover changes which side of a job takes the writes: a switchover when both are up, a
// failover when the source is gone, and a failback when it has returned.
//
// The operator's order is part of the job, so it moves with the job from node to node, and a Runner
// takes the place of the job's worker until the order is carried out. The Runner stores each step
// under the job's epoch before it begins it, and every step can be repeated.
//
// The promotion is one write of the job itself, which stops it for good. An abort is another, so
// the epoch decides between the two. From then on the job's state stands still, with the versions
// that both sides shared, and the job for the way back is that state turned around.
package cutover

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/dorisync/dorisync/internal/ccr"
	"github.com/dorisync/dorisync/internal/ccr/plan"
	"github.com/dorisync/dorisync/internal/doris"
	"github.com/dorisync/dorisync/internal/job"
	"github.com/dorisync/dorisync/internal/store"
)

// Engine plans and runs the cutovers of jobs between Doris clusters.
type Engine struct {
	Store *store.Store
	CCR   *ccr.Engine
	// Verify compares a job's sides while its worker runs.
	Verify func(context.Context, job.Job, job.VerifyRequest) job.Verification
	// Differences are those that the job's verifies have found, and that still stand.
	Differences func(context.Context, job.Job) ([]job.Difference, error)
	Log         *slog.Logger
}

// A job stores its latest record of each kind, and these.
const (
	standstillItem = "cutover/standstill"
	quotaItem      = "cutover/quota"
	sessionItems   = "cutover/session/"
)

func recordItem(kind job.CutoverKind) string { return "cutover/" + string(kind) }

// Progress returns a job's latest cutover of a kind, or job.ErrNoCutover.
func (e *Engine) Progress(ctx context.Context, j job.Job, kind job.CutoverKind) (job.Cutover, error) {
	r, err := e.record(ctx, j, kind)
	if err == nil && r.Number == 0 {
		err = fmt.Errorf("%w: %s", job.ErrNoCutover, kind)
	}
	return r.shown(j), err
}

func (e *Engine) record(ctx context.Context, j job.Job, kind job.CutoverKind) (r record, err error) {
	err = e.Store.Item(ctx, j, recordItem(kind), &r)
	return r.under(j, kind), err
}

// Abandon gives the source of a job that is being deleted its writes back, if a cutover has taken them.
func (e *Engine) Abandon(ctx context.Context, j job.Job) error {
	s := e.open(j)
	defer s.release()
	return s.newLatch().open(ctx)
}

// sides is a job with the clients of its clusters.
type sides struct {
	*Engine
	job            job.Job
	source, target *doris.Cluster
	release        func()
}

func (e *Engine) open(j job.Job) *sides {
	s := &sides{Engine: e, job: j}
	s.source, s.target, s.release = e.CCR.Clusters(j.Spec)
	return s
}

// state reads the job's state, without the items that start with skip.
func (s *sides) state(ctx context.Context, skip string) (*plan.State, error) {
	items, err := s.Store.Items(ctx, s.job, skip)
	if err != nil {
		return nil, err
	}
	state, err := plan.Restore(s.job, items)
	if err == nil {
		s.source.Remember(state.SourceFrontends)
		s.target.Remember(state.TargetFrontends)
	}
	return state, err
}

// store writes items under the job's epoch, with events.
func (s *sides) store(ctx context.Context, items map[string]any, events ...job.Event) error {
	if err := s.Store.Save(ctx, s.job, store.Change{Items: items, Events: events}); err != nil {
		return err
	}
	for _, event := range events {
		event.Log(ctx, s.Log.With("job", s.job.Spec.Name))
	}
	return nil
}

// pinned runs statements that must not arrive late, on a connection whose id is stored first. It
// cuts off the last connection of that purpose, which a runner that has lost the job may hold.
func (s *sides) pinned(ctx context.Context, c *doris.Cluster, purpose string, use func(*doris.Session) error) error {
	var last doris.SessionID
	if err := s.Store.Item(ctx, s.job, sessionItems+purpose, &last); err != nil {
		return err
	}
	if last != (doris.SessionID{}) {
		if err := s.store(ctx, nil); err != nil { // if this passes, that one is no successor's
			return err
		} else if err := c.Kill(ctx, last); err != nil {
			return err
		}
	}
	session, err := c.OpenSession(ctx)
	if err != nil {
		return err
	}
	defer session.Close()
	if err := s.store(ctx, map[string]any{sessionItems + purpose: session.ID}); err != nil {
		return err
	}
	return use(session)
}
