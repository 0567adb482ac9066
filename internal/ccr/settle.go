package ccr

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/dorisync/dorisync/internal/ccr/plan"
	"github.com/dorisync/dorisync/internal/clock"
	"github.com/dorisync/dorisync/internal/doris"
	"github.com/dorisync/dorisync/internal/job"
	"github.com/dorisync/dorisync/internal/store"
)

// An intent is an effect on the target that has been stored, under the job's epoch, but may
// or may not have happened. A job has at most one, and settles it before anything else.
// That is the fence: an owner that has lost the job can act only on an intent that its
// successor has already seen.
type intent struct {
	Commit *plan.Commit `json:"commit,omitempty"`

	Step    *plan.Step      `json:"step,omitempty"`
	Session doris.SessionID `json:"session,omitzero"` // the connection that the step is sent on
	Before  string          `json:"before,omitempty"` // the digest of the watched tables
	// Staging is the ledger entry of the table that the step installs, and KeptBytes the size
	// of the one that it sets aside.
	Staging   string `json:"staging,omitempty"`
	KeptBytes int64  `json:"kept_bytes,omitempty"`
}

// publishTimeout is how long a committed transaction may stay invisible before that is an error.
const publishTimeout = 10 * time.Second

// intend stores an intent, unless the recycler has marked one of the entries that it commits.
func (s *session) intend(ctx context.Context, in *intent, commits ...job.Entry) error {
	err := s.checkpointWith(ctx, map[string]any{intentItem: in}, store.Postings{Commit: commits})
	if err == nil {
		s.intent = in
	}
	return err
}

// conclude ends the intent, and stores what came of it.
func (s *session) conclude(ctx context.Context) error { return s.concludeWith(ctx, store.Postings{}) }

func (s *session) concludeWith(ctx context.Context, ledger store.Postings) error {
	switch in := s.intent; {
	case in != nil && in.Commit != nil:
		ledger.Release = []string{s.open.entry.ID}
	case in != nil && in.Staging != "":
		ledger.Release = []string{in.Staging} // the next sweep forgets it
	}
	s.intent = nil
	return s.checkpointWith(context.WithoutCancel(ctx), map[string]any{intentItem: nil}, ledger)
}

// settle finds out what became of the open intent, and aborts the job's open transactions.
func (s *session) settle(ctx context.Context) (err error) {
	switch {
	case s.intent == nil:
	case s.intent.Commit != nil:
		err = s.settleCommit(ctx)
	default:
		err = s.settleStep(ctx)
	}
	if err != nil {
		return err
	}
	return s.abortEarlier(ctx)
}

func (s *session) settleCommit(ctx context.Context) error {
	switch state, err := s.endTxn(ctx, s.intent.Commit.TxnID); {
	case err != nil:
		return err
	case state == doris.TxnVisible:
		return s.committed(ctx)
	case state == doris.TxnUnknown:
		return s.settleByVersions(ctx)
	}
	return s.conclude(ctx)
}

// endTxn aborts a transaction that is open, and waits for one that is committed. It returns
// one of the states visible, aborted and unknown.
func (s *session) endTxn(ctx context.Context, id int64) (doris.TxnState, error) {
	database, started := s.spec.Target.Database, time.Now()
	for rolledBack := false; ; {
		state, obstacle, err := s.target.TxnState(ctx, database, id)
		switch {
		case err != nil || state == doris.TxnVisible || state == doris.TxnAborted || state == doris.TxnUnknown:
			return state, err
		case state == doris.TxnPrepare && !rolledBack:
			// From here on a late commit is refused. Whether it came first, only the state tells.
			err := s.target.Rollback(ctx, database, id, "dorisync: the commit is in doubt")
			if errors.Is(err, doris.ErrNoTable) {
				return doris.TxnAborted, nil // with one of its tables dropped, it can never commit either
			}
			rolledBack = true
		case state == doris.TxnPrepare:
			return state, fmt.Errorf("transaction %d is still open on the target after its rollback", id)
		case time.Since(started) > publishTimeout:
			return state, fmt.Errorf("transaction %d is %s on the target, but does not become visible: %s", id, state, obstacle)
		default:
			if err := clock.Sleep(ctx, job.RetryDelay(started)/5); err != nil {
				return state, err
			}
		}
	}
}

// settleByVersions is for a transaction that Doris has forgotten: one that was lost with a
// master, or that finished long ago. The versions tell which.
func (s *session) settleByVersions(ctx context.Context) error {
	target, err := s.target.TablesByID(ctx, s.spec.Target.Database, s.state.TargetTables(*s.intent.Commit)...)
	if err != nil {
		return err
	}
	if s.state.Shows(*s.intent.Commit, target) {
		return s.committed(ctx)
	}
	return s.conclude(ctx)
}

func (s *session) committed(ctx context.Context) error {
	s.state.Committed(*s.intent.Commit)
	s.monitor.succeed()
	return s.conclude(ctx)
}
