package fleet

import (
	"context"
	"errors"
	"fmt"

	"github.com/dorisync/dorisync/internal/cutover"
	"github.com/dorisync/dorisync/internal/job"
	"github.com/dorisync/dorisync/internal/store"
	"github.com/dorisync/dorisync/internal/verify"
)

var errNoWayBack = &job.InvalidError{Problem: "a job from MySQL or PostgreSQL cannot change sides, since nothing replicates from Doris to those; " +
	"'dorisync desync' stops it and hands its tables over"}

func (n *Node) newCutovers() *cutover.Engine {
	return &cutover.Engine{
		Store: n.store, CCR: n.engines.ccr, Log: n.log,
		Verify: func(ctx context.Context, j job.Job, request job.VerifyRequest) job.Verification {
			return verify.Once(ctx, n.engines.ccr.Comparer(j), request, nil)
		},
		Differences: func(ctx context.Context, j job.Job) ([]job.Difference, error) {
			record, err := verify.Read(ctx, n.store, j)
			if err != nil {
				return nil, err
			}
			return record.Verified.Differences, nil
		},
	}
}

// PlanCutover says what a switchover, a failover or a failback would do, and changes nothing.
func (n *Node) PlanCutover(ctx context.Context, name string, request job.CutoverRequest) (job.Cutover, error) {
	j, err := n.reversible(ctx, name, request)
	if err != nil {
		return job.Cutover{}, err
	}
	return n.planCutover(ctx, j, request)
}

func (n *Node) reversible(ctx context.Context, name string, request job.CutoverRequest) (job.Job, error) {
	j, err := n.store.Get(ctx, name)
	if err != nil {
		return j, err
	} else if j.Spec.CDC != nil {
		return j, errNoWayBack
	}
	return j, request.Validate()
}

func (n *Node) planCutover(ctx context.Context, j job.Job, request job.CutoverRequest) (job.Cutover, error) {
	planned, err := n.engines.cutover.Plan(ctx, j, request)
	if err != nil && !errors.Is(err, store.ErrUnavailable) {
		err = job.Refused(fmt.Errorf("a %s cannot be planned: %w", request.Kind, err))
	}
	return planned, err
}

// StartCutover orders one. If one of that kind is under way, it returns that. A failover takes
// the place of a switchover that has yet to promote the target, and of a failover that is being aborted.
func (n *Node) StartCutover(ctx context.Context, name string, request job.CutoverRequest) (job.Cutover, error) {
	seen, err := n.reversible(ctx, name, request)
	if err != nil {
		return job.Cutover{}, err
	}
	var displaced job.Cutover
	if underWay(seen, request.Kind) {
		if displaced, err = n.engines.cutover.Progress(ctx, seen, request.Kind); err != nil || !displaced.GivesWay() {
			return displaced, err
		}
	}
	planned, err := n.planCutover(ctx, seen, request)
	if err != nil {
		return planned, err
	} else if err := cutover.Refusal(planned, request); err != nil {
		return planned, job.Conflict(err)
	}
	now, err := n.store.Now(ctx)
	if err != nil {
		return planned, err
	}
	err = n.change(ctx, name, func(j *job.Job) error {
		switch {
		case underWay(*j, request.Kind) && j.Cutover.Number != displaced.Number:
			return errUnchanged
		case j.ID != seen.ID || j.Promoted != seen.Promoted || j.State() != seen.State() || (j.Cutover == nil) != (seen.Cutover == nil):
			return job.Conflict(errors.New("the job has changed meanwhile; ask again"))
		}
		j.Cutover = &job.CutoverOrder{CutoverRequest: request, Number: max(now.UnixMilli(), j.Epoch+1, displaced.Number+1), ReverseID: job.New(j.Spec).ID}
		return nil
	}, nil)
	if err != nil {
		return planned, err
	}
	return n.Cutover(ctx, name, request.Kind)
}

func underWay(j job.Job, kind job.CutoverKind) bool {
	return j.Cutover != nil && j.Cutover.Kind == kind
}

// Cutover returns a job's latest cutover of a kind.
func (n *Node) Cutover(ctx context.Context, name string, kind job.CutoverKind) (job.Cutover, error) {
	j, err := n.store.Get(ctx, name)
	if err != nil {
		return job.Cutover{}, err
	}
	return n.engines.cutover.Progress(ctx, j, kind)
}

// AbortCutover calls off one that has yet to promote the target. The source gets its writes back.
func (n *Node) AbortCutover(ctx context.Context, name string, kind job.CutoverKind) error {
	return n.amendCutover(ctx, name, kind, func(j job.Job, order *job.CutoverOrder) error {
		if order.Abort = true; j.Promoted && kind != job.Failback {
			return job.Conflict(fmt.Errorf("the target is promoted, so the %s can no longer be aborted; switch back once it is done", kind))
		}
		return nil
	})
}

// Reopen ends the time for which a switchover keeps the old source closed after the promotion.
func (n *Node) Reopen(ctx context.Context, name string) error {
	return n.amendCutover(ctx, name, job.Switchover, func(j job.Job, order *job.CutoverOrder) error {
		if order.Reopen = true; !j.Promoted {
			return job.Conflict(errors.New("the target is not promoted yet; aborting the switchover reopens the source"))
		}
		return nil
	})
}

func (n *Node) amendCutover(ctx context.Context, name string, kind job.CutoverKind, amend func(job.Job, *job.CutoverOrder) error) error {
	return n.change(ctx, name, func(j *job.Job) error {
		if !underWay(*j, kind) {
			return job.Conflict(fmt.Errorf("no %s of the job is under way", kind))
		}
		order := *j.Cutover
		if err := amend(*j, &order); err != nil {
			return err
		} else if order == *j.Cutover {
			return errUnchanged
		}
		j.Cutover = &order
		return nil
	}, nil)
}

// noteCutover adds to a status the cutover that is under way, and what came of an earlier one.
func (n *Node) noteCutover(ctx context.Context, j job.Job, status *job.Status) error {
	if status.Promoted, status.ReversedBy = j.Promoted, j.ReversedBy; j.Cutover == nil {
		return nil
	}
	progress, err := n.engines.cutover.Progress(ctx, j, j.Cutover.Kind)
	status.Cutover = &progress
	return err
}

// abandonCutover is for a job that is being deleted. It returns what is left for the operator to do.
func (n *Node) abandonCutover(ctx context.Context, j job.Job) (warning string) {
	if j.Spec.CDC != nil {
		return ""
	}
	ctx, cancel := context.WithTimeout(ctx, dismantleTimeout)
	defer cancel()
	if err := n.engines.cutover.Abandon(ctx, j); err != nil {
		n.log.Warn("the job is deleted in the middle of a switchover", "job", j.Spec.Name, "error", err)
		return err.Error()
	}
	return ""
}
