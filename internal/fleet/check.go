package fleet

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/dorisync/dorisync/internal/job"
)

const checkTimeout = 10 * time.Minute

// Check lists what is wrong with a job's servers and tables. It changes nothing, but with fix
// it first turns a Doris source's binlogs on.
func (n *Node) Check(ctx context.Context, name string, fix bool) (job.Checkup, error) {
	j, err := n.store.Get(ctx, name)
	if err != nil {
		return job.Checkup{}, err
	}
	findings, err := n.check(ctx, j, fix)
	if err != nil {
		return job.Checkup{}, err
	}
	status, err := n.Status(ctx, name)
	for _, t := range status.Tables {
		if t.State == job.TableHalted || t.State == job.TableAwaitingApproval {
			findings.AddText(job.SeverityWarning, "job", "table "+t.Name+" is "+string(t.State)+": "+t.Cause)
		}
	}
	if status.Error != nil {
		findings.Warn("job", "the job is %s: %s", status.Health, status.Error.Message)
	}
	return findings.Checkup(), err
}

// CheckNew is Check for a job that is yet to be created, and need not have a name.
func (n *Node) CheckNew(ctx context.Context, spec job.Spec, fix bool) (job.Checkup, error) {
	named := spec
	named.Name = cmp.Or(spec.Name, "unnamed")
	if err := named.Validate(); err != nil {
		return job.Checkup{}, err
	} else if err := n.checkReferences(spec); err != nil {
		return job.Checkup{}, err
	}
	findings, err := n.check(ctx, job.Job{Spec: named}, fix)
	if err != nil {
		return job.Checkup{}, err
	}
	if _, err := n.store.Get(ctx, spec.Name); err == nil {
		findings.Refuse("job", "a job called %q exists; choose another name", spec.Name)
	}
	err = n.checkTarget(ctx, spec)
	if conflict, ok := errors.AsType[job.ConflictError](err); ok {
		findings.AddText(job.SeverityError, "job", conflict.Error())
		err = nil
	}
	return findings.Checkup(), err
}

func (n *Node) check(ctx context.Context, j job.Job, fix bool) (job.Findings, error) {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	return n.engines.of(j.Spec).Check(ctx, j, fix)
}
