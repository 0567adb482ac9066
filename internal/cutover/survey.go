package cutover

import (
	"context"
	"errors"
	"maps"

	"github.com/dorisync/dorisync/internal/ccr"
	"github.com/dorisync/dorisync/internal/ccr/plan"
	"github.com/dorisync/dorisync/internal/doris"
)

// readSource reads the source's tables that can matter to the job. A database that is gone has none.
func (s *sides) readSource(ctx context.Context, state *plan.State, withDefinitions bool) (*doris.Catalog, map[int64]doris.Definition, error) {
	catalog, err := s.listSource(ctx, state)
	if errors.Is(err, doris.ErrNoDatabase) {
		return &doris.Catalog{}, nil, nil
	} else if err != nil || !withDefinitions {
		return catalog, nil, err
	}
	definitions, err := ccr.Definitions(ctx, s.source, s.job.Spec.Source.Database, catalog)
	return catalog, definitions, err
}

func (s *sides) listSource(ctx context.Context, state *plan.State) (*doris.Catalog, error) {
	database := s.job.Spec.Source.Database
	if !s.job.Spec.IsTableJob() {
		return s.source.Catalog(ctx, database)
	}
	catalog, err := s.source.TablesByName(ctx, database, state.SourceName())
	if id := anyTable(state); err == nil && id != 0 && catalog.Tables[id] == nil && catalog.DatabaseID == state.SourceDB {
		renamed, err := s.source.TablesByID(ctx, database, id)
		if err != nil {
			return nil, err
		}
		maps.Copy(catalog.Tables, renamed.Tables)
	}
	return catalog, err
}

// readTarget reads the job's tables on the target.
func (s *sides) readTarget(ctx context.Context, state *plan.State) (*doris.Catalog, error) {
	var ids []int64
	for _, t := range state.Tables {
		if t.Target != nil {
			ids = append(ids, t.Target.ID)
		}
	}
	return s.target.TablesByID(ctx, s.job.Spec.Target.Database, ids...)
}

// survey finds how the source differs from the state of a job that has stopped.
func (s *sides) survey(ctx context.Context, state *plan.State, withDefinitions bool) (*plan.Sequel, map[int64]*plan.Rift, error) {
	target, err := s.readTarget(ctx, state)
	if err != nil {
		return nil, nil, err
	}
	q := &plan.Sequel{}
	if q.Catalog, q.Definitions, err = s.readSource(ctx, state, withDefinitions); err != nil {
		return nil, nil, err
	}
	if err := ccr.ReadSequel(ctx, s.source, s.job.Spec.Source.Database, state, q); err != nil {
		return nil, nil, err
	}
	return q, state.Rifts(q, target), nil
}
