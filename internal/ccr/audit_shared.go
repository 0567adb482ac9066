package ccr

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/dorisync/dorisync/internal/ccr/plan"
	"github.com/dorisync/dorisync/internal/doris"
	"github.com/dorisync/dorisync/internal/doris/wire"
)

// A round only ever tells a job that all is well, or gives it a suspicion. A job that is in any
// trouble, has something to confirm, or whose round fails or is slow, audits alone. So whatever
// it halts, copies or reports rests on calls of its own.

// plainTable returns the table of a job that may join a round, or nil.
func (s *session) plainTable() *plan.Table {
	if !s.rounds.shared() || len(s.auditor.suspects) > 0 || s.spec.HoldsBack() || !s.state.InStep() {
		return nil
	}
	t := s.state.Followed()
	if t == nil || !t.Watched() || t.Hold == plan.HoldBinlogOff || len(s.sample()) != 1 {
		return nil
	}
	return t
}

// auditShared begins an audit on what a round has seen. It returns nil if the job has to look for itself.
func (s *session) auditShared(ctx context.Context) (*sight, error) {
	t := s.plainTable()
	if t == nil {
		return nil, nil
	}
	names := s.followedNames()
	waiting, cancel := context.WithTimeout(ctx, s.spec.StallAfter/4)
	seen := s.rounds.join(waiting, interest{names, t.ID, t.Target.ID, t.Target.Name, s.state.Position, s.auditor.defined})
	if cancel(); seen == nil {
		return nil, nil
	}
	a := seen.auditOf(t, names)
	if a == nil || s.sameDatabase(a.Catalog.DatabaseID) != nil {
		return nil, nil //nolint:nilerr // the job's own audit reports it
	}
	if len(a.Target) > 0 {
		s.auditor.defined = time.Now()
	}

	s.state.Warn(s.noteNodes(ctx, seen.backends))
	looks := []func(context.Context) error{s.notePresent, s.auditTxns}
	if slices.ContainsFunc(seen.restores, s.isNewRestore) {
		looks = append(looks, s.auditRestores)
	}
	for _, look := range looks {
		if err := look(ctx); err != nil {
			return nil, err
		}
	}
	s.layouts, s.state.TargetDB = layouts{}, seen.target.DatabaseID
	if !s.state.Auditing() {
		a.Tip = max(a.Tip, s.state.Position)
		s.state.BeginAudit(a)
	}
	return seen, nil
}

// isNewRestore reports whether a restore is the job's, and later than the last that it saw end.
func (s *session) isNewRestore(r doris.Transfer) bool {
	return strings.HasPrefix(r.Label, labelPrefix(s.job)) && r.ID > s.auditor.restoreID
}

// auditOf cuts one table's audit out of a sight. It returns nil if the table calls for a closer look.
func (seen *sight) auditOf(t *plan.Table, names []string) *plan.Audit {
	a := &plan.Audit{Catalog: &doris.Catalog{DatabaseID: seen.source.DatabaseID, Tables: map[int64]*wire.TableMeta{}, Dropped: seen.source.Dropped}, Tip: seen.tip}
	for _, name := range names {
		if id, ok := seen.named[name]; ok {
			a.Catalog.Tables[id] = seen.source.Tables[id]
		}
	}
	source := a.Catalog.Tables[t.ID]
	if source == nil || t.HasUnknownPartitions(source) || t.Target.Check(seen.target.Tables[t.Target.ID]) != nil {
		return nil
	}
	onTarget, inTurn := seen.targetDefinitions[t.Target.ID]
	atSource, read := seen.sourceDefinitions[t.ID]
	if inTurn && (!read || t.Target.CheckDefinition(onTarget) != nil) {
		return nil
	} else if inTurn {
		a.Source, a.Target = map[int64]doris.Definition{t.ID: atSource}, map[int64]doris.Definition{t.ID: onTarget}
	}
	return a
}
