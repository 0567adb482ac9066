package fleet

import (
	"context"
	"errors"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/dorisync/dorisync/internal/job"
)

// listWidth is how many jobs List asks about at once.
const listWidth = 16

// List returns the Status of each job. With lag it asks their sources too, as Describe does.
func (n *Node) List(ctx context.Context, lag bool) ([]job.Status, error) {
	names, err := n.Names(ctx)
	if err != nil {
		return nil, err
	}
	read := n.Status
	if lag {
		read = n.Describe
	}
	statuses := make([]job.Status, len(names))
	g, ctx := errgroup.WithContext(ctx)
	g.SetLimit(listWidth)
	for i, name := range names {
		g.Go(func() (err error) {
			if statuses[i], err = read(ctx, name); errors.Is(err, job.ErrNotFound) { // deleted meanwhile
				return nil
			}
			return err
		})
	}
	err = g.Wait()
	return slices.DeleteFunc(statuses, func(s job.Status) bool { return s.Name == "" }), err
}

// Spec returns a job's spec, without its secrets.
func (n *Node) Spec(ctx context.Context, name string) (job.Spec, error) {
	j, err := n.store.Get(ctx, name)
	return j.Spec.Redacted(), err
}
