package ccr

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/dorisync/dorisync/internal/ccr/plan"
	"github.com/dorisync/dorisync/internal/doris"
	"github.com/dorisync/dorisync/internal/doris/binlog"
	"github.com/dorisync/dorisync/internal/job"
	"github.com/dorisync/dorisync/internal/store"
)

const (
	maxLoads = 128 // sub-transactions in one transaction

	// Transactions are begun and ingested ahead of their turn to commit, up to this many
	// of them, or of their loads.
	txnsAhead  = 16
	loadsAhead = 3 * maxLoads

	// The lockstep check reads all of a table's tablets. So that a load's cost does not grow
	// with its table, a large one is checked only once in this much time per tablet.
	checkCostPerTablet = 100 * time.Microsecond
	smallTable         = 1000 // tablets
	// A check that is older than this when the ingest ends is made again.
	checkGoodFor = 250 * time.Millisecond

	// Doris deletes a sub-transaction's rowsets after 30 minutes, and a commit without them
	// would block their partitions for ever.
	subTxnDeadline = 25 * time.Minute
)

// applyLoads applies as many of the records as it can.
func (s *session) applyLoads(ctx context.Context, records []binlog.Record) error {
	if s.spec.ReuseLabels {
		records = records[:min(len(records), txnsAhead)] // the ledger has to list each label
	}
	if ok, err := s.loadLayouts(ctx, s.state.LoadedTables(records)); !ok {
		return err
	}
	gate := s.pacer.gate()
	loader := plan.Loader{State: s.state, Layouts: s.layouts.tables, Lost: s.lost, MaxLoads: s.maxLoads, Admits: s.holds.admit, Allows: gate.allows}
	if s.noSubTxns || s.spec.ReuseLabels {
		loader.MaxLoads = 1
	}
	txns, taken := loader.Plan(records)
	switch {
	case loader.Held != nil:
		s.holds.await(ctx, *loader.Held)
		return nil
	case taken == 0 && gate.shut != "":
		return s.throttle(ctx, gate)
	case taken == 0:
		s.layouts.forget(records[0].Tables)
		return nil
	}
	if err := s.enterTxns(ctx, txns); err != nil {
		return err
	}
	if err := s.pipeline(ctx, txns); err != nil {
		gate.refund()
		return s.loadFailed(ctx, err)
	}
	s.reader.drop(taken)
	return s.throttle(ctx, gate)
}

// loadFailed learns from a failure what the next session has to do differently.
func (s *session) loadFailed(ctx context.Context, err error) error {
	if errors.Is(err, errAgain) {
		if err := s.checkpoint(ctx, nil); err != nil {
			return err
		}
		return err
	}
	if errors.Is(err, doris.ErrTooManyTxns) {
		return err // smaller transactions would only be more
	}
	// One load at a time, so that those before a bad one get through.
	s.maxLoads = 1
	if errors.Is(err, doris.ErrNoSubTxns) && !s.noSubTxns {
		s.noSubTxns = true
		return errAgain
	}
	if lost, ok := errors.AsType[*lostError](err); ok {
		// The first time, our layout may have been out of date. The second time it was fresh.
		_, again := s.lost[lost.version]
		s.lost[lost.version] = again
	}
	return err
}

// A flight is a transaction on its way to its commit.
type flight struct {
	*plan.Txn
	tables  []int64 // on the target
	txn     doris.Txn
	began   time.Time // its ingest
	shares  []doris.Share
	skipped error // a replica's failure that the quorum made up for
	landed  chan error
}

// pipeline begins and ingests several transactions at once, and commits them in order.
func (s *session) pipeline(ctx context.Context, txns []*plan.Txn) (err error) {
	flights := make([]*flight, len(txns))
	abandoned, abandon := context.WithCancel(ctx)
	var wg sync.WaitGroup
	next, launched, loads := 0, 0, 0
	defer func() {
		abandon()
		if err != nil && !errors.Is(err, errAgain) && ctx.Err() == nil {
			s.fail(ctx, err) // now, since the other ingests may take long to end
		}
		wg.Wait()
		s.rollBack(ctx, flights[min(next, launched):launched])
	}()

	for ; next < len(txns); next++ {
		ahead := s.txnsAtOnce(len(txns) - next)
		for ; launched < len(txns) && (launched == next || launched-next < ahead && loads < loadsAhead); launched++ {
			f := &flight{Txn: txns[launched], landed: make(chan error, 1)}
			for _, t := range f.Tables() {
				f.tables = append(f.tables, t.Target.ID)
			}
			flights[launched], loads = f, loads+len(f.Loads)
			wg.Go(func() { f.landed <- s.fly(ctx, abandoned, f) })
		}
		if err := s.commit(ctx, flights[next]); err != nil {
			return s.crowded(err, launched > 1 && ahead > 1)
		}
		loads -= len(txns[next].Loads)
	}
	return nil
}

// fly begins a transaction and ingests its loads. It reads nothing that a commit changes.
func (s *session) fly(ctx, abandoned context.Context, f *flight) (err error) {
	if len(f.Loads) == 0 {
		return nil
	}
	subTxns := len(f.Loads)
	if subTxns == 1 {
		subTxns = 0
	}
	begin := func(label string) (err error) {
		f.txn, err = s.target.Begin(ctx, s.spec.Target.Database, label, f.tables, subTxns, time.Hour+2*ingestTimeout(f.Rows))
		return err
	}
	if s.spec.ReuseLabels {
		err = begin(f.Label)
	}
	// A source transaction that is split over jobs, or over a recopy, gets its label only once.
	if !s.spec.ReuseLabels || errors.Is(err, doris.ErrLabelTaken) {
		err = begin(fmt.Sprintf("%s%s_%d", labelPrefix(s.job), s.unique(), f.Seq))
	}
	if err != nil {
		return err
	}
	return s.ingestAll(ctx, abandoned, f)
}

// rollBack aborts the transactions that will not be committed. The one whose commit is in
// doubt is left to settle, as is any that this misses.
func (s *session) rollBack(ctx context.Context, flights []*flight) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), windDownTimeout)
	defer cancel()
	if s.intent == nil && slices.ContainsFunc(flights, func(f *flight) bool { return len(f.Loads) > 0 && f.txn.ID == 0 }) {
		// A beginTxn may be on its way still, so the ledger has to list it even after a pass.
		_ = s.post(ctx, store.Postings{Enter: []job.Entry{s.open.entry}})
	}
	for _, f := range flights {
		if f.txn.ID != 0 && (s.intent == nil || s.intent.Commit.TxnID != f.txn.ID) {
			_ = s.target.Rollback(ctx, f.txn.Database, f.txn.ID, "dorisync: an ingest or an earlier commit failed")
		}
	}
}

// commit makes one transaction visible. All before it are, so the target's versions can
// be checked while its ingest is still under way.
func (s *session) commit(ctx context.Context, f *flight) error {
	if len(f.Loads) == 0 {
		s.state.Advance(f.Seq, f.Millis)
		return nil
	}
	s.monitor.attempt(max(f.First, s.state.Position))
	s.monitor.wait("the target's BEs to ingest a load")
	if err := s.checkDue(ctx, f); err != nil {
		return err
	}
	checked := time.Now()
	if err := <-f.landed; err != nil {
		return err
	}
	if time.Since(checked) > checkGoodFor {
		if err := s.checkDue(ctx, f); err != nil {
			return err
		}
	}
	if f.skipped != nil && time.Since(s.skippedAt) > time.Minute {
		s.skippedAt = time.Now()
		s.state.Note("replica_skipped", "", "a load was committed on a quorum, and Doris will clone the rest: %v", f.skipped)
	}

	if f.txn.SubIDs != nil && time.Since(f.began) > subTxnDeadline {
		return fmt.Errorf("%d loads were not committed within %s of their ingest as sub-transactions", len(f.Loads), subTxnDeadline)
	}
	commit := f.Commit(f.txn.ID)
	if err := s.intend(ctx, &intent{Commit: &commit}, s.open.entry); err != nil {
		return err
	}
	s.monitor.wait(fmt.Sprintf("the target to publish transaction %d", f.txn.ID))
	visible, err := s.target.Commit(ctx, f.txn, f.shares)
	if err != nil {
		return err
	}
	if !visible {
		return s.settleCommit(ctx)
	}
	s.maxLoads = min(2*s.maxLoads, maxLoads)
	return s.committed(ctx)
}

// checkDue makes sure that a transaction's tables stand where its versions start from.
func (s *session) checkDue(ctx context.Context, f *flight) error {
	due := map[int64]*plan.Table{}
	for _, t := range f.Tables() {
		layout := s.layouts.tables[t.ID]
		if layout.Tablets <= smallTable || time.Since(layout.Checked) > time.Duration(layout.Tablets)*checkCostPerTablet {
			due[t.ID], layout.Checked = t, time.Now()
		}
	}
	if len(due) == 0 {
		return nil
	}
	_, ok, err := s.checkLockstep(ctx, slices.Collect(maps.Values(due)))
	if err == nil && !ok {
		return errAgain
	}
	return err
}
