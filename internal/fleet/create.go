package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/dorisync/dorisync/internal/clock"
	"github.com/dorisync/dorisync/internal/job"
	"github.com/dorisync/dorisync/internal/store"
)

const (
	preflightTimeout = time.Minute
	startTimeout     = 2 * time.Minute
	startPatience    = 15 * time.Second // with a failure, which may pass
)

// Create checks a spec against both sides, and then stores and starts its job.
func (n *Node) Create(ctx context.Context, spec job.Spec) error {
	if err := n.create(ctx, spec); err != nil || spec.CDC == nil {
		return err
	}
	return n.awaitStart(ctx, spec.Name)
}

// awaitStart gives a CDC job time to fix its position, so that one which streams from the
// latest has all that is written after Create. One that fails to is not created after all.
func (n *Node) awaitStart(ctx context.Context, name string) error {
	waiting, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	why := "the source has not answered within " + startTimeout.String()
	for clock.Slept(waiting, 20*time.Millisecond) {
		status, err := n.Status(waiting, name)
		if errors.Is(err, job.ErrNotFound) || err == nil && (!status.Progress.Starting || status.State != job.Running) {
			return nil
		} else if err == nil && status.Error != nil {
			if why = status.Error.Message; time.Since(status.Error.Since) >= startPatience {
				break
			}
		}
	}
	if ctx.Err() != nil {
		return context.Cause(ctx) // and the job goes on
	}
	return errors.Join(job.Refused(errors.New("the job cannot start: "+why)), n.Delete(ctx, name))
}

func (n *Node) create(ctx context.Context, spec job.Spec) error {
	return n.command(ctx, spec.Name, func(s *seat) error {
		if err := n.admit(ctx, spec); err != nil {
			return err
		}
		checking, cancel := context.WithTimeout(ctx, preflightTimeout)
		defer cancel()
		events, err := n.engines.of(spec).Preflight(checking, spec)
		if err != nil {
			return job.Refused(err)
		}
		n.creating.Lock()
		defer n.creating.Unlock()
		if err := n.checkTarget(ctx, spec); err != nil { // again, since the preflight took its time
			return err
		}
		j := job.New(spec)
		if j.Node, err = n.place(ctx, spec.CDC != nil); err != nil {
			return err
		}
		for _, event := range events {
			event.Log(ctx, n.log.With("job", spec.Name))
		}
		if j, err = n.store.Create(ctx, j, events...); err == nil {
			n.run(s, j)
		}
		return err
	})
}

// admit refuses a spec that is invalid, or that clashes with another job.
func (n *Node) admit(ctx context.Context, spec job.Spec) error {
	if _, err := n.store.Get(ctx, spec.Name); !errors.Is(err, job.ErrNotFound) {
		return cmp.Or(err, job.ErrExists)
	}
	if err := spec.Validate(); err != nil {
		return err
	} else if err := n.checkReferences(spec); err != nil {
		return err
	}
	return n.checkTarget(ctx, spec)
}

// checkTarget refuses a second writer. Two that get past it at one moment, on two nodes,
// halt on each other's writes.
func (n *Node) checkTarget(ctx context.Context, spec job.Spec) error {
	jobs, err := n.store.List(ctx)
	for _, other := range jobs {
		if other.Spec.Name != spec.Name && !other.Desynced && spec.SharesTarget(other.Spec) {
			return job.Conflict(fmt.Errorf("job %s already writes to that dest; delete it first, or choose another database or table", other.Spec.Name))
		}
	}
	return err
}

// checkReferences refuses a password that this node may not look up, or cannot.
func (n *Node) checkReferences(spec job.Spec) error {
	check := func(side string, at job.Endpoint) error {
		if _, err := n.engines.ccr.Secrets.Resolve(at); err != nil {
			return &job.InvalidError{Side: side, Problem: err.Error()}
		}
		return nil
	}
	return cmp.Or(check("src", spec.Source), check("dest", spec.Target))
}

// place chooses the node for a new job, among those of its sort.
func (n *Node) place(ctx context.Context, bound bool) (string, error) {
	survey, err := n.store.Survey(ctx)
	if err != nil {
		return "", err
	}
	placements, err := n.store.Placements(ctx)
	placements = slices.DeleteFunc(placements, func(p store.Placement) bool { return p.Bound != bound })
	return lightest(placements, living(survey), n.self.Name), err
}

// WithPorts fills in the Thrift ports that a job between two Doris clusters leaves out: with what
// each FE tells, or else with the default. It asks neither if one endpoint is invalid.
func (n *Node) WithPorts(ctx context.Context, spec job.Spec) job.Spec {
	if spec.CDC != nil {
		return spec
	}
	filled := spec
	filled.Source.RPCPort, filled.Target.RPCPort = cmp.Or(spec.Source.RPCPort, job.DefaultRPCPort), cmp.Or(spec.Target.RPCPort, job.DefaultRPCPort)
	if cmp.Or(filled.Source.Validate("src"), filled.Target.Validate("dest")) != nil {
		return filled
	}
	if spec.Source.RPCPort == 0 {
		filled.Source.RPCPort = cmp.Or(n.engines.ccr.ThriftPort(ctx, "source", spec.Source), job.DefaultRPCPort)
	}
	if spec.Target.RPCPort == 0 {
		filled.Target.RPCPort = cmp.Or(n.engines.ccr.ThriftPort(ctx, "target", spec.Target), job.DefaultRPCPort)
	}
	return filled
}

// RehearseCreate returns what Create would refuse a spec for before it asks any server.
func (n *Node) RehearseCreate(ctx context.Context, spec job.Spec) error { return n.admit(ctx, spec) }
