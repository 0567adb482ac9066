package cutover

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/dorisync/dorisync/internal/ccr/plan"
	"github.com/dorisync/dorisync/internal/clock"
	"github.com/dorisync/dorisync/internal/doris"
	"github.com/dorisync/dorisync/internal/job"
)

const (
	// holdFor outlasts the longest pause and the longest wait after it. A hold cannot be renewed
	// without a moment in which a writer could take its place.
	holdFor     = 2*job.LongestClosure + time.Hour
	closeWithin = 10 * time.Second
	guardEvery  = 250 * time.Millisecond
)

// A latch keeps writes from the source's database: its transaction quota is 1, and the latch holds
// that one transaction open. Doris then refuses every load, insert, update and delete, but no DDL.
//
// The old quota is stored first. A new master forgets the hold, and someone else can raise the quota,
// so both are looked after.
type latch struct {
	*sides
	closed    bool // by this runner
	stopGuard func()
}

func (s *sides) newLatch() *latch { return &latch{sides: s} }

func (l *latch) label() string { return "dorisync_" + l.job.ID + "_hold_" }

// close makes sure that the latch is closed, and returns the other transactions that still run.
func (l *latch) close(ctx context.Context, state *plan.State) (others []doris.ListedTxn, err error) {
	running, err := l.source.RunningTxns(ctx, state.SourceDB)
	if err != nil {
		return nil, err
	}
	for _, txn := range running {
		if !strings.HasPrefix(txn.Label, l.label()) {
			others = append(others, txn)
		}
	}
	held := len(others) < len(running)
	if l.closed {
		breach, err := l.breach(ctx, state.SourceDB, held)
		if breach == "" {
			return others, err
		}
		l.closed = false
		lost := job.Event{Time: time.Now().UTC(), Kind: "warning", Message: breach + ", and took writes for a moment"}
		if err := l.store(ctx, nil, lost); err != nil {
			return nil, err
		}
	}
	quota, err := l.remember(ctx, state.SourceDB)
	if err != nil {
		return nil, err
	}
	err = l.pinned(ctx, l.source, "quota", func(session *doris.Session) error {
		// A call that is cut off goes on at the FE, and could outrun the one that opens the latch.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), closeWithin)
		defer cancel()
		if !held {
			if err := l.hold(ctx, session, state, quota); err != nil {
				return err
			}
		}
		return session.Exec(ctx, doris.SetTxnQuota(l.job.Spec.Source.Database, 1))
	})
	if err != nil {
		return nil, err
	}
	l.closed = true
	return l.close(ctx, state) // for those that began meanwhile
}

// breach says how a latch that was closed has come open, or is empty.
func (l *latch) breach(ctx context.Context, database int64, held bool) (string, error) {
	if !held {
		return "the source lost the transaction that kept it closed", nil
	}
	// The property is cheap to read, but only a copy. TxnQuota has Doris add up all its databases.
	properties, err := l.source.DatabaseProperties(ctx, l.job.Spec.Source.Database)
	if shown, ok := properties["transactionQuotaSize"]; !ok || shown == "1" {
		return "", err
	}
	quota, err := l.source.TxnQuota(ctx, database)
	if err != nil || quota == 1 {
		return "", err
	}
	return fmt.Sprintf("the source was given a transaction quota of %d by someone else", quota), nil
}

// remember returns the quota that the database had before it was first closed.
func (l *latch) remember(ctx context.Context, database int64) (quota int64, err error) {
	if err := l.Store.Item(ctx, l.job, quotaItem, &quota); err != nil || quota != 0 {
		return quota, err
	}
	if quota, err = l.source.TxnQuota(ctx, database); err != nil {
		return 0, err
	} else if quota == 1 {
		return 0, veto{errors.New(quotaIsOne(l.job.Spec))}
	}
	return quota, l.store(ctx, map[string]any{quotaItem: quota})
}

func (l *latch) hold(ctx context.Context, session *doris.Session, state *plan.State, quota int64) error {
	database := l.job.Spec.Source.Database
	begin := func() error {
		label := l.label() + strconv.FormatInt(time.Now().UnixNano(), 36)
		_, err := l.source.Begin(ctx, database, label, []int64{anyTable(state)}, 0, holdFor)
		return err
	}
	err := begin()
	if err == nil || errors.Is(err, doris.ErrUnreachable) {
		return err
	}
	// A writer has taken the place of a hold that was lost.
	if err := session.Exec(ctx, doris.SetTxnQuota(database, quota)); err != nil {
		return err
	}
	return begin()
}

// anyTable returns a table of the source for the hold to name, or zero.
func anyTable(state *plan.State) int64 {
	for _, t := range state.Sorted() {
		if t.Wanted && t.Target != nil {
			return t.ID
		}
	}
	return 0
}

// guard keeps the latch closed in the background, until unguard.
func (l *latch) guard(ctx context.Context) {
	if l.stopGuard != nil {
		return
	}
	ctx, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	l.stopGuard = func() { cancel(); <-done }
	go func() {
		defer close(done)
		var state *plan.State
		for failing := false; ctx.Err() == nil; _ = clock.Sleep(ctx, guardEvery) {
			var err error
			if state == nil {
				state, err = l.state(ctx, plan.PartitionItems)
			}
			if err == nil {
				_, err = l.close(ctx, state)
			}
			if err != nil && !failing && ctx.Err() == nil {
				l.Log.Warn("cannot make sure that the old source refuses writes", "job", l.job.Spec.Name, "error", err)
			}
			failing = err != nil
		}
	}()
}

func (l *latch) unguard() {
	if l.stopGuard != nil {
		l.stopGuard()
		l.stopGuard = nil
	}
}

// open gives the database its quota back, and ends the hold. It asks the source nothing unless
// the latch was closed.
func (l *latch) open(ctx context.Context) error {
	l.unguard()
	var quota int64
	if err := l.Store.Item(ctx, l.job, quotaItem, &quota); err != nil || quota == 0 {
		return err
	}
	database := l.job.Spec.Source.Database
	restore := doris.SetTxnQuota(database, quota)
	err := l.pinned(ctx, l.source, "quota", func(session *doris.Session) error { return session.Exec(ctx, restore) })
	if err == nil {
		err = l.letGo(ctx, database)
	}
	if err != nil && !errors.Is(err, doris.ErrNoDatabase) {
		return fmt.Errorf("the source may refuse writes until it has run %s: %w", restore, err)
	}
	return l.store(ctx, map[string]any{quotaItem: nil})
}

func (l *latch) letGo(ctx context.Context, database string) error {
	holds, err := l.source.OpenTxns(ctx, database, l.label())
	for id := range holds {
		// One whose table was dropped cannot be rolled back, and is in nobody's way.
		if err := l.source.Rollback(ctx, database, id, "dorisync: the database takes writes again"); doris.Passing(err) {
			return err
		}
	}
	return err
}
