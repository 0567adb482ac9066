package fleet

import (
	"context"
	"errors"
	"slices"
	"time"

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

// Names lists the jobs.
func (n *Node) Names(ctx context.Context) ([]string, error) {
	jobs, err := n.store.List(ctx)
	var names []string
	for _, j := range jobs {
		names = append(names, j.Spec.Name)
	}
	return names, err
}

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

// Nodes lists the store's nodes, each with its jobs.
func (n *Node) Nodes(ctx context.Context) ([]job.Node, error) {
	survey, err := n.store.Survey(ctx)
	if err != nil {
		return nil, err
	}
	placements, err := n.store.Placements(ctx)
	jobs := map[string][]string{}
	for _, p := range placements {
		jobs[p.Node] = append(jobs[p.Node], p.Name)
	}
	nodes := []job.Node{}
	for _, node := range survey.Nodes {
		if node.Jobs = append([]string{}, jobs[node.Name]...); !n.store.Shared() {
			node.Expires = time.Time{}
		}
		nodes = append(nodes, node)
	}
	return nodes, err
}
