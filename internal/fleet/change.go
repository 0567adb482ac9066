package fleet

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/dorisync/dorisync/internal/job"
	"github.com/dorisync/dorisync/internal/store"
)

// changeAttempts bounds how often a command starts over because another node got in first.
const changeAttempts = 20

var errUnchanged = errors.New("nothing to change")

// change is the shape of nearly every command: edit the job, store it under a new epoch, do
// what else there is to do, and let it run again if it is to. The epoch fences the job's
// worker on whatever node, and that node's next poll starts a new one.
// An edit that returns errUnchanged ends the command with success.
func (n *Node) change(ctx context.Context, name string, edit func(*job.Job) error, then func(job.Job) error) error {
	return n.command(ctx, name, func(s *seat) (err error) {
		var id string // an attempt that was overtaken must not go on to a new job of the name
		same := func(j *job.Job) error {
			if id = cmp.Or(id, j.ID); id != j.ID {
				return job.ErrNotFound
			}
			return edit(j)
		}
		for range changeAttempts {
			if err = n.tryChange(ctx, s, name, same, then); !errors.Is(err, store.ErrFenced) {
				break
			}
		}
		if errors.Is(err, errUnchanged) {
			return nil
		}
		return err
	})
}

func (n *Node) tryChange(ctx context.Context, s *seat, name string, edit func(*job.Job) error, then func(job.Job) error) error {
	stored, err := n.store.Get(ctx, name)
	if err != nil {
		return err
	}
	j := stored
	if err := edit(&j); err != nil {
		return err
	}
	if err := stored.CheckChange(j, then != nil); err != nil {
		return err
	}
	if j.Node, err = n.homeOf(ctx, j); err != nil {
		return err
	}
	ctx = context.WithoutCancel(ctx)
	w := s.worker.Load()
	settles := w.serves(tenure(stored))
	w.stop()
	if then != nil {
		return n.borrow(ctx, s, j, then)
	}
	if j, err = n.store.Claim(ctx, j); err != nil {
		return err // and a later poll starts the job as it was
	}
	if j.State() != job.Running && j.Cutover == nil && !settles {
		n.engines.of(j.Spec).WindDown(ctx, j, stored.State() == job.Running)
	}
	n.run(s, j)
	return nil
}

// homeOf returns a job's node if that is alive, and else this one.
func (n *Node) homeOf(ctx context.Context, j job.Job) (string, error) {
	if j.Node == n.self.Name {
		return j.Node, nil
	}
	survey, err := n.store.Survey(ctx)
	if slices.Contains(living(survey), j.Node) {
		return j.Node, err
	}
	return n.self.Name, err
}

// borrow stores j as this node's while do runs, so that its own node starts no worker meanwhile.
func (n *Node) borrow(ctx context.Context, s *seat, j job.Job, do func(job.Job) error) (err error) {
	home := j.Node
	if home != n.self.Name {
		n.borrowed.Add(1)
		defer n.borrowed.Add(-1)
	}
	j.Node = n.self.Name
	if j, err = n.store.Claim(ctx, j); err != nil {
		return err
	}
	s.vacate()
	failure := do(j)
	if j.Node != home {
		j.Node = home
		// If this fails the job is deleted or another command's, or a later poll starts it here.
		_, _ = n.store.Claim(ctx, j)
	}
	n.run(s, j)
	return failure
}
