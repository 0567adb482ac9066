package fleet

import (
	"context"

	"github.com/dorisync/dorisync/internal/job"
)

// Name is the name that this node goes by.
func (n *Node) Name() string { return n.self.Name }

// Job returns a job as it is stored, without its secrets.
func (n *Node) Job(ctx context.Context, name string) (job.Job, error) {
	j, err := n.store.Get(ctx, name)
	j.Spec = j.Spec.Redacted()
	return j, err
}

// Jobs is Job for every job in the store.
func (n *Node) Jobs(ctx context.Context) ([]job.Job, error) {
	jobs, err := n.store.List(ctx)
	for i := range jobs {
		jobs[i].Spec = jobs[i].Spec.Redacted()
	}
	return jobs, err
}
