package fleet

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/dorisync/dorisync/internal/job"
	"github.com/dorisync/dorisync/internal/verify"
)

// Verify starts a verify on the job's node. If the same one is under way, it returns that.
func (n *Node) Verify(ctx context.Context, name string, request job.VerifyRequest) (job.Verification, error) {
	if err := request.Validate(); err != nil {
		return job.Verification{}, err
	}
	status, err := n.Status(ctx, name)
	if err != nil {
		return job.Verification{}, err
	}
	for _, table := range request.Tables {
		one := job.VerifyRequest{Tables: []string{table}}
		if !slices.ContainsFunc(status.Tables, func(t job.TableStatus) bool { return one.Selects(t.Name) }) {
			return job.Verification{}, &job.InvalidError{Problem: fmt.Sprintf("job %s has no table %q; give its name on the source", name, table)}
		}
	}
	var number int64
	err = n.change(ctx, name, func(j *job.Job) (err error) {
		number, err = n.orderVerify(ctx, j, request.WithDefaults())
		return err
	}, nil)
	if err != nil {
		return job.Verification{}, err
	}
	return n.Verification(ctx, name, number)
}

func (n *Node) orderVerify(ctx context.Context, j *job.Job, request job.VerifyRequest) (number int64, _ error) {
	if request.Repair && j.State() != job.Running {
		return 0, job.Conflict(fmt.Errorf("job %s is %s, and only one that runs can repair", j.Spec.Name, j.State()))
	}
	record, err := verify.Read(ctx, n.store, *j)
	if err != nil {
		return 0, err
	}
	if v, busy := record.Busy(); busy && v.Origin == job.ByOperator {
		if reflect.DeepEqual(v.Request, request) {
			return v.Number, errUnchanged
		}
		return 0, job.Conflict(fmt.Errorf("another verify of job %s is under way; wait for it, or cancel it", j.Spec.Name))
	}
	if shown, err := record.Find(request.Shown); request.Shown != 0 && (err != nil || shown.Origin != job.ByOperator) {
		return 0, job.Conflict(fmt.Errorf("number %d is not the last verify that was asked of job %s, so nothing was repaired; list the differences again", request.Shown, j.Spec.Name))
	}
	j.Verify = &job.VerifyOrder{Number: record.NextNumber(), Time: time.Now().UTC(), Request: request}
	return j.Verify.Number, nil
}

// Verification reads a job's verify of that number, or with zero its latest.
func (n *Node) Verification(ctx context.Context, name string, number int64) (job.Verification, error) {
	record, err := n.verifyRecord(ctx, name)
	if err != nil {
		return job.Verification{}, err
	}
	return record.Find(number)
}

func (n *Node) verifyRecord(ctx context.Context, name string) (*verify.Record, error) {
	j, err := n.store.Get(ctx, name)
	if err != nil {
		return nil, err
	}
	return verify.Read(ctx, n.store, j)
}

// CancelVerify ends the job's verifies that are under way, if any.
func (n *Node) CancelVerify(ctx context.Context, name string) error {
	return n.change(ctx, name, func(j *job.Job) error {
		record, err := verify.Read(ctx, n.store, *j)
		if err != nil {
			return err
		} else if _, busy := record.Busy(); !busy {
			return errUnchanged
		}
		return nil
	}, func(j job.Job) error {
		record, err := verify.Read(ctx, n.store, j)
		if err != nil {
			return err
		}
		record.Cancel()
		return record.Save(ctx, n.store, j)
	})
}
