package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/dorisync/dorisync/internal/job"
)

const (
	dismantleTimeout = 5 * time.Second
	desyncTimeout    = 30 * time.Minute // Doris goes partition by partition
	maxOrders        = 10_000           // that wait
)

// Pause stops a job after its current step.
func (n *Node) Pause(ctx context.Context, name string) error {
	return n.change(ctx, name, func(j *job.Job) error {
		j.Paused = true
		return nil
	}, nil)
}

// Resume lets a paused job go on, and has any job try its failed copies again.
func (n *Node) Resume(ctx context.Context, name string) error {
	status, err := n.Status(ctx, name)
	if err != nil {
		return err
	}
	return n.change(ctx, name, func(j *job.Job) error {
		switch {
		case j.Desynced:
			synced := *j
			synced.Desynced = false
			return cmp.Or(j.CheckChange(synced, false), job.Conflict(errors.New("the job is desynced; 'dorisync sync' starts it again")))
		case retryable(status):
			if err := addOrder(j, job.Order{Kind: job.RetryCopy}, status); err != nil {
				return err
			}
		case !j.Paused:
			return errUnchanged
		}
		j.Paused = false
		return nil
	}, nil)
}

func retryable(status job.Status) bool {
	return slices.ContainsFunc(status.Tables, func(t job.TableStatus) bool { return t.Retryable })
}

// Order tells a job to do something once. A paused job does it when it is resumed.
func (n *Node) Order(ctx context.Context, name string, order job.Order) error {
	status, err := n.Status(ctx, name)
	if err != nil {
		return err
	}
	if order.Kind == job.SkipBinlog && status.Stream != nil {
		return &job.InvalidError{Problem: "only a job from Doris can skip a record; set on_unfit, or have the table copied again"}
	}
	if order.Kind == job.CopyTable && !slices.ContainsFunc(status.Tables, func(t job.TableStatus) bool {
		return t.State != job.TableGone && t.TargetName != "" && (t.Name == order.Table || t.TargetName == order.Table)
	}) {
		return &job.InvalidError{Problem: fmt.Sprintf("job %s replicates no table %q", name, order.Table)}
	}
	return n.change(ctx, name, func(j *job.Job) error { return addOrder(j, order, status) }, nil)
}

// addOrder also forgets the orders that the job has acted on.
func addOrder(j *job.Job, order job.Order, status job.Status) error {
	waiting := slices.DeleteFunc(slices.Clone(j.Orders), func(o job.Order) bool { return o.Number <= status.Progress.Obeyed })
	if len(waiting) >= maxOrders {
		return &job.InvalidError{Problem: fmt.Sprintf("%d orders wait already; let the job run first", len(waiting))}
	}
	order.Number = max(j.Epoch, status.Progress.Obeyed) + 1
	if len(waiting) > 0 { // one epoch can bring several
		order.Number = max(order.Number, waiting[len(waiting)-1].Number+1)
	}
	waiting = append(waiting, order)
	j.Orders = waiting
	return nil
}

// Desync ends a job's writes for good, or until Sync, and hands its tables over for use.
func (n *Node) Desync(ctx context.Context, name string) error { return n.markSynced(ctx, name, false) }

// Sync undoes Desync. Tables that were written to meanwhile are halted.
func (n *Node) Sync(ctx context.Context, name string) error { return n.markSynced(ctx, name, true) }

func (n *Node) markSynced(ctx context.Context, name string, synced bool) error {
	return n.change(ctx, name, func(j *job.Job) error {
		j.Desynced = !synced
		if synced { // another job may have been given its target meanwhile
			return n.checkTarget(ctx, j.Spec)
		}
		return nil
	}, func(j job.Job) error {
		ctx, cancel := context.WithTimeout(ctx, desyncTimeout)
		defer cancel()
		return n.engines.of(j.Spec).MarkSynced(ctx, j, synced)
	})
}

// Delete removes a job, even if its clusters cannot be reached. Its target tables stay.
func (n *Node) Delete(ctx context.Context, name string) error {
	_, err := n.Remove(ctx, name)
	return err
}

// Remove is Delete for a caller that can tell its user what was left behind.
func (n *Node) Remove(ctx context.Context, name string) (job.Deletion, error) {
	deleted := job.Deletion{Name: name}
	err := n.change(ctx, name, func(j *job.Job) error {
		j.Paused, j.Cutover, j.Verify = true, j.Cutover.ForDeletion(), nil // so that no node runs it again, if this one gets no further
		return nil
	}, func(j job.Job) error {
		ctx := context.WithoutCancel(ctx)
		deleted.Warning = n.abandonCutover(ctx, j)
		dismantling, cancel := context.WithTimeout(ctx, dismantleTimeout)
		defer cancel()
		if err := n.engines.of(j.Spec).Dismantle(dismantling, j); err != nil {
			n.log.Warn("the job may have left something behind for the recycler", "job", name, "id", j.ID, "error", err)
			deleted.Warning = cmp.Or(deleted.Warning, err.Error())
		}
		return n.store.Delete(ctx, j)
	})
	return deleted, err
}
