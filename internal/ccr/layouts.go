package ccr

import (
	"context"

	"github.com/dorisync/dorisync/internal/ccr/plan"
	"github.com/dorisync/dorisync/internal/doris"
)

// layouts caches where tablets are. A table's entry is dropped by any DDL on it, and all
// of them by each audit and by any error.
type layouts struct {
	tables         map[int64]*plan.Layout // by source id
	source, target map[int64]doris.Backend
}

func (l *layouts) forget(tables []int64) {
	for _, id := range tables {
		delete(l.tables, id)
	}
}

// loadLayouts fills the cache for tables, with one call to each side. It reports false if
// it had to halt one of them instead.
func (s *session) loadLayouts(ctx context.Context, tables []*plan.Table) (ok bool, err error) {
	l := &s.layouts
	var missing []*plan.Table
	var ids []int64
	for _, t := range tables {
		if l.tables[t.ID] == nil {
			missing, ids = append(missing, t), append(ids, t.ID)
		}
	}
	if len(missing) == 0 {
		return true, nil
	}
	source, err := s.sourceTables(ctx, ids...)
	if err != nil {
		return false, err
	}
	target, ok, err := s.checkLockstep(ctx, missing)
	if !ok {
		return false, err
	}
	if l.tables == nil {
		if l.source, err = s.source.Backends(ctx); err != nil {
			return false, err
		}
		if l.target, err = s.target.Backends(ctx); err != nil {
			return false, err
		}
		l.tables = map[int64]*plan.Layout{}
	}
	for _, t := range missing {
		l.tables[t.ID] = plan.NewLayout(t.Target, source.Tables[t.ID], target.Tables[t.Target.ID], source.Dropped)
	}
	return true, nil
}

// checkLockstep reads tables from the target. It reports false if any is not as we left
// it, and has then told the state.
func (s *session) checkLockstep(ctx context.Context, tables []*plan.Table) (target *doris.Catalog, ok bool, err error) {
	ids := make([]int64, len(tables))
	for i, t := range tables {
		ids[i] = t.Target.ID
	}
	if target, err = s.target.TablesByID(ctx, s.spec.Target.Database, ids...); err != nil {
		return nil, false, err
	}
	ok = true
	for _, t := range tables {
		if change := t.Target.Check(target.Tables[t.Target.ID]); change != nil {
			s.state.Foreign(t, *change)
			ok = false
		}
	}
	return target, ok, nil
}
