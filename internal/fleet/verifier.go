package fleet

import (
	"context"
	"time"

	"github.com/dorisync/dorisync/internal/clock"
	"github.com/dorisync/dorisync/internal/job"
	"github.com/dorisync/dorisync/internal/verify"
)

// verifiesAtOnce is how many of a node's jobs verify by themselves at one time.
const verifiesAtOnce = 4

// startVerifier runs a job's verifies until stop, which waits for that.
func (n *Node) startVerifier(term context.Context, j job.Job) (stop func()) {
	if j.Cutover != nil || j.Promoted && j.Verify == nil {
		return func() {}
	}
	verifier := &verify.Verifier{
		Job: j, Store: n.store, Log: n.log.With("job", j.Spec.Name), Turns: n.verifying,
		Comparer: func() verify.Comparer { return n.engines.of(j.Spec).Comparer(j) },
		Status: func(ctx context.Context) (job.Status, error) {
			return n.engines.of(j.Spec).Status(ctx, j, job.Report{})
		},
	}
	ctx, cancel := context.WithCancel(term)
	done := make(chan struct{})
	go func() {
		need, err := verifier.Run(ctx)
		close(done) // first, since the change that meets a need calls stop
		if err != nil {
			return
		}
		for since := time.Now(); n.meet(ctx, j, need) != nil; {
			if !clock.Slept(ctx, job.RetryDelay(since)) {
				return
			}
		}
	}()
	return func() { cancel(); <-done }
}

// meet changes a job as its verifier needs, unless the job has another verifier by now.
func (n *Node) meet(ctx context.Context, mine job.Job, need verify.Need) error {
	status, err := n.Status(ctx, mine.Spec.Name)
	if err != nil {
		return err
	}
	return n.change(ctx, mine.Spec.Name, func(j *job.Job) error {
		if tenure(*j) != tenure(mine) {
			return errUnchanged
		} else if need.Orders == nil {
			j.Verify = nil
			return nil
		}
		for _, order := range need.Orders {
			if err := addOrder(j, order, status); err != nil {
				return err
			}
		}
		j.Mended = need.Number
		return nil
	}, nil)
}

// A standIn keeps the seat of a job that does not run while it is verified.
type standIn struct {
	ctx  context.Context
	stop context.CancelFunc
}

func newStandIn(term context.Context) standIn {
	ctx, stop := context.WithCancel(term)
	return standIn{ctx, stop}
}

func (s standIn) Stop()            { s.stop() }
func (s standIn) Ended() bool      { return s.ctx.Err() != nil }
func (standIn) Report() job.Report { return job.Report{} }
