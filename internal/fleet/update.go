package fleet

import (
	"context"
	"encoding/json"
	"errors"
	"reflect"
	"slices"

	"github.com/dorisync/dorisync/internal/job"
)

// Update changes a job's spec, and has the job try its halted tables again.
// edit may run more than once, each time on a copy of its own.
func (n *Node) Update(ctx context.Context, name string, edit func(*job.Spec) error) error {
	status, err := n.Status(ctx, name)
	if err != nil {
		return err
	}
	return n.change(ctx, name, func(j *job.Job) error {
		before := j.Spec
		if err := n.respecify(ctx, j, edit); err != nil {
			return err
		}
		// A job from Doris knows no view that it left out, so only an order tells it to look for them.
		if reselects := before.CDC == nil && !samePatterns(before, j.Spec); !reselects && !retryable(status) {
			return nil
		}
		return addOrder(j, job.Order{Kind: job.RetryCopy}, status)
	}, nil)
}

// RehearseUpdate is Update, but stores nothing. So edit sees the job's secrets, which Job does not show.
func (n *Node) RehearseUpdate(ctx context.Context, name string, edit func(*job.Spec) error) error {
	j, err := n.store.Get(ctx, name)
	if err != nil {
		return err
	} else if err := n.respecify(ctx, &j, edit); !errors.Is(err, errUnchanged) {
		return err
	}
	return nil
}

// respecify gives j an edited copy of its spec, unless that is unchanged or has to be refused.
func (n *Node) respecify(ctx context.Context, j *job.Job, edit func(*job.Spec) error) error {
	var spec job.Spec
	if body, err := json.Marshal(j.Spec); err != nil {
		return err
	} else if err := json.Unmarshal(body, &spec); err != nil {
		return err
	}
	if err := edit(&spec); err != nil {
		return err
	} else if reflect.DeepEqual(spec, j.Spec) {
		return errUnchanged
	}
	if err := spec.Validate(); err != nil {
		return err
	} else if err := j.Spec.CheckSuccessor(spec); err != nil {
		return err
	} else if err := n.checkReferences(spec); err != nil {
		return err
	}
	// A cutover has judged, or will judge, the tables that the job had.
	if (j.Cutover != nil || j.Promoted) && !samePatterns(spec, j.Spec) {
		return job.Conflict(errors.New("the job is changing sides, or has done so, and so its tables are fixed"))
	}
	j.Spec = spec
	return n.checkTarget(ctx, spec)
}

func samePatterns(a, b job.Spec) bool {
	return slices.Equal(a.Include, b.Include) && slices.Equal(a.Exclude, b.Exclude)
}
