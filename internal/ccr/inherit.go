package ccr

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dorisync/dorisync/internal/ccr/plan"
	"github.com/dorisync/dorisync/internal/clock"
	"github.com/dorisync/dorisync/internal/doris"
	"github.com/dorisync/dorisync/internal/job"
	"github.com/dorisync/dorisync/internal/store"
)

// oldLoadLabels starts the label of each load of ccr-syncer's.
const oldLoadLabels = "ccrj-"

// inherit is the first session's share of a takeover. Until its one checkpoint it changes
// nothing that it could not find out again.
func (s *session) inherit(ctx context.Context, copyAll bool) error {
	h := s.state.Heritage
	if h.Uncopied != "" {
		if err := createDatabase(ctx, s.target, s.spec.Target.Database); err != nil {
			return err
		}
	}
	forgotten, err := s.settleHeritage(ctx)
	if err != nil {
		return err
	}
	target, estate, err := s.estate(ctx)
	if err != nil {
		return err
	}
	if desynced(s.state.Inherited(target), estate) {
		return s.stayDesynced(ctx)
	}
	if err := s.cancelOldBackup(ctx); err != nil {
		return err
	}
	if estate.Forgotten = forgotten; h.Uncopied != "" || copyAll {
		s.state.Heritage = nil
	} else if err := s.adopt(ctx, estate); err != nil {
		return err
	}
	s.auditor.hurry(0)
	return s.checkpointWith(ctx, nil, store.Postings{Enter: s.enterTemporary(ctx, target, h.Temporary())})
}

// enterTemporary returns the ledger's entries for the tables that ccr-syncer has restored under
// temporary names. Those that are of no use are set aside.
func (s *session) enterTemporary(ctx context.Context, target *doris.Catalog, names []string) (entries []job.Entry) {
	staged := map[string]bool{}
	for _, t := range s.state.Tables {
		if t.Staged != nil {
			staged[t.Staged.Name] = true
		}
	}
	for _, name := range names {
		meta := target.Named(name)
		if meta == nil {
			continue
		}
		bytes := size(ctx, s.target, s.spec.Target.Database, name)
		if staged[name] {
			entries = append(entries, s.stagingEntry(name, bytes, place{ID: meta.ID}))
		} else {
			entries = append(entries, s.keptEntry(s.state.Discard(meta.ID, name), bytes, doris.SessionID{}))
		}
	}
	return entries
}

// settleHeritage ends what ccr-syncer has under way on the target, and moves the Heritage past
// a load that was committed. It reports whether Doris has forgotten the one in doubt.
func (s *session) settleHeritage(ctx context.Context) (forgotten bool, err error) {
	h, database := s.state.Heritage, s.spec.Target.Database
	if h.Transfers != "" {
		if err := s.target.CancelTransfer(ctx, doris.Restore, database, h.Transfers); err != nil {
			return false, err
		}
	}
	// It saves a transaction only once that has begun, and forgets one that it took for aborted.
	listed, err := s.target.TxnsLike(ctx, database, oldLoadLabels+"%"+h.LoadLabel+"%")
	if err != nil {
		return false, err
	}
	txns := slices.Clone(h.Txns)
	for _, txn := range listed {
		switch _, seq, ours := strings.Cut(txn.Label, h.LoadLabel); {
		case ours && seq == fmt.Sprint(h.Doubt):
			txns = append(txns, plan.LeftTxn{ID: txn.ID, Seq: h.Doubt})
		case ours && (txn.State == doris.TxnPrepare || txn.State == doris.TxnCommitted):
			txns = append(txns, plan.LeftTxn{ID: txn.ID})
		}
	}
	for _, txn := range txns {
		state, err := s.endTxn(ctx, txn.ID)
		if err != nil {
			return false, err
		}
		if state == doris.TxnVisible {
			h.Position = max(h.Position, txn.Seq)
		}
		forgotten = forgotten || state == doris.TxnUnknown && txn.Sent
	}
	return forgotten, nil
}

func (s *session) cancelOldBackup(ctx context.Context) error {
	if prefix := s.state.Heritage.Transfers; prefix != "" {
		return s.source.CancelTransfer(ctx, doris.Backup, s.spec.Source.Database, prefix)
	}
	return nil
}

// oldTarget lists the target's tables that ccr-syncer may have written for the job.
func (s *session) oldTarget(ctx context.Context) (*doris.Catalog, error) {
	if !s.spec.IsTableJob() {
		return s.target.Catalog(ctx, s.spec.Target.Database)
	}
	return s.target.TablesByName(ctx, s.spec.Target.Database, append(s.state.Heritage.Temporary(), s.spec.Target.Table)...)
}

func (s *session) estate(ctx context.Context) (target *doris.Catalog, e plan.Estate, err error) {
	if h := s.state.Heritage; h.Doubt > h.Position { // a statement outlives its client
		if err := clock.Sleep(ctx, lateStatementGrace); err != nil {
			return nil, e, err
		}
	}
	if target, err = s.oldTarget(ctx); err != nil {
		return nil, e, err
	}
	found, err := Definitions(ctx, s.target, s.spec.Target.Database, target)
	if err != nil {
		return nil, e, err
	}
	e.Tables = map[string]plan.Observed{}
	for id, definition := range found {
		meta := target.Tables[id]
		e.Tables[meta.Name] = plan.Observed{Meta: meta, Definition: definition}
	}
	e.Objects, err = s.target.Objects(ctx, s.spec.Target.Database)
	return target, e, err
}

// desynced reports whether ccr-syncer's /desync has handed the tables over for use. Only they show it.
func desynced(inherited map[int64]string, e plan.Estate) bool {
	for _, name := range inherited {
		if e.Tables[name].Definition.Properties["is_being_synced"] != "false" {
			return false
		}
	}
	return len(inherited) > 0
}

// stayDesynced stops the job as /desync would have, and so ends this worker's epoch.
func (s *session) stayDesynced(ctx context.Context) error {
	s.state.Note("desynced", "", "the target's tables were desynced under ccr-syncer, so the job writes nothing until 'dorisync sync'")
	if err := s.checkpoint(ctx, nil); err != nil {
		return err
	}
	j, err := s.engine.store.Get(ctx, s.spec.Name) // as it is stored, and not as this node runs it
	if err != nil {
		return err
	}
	j.Epoch, j.Desynced = s.job.Epoch, true
	_, err = s.engine.store.Claim(ctx, j)
	return cmp.Or(err, store.ErrFenced)
}

// markHeritage is MarkSynced for a job that has yet to look at its tables. Like that, it
// needs no source.
func (s *session) markHeritage(ctx context.Context, synced bool) error {
	if _, err := s.settleHeritage(ctx); err != nil {
		return err
	}
	target, err := s.oldTarget(ctx)
	if err != nil {
		return err
	}
	var tables []*plan.Table
	for _, name := range slices.Sorted(maps.Values(s.state.Inherited(target))) {
		tables = append(tables, &plan.Table{Target: &plan.Mirror{Name: name}})
	}
	return s.markAll(ctx, tables, synced)
}

// Inheritance is the first state of a job that is taken over. It asks no cluster.
func Inheritance(j job.Job, h plan.Heritage) store.Change {
	items, events := plan.Inherit(j, h).Changes()
	return store.Change{Items: items, Events: events}
}
