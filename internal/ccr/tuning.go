package ccr

import (
	"context"

	"github.com/dorisync/dorisync/internal/doris"
	"github.com/dorisync/dorisync/internal/job"
)

// Tuning is what a node says about all its jobs. Zero stands for the default.
type Tuning struct {
	doris.Limits
	// TxnsAhead is how many transactions a job has open on its target.
	TxnsAhead int
	// CopiesPerTarget is how many copies to one FE address may be under way. The default is no limit.
	CopiesPerTarget int
	// CleanTarget turns that option on for every database job.
	CleanTarget bool
}

// tuned returns a job as this node runs it.
func (e *Engine) tuned(j job.Job) job.Job {
	j.Spec.CleanTarget = j.Spec.CleanTarget || e.Tuning.CleanTarget && !j.Spec.IsTableJob()
	return j
}

// admitCopy waits until a target can take another copy, and returns the function that ends it.
func (e *Engine) admitCopy(ctx context.Context, target job.Endpoint) (leave func(), err error) {
	if e.Tuning.CopiesPerTarget <= 0 {
		return func() {}, nil
	}
	s, release := e.slots.get(doris.Frontend{Host: target.Host, QueryPort: target.QueryPort},
		func() *slot { return &slot{turn: make(chan struct{}, e.Tuning.CopiesPerTarget)} }, nil)
	free, err := s.enter(ctx)
	if err != nil {
		release()
		return nil, err
	}
	return func() { free(); release() }, nil
}
