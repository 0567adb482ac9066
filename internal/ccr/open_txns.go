package ccr

import (
	"context"
	"slices"
	"time"

	"github.com/dorisync/dorisync/internal/ccr/plan"
	"github.com/dorisync/dorisync/internal/job"
	"github.com/dorisync/dorisync/internal/store"
)

// A beginTxn that was on its way when the last session ended may arrive for this long.
// The transaction of a later one ends by its timeout.
const lateCallsFor = time.Minute

// openTxns is the ledger's one entry for all of a job's open transactions. It is entered
// before the first load and forgotten when loads pause, so a load costs no write for it.
type openTxns struct {
	entry   job.Entry // zero if the ledger has none
	entered bool      // by this session
	used    bool      // since the last audit
	// earlier is the entry that a session before this one left, for as long as its calls may arrive.
	earlier *place
}

func (s *session) loadOpenTxns(ctx context.Context) error {
	entries, err := s.engine.store.Ledger(ctx, s.job.ID)
	if at := slices.IndexFunc(entries, func(e job.Entry) bool { return e.Kind == job.EntryTransactions }); at >= 0 {
		s.open.entry, s.open.earlier = entries[at], &place{}
		*s.open.earlier, err = placeOf(entries[at])
	}
	return err
}

// enterTxns makes sure that the ledger lists transactions before they are begun.
func (s *session) enterTxns(ctx context.Context, txns []*plan.Txn) error {
	p := place{Prefix: labelPrefix(s.job)}
	loads := false
	for _, txn := range txns {
		if loads = loads || len(txn.Loads) > 0; s.spec.ReuseLabels && len(txn.Loads) > 0 {
			p.Labels = append(p.Labels, txn.Label)
		}
	}
	if s.open.used = s.open.used || loads; !loads || s.open.entered && p.Labels == nil {
		return nil
	}
	s.open.entry, s.open.entered = s.entry(job.EntryTransactions, p.Prefix+"*", 0, p), true
	return s.post(ctx, store.Postings{Enter: []job.Entry{s.open.entry}})
}

// abortEarlier rolls back the transactions that an earlier session began but never got
// an intent for. They can never be committed, but would hold rowsets until they time out.
func (s *session) abortEarlier(ctx context.Context) error {
	if s.open.earlier == nil {
		return nil
	}
	ids, err := s.open.earlier.openTxns(ctx, s.target)
	if err != nil || len(ids) == 0 {
		return err
	}
	// They were listed before this write, so if it passes, none of them is a successor's.
	if err := s.checkpoint(ctx, nil); err != nil {
		return err
	}
	return s.open.earlier.abort(ctx, s.target, ids)
}

// auditTxns runs between loads, when the session has no transaction open.
func (s *session) auditTxns(ctx context.Context) error {
	if err := s.abortEarlier(ctx); err != nil {
		return err
	}
	if time.Since(s.started) > lateCallsFor {
		s.open.earlier = nil
	}
	if s.open.used {
		s.open.used = false
		return nil
	}
	return s.forgetTxns(ctx)
}

func (s *session) forgetTxns(ctx context.Context) error {
	id := s.open.entry.ID
	if id == "" || s.open.earlier != nil {
		return nil
	}
	s.open = openTxns{}
	return s.post(ctx, store.Postings{Forget: []string{id}})
}
