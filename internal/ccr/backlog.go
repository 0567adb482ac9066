package ccr

import (
	"context"
	"errors"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/dorisync/dorisync/internal/ccr/plan"
	"github.com/dorisync/dorisync/internal/clock"
	"github.com/dorisync/dorisync/internal/doris"
)

// adopt works out the job's tables from its Heritage, the target, and the source's backlog.
func (s *session) adopt(ctx context.Context, estate plan.Estate) error {
	catalog, err := s.inheritedSource(ctx)
	if err != nil {
		return err
	}
	if s.state.SourceRestore, err = s.lastSourceRestore(ctx); err != nil {
		return err
	}
	var adopted *plan.State
	// The binlog trails the catalog by a moment, and by a longer one on a busy FE.
	for _, moment := range []time.Duration{confirmAfter, 5 * confirmAfter} {
		if err := clock.Sleep(ctx, moment); err != nil {
			return err
		}
		backlog, err := s.readBacklog(ctx, catalog)
		if err != nil {
			return err
		}
		adopted = plan.New(s.job)
		if adopted.Progress = s.state.Progress; !adopted.Adopt(backlog, estate) {
			break
		}
	}
	s.state = adopted
	return nil
}

// inheritedSource is listSource with a table job's table, whatever it is called by now.
func (s *session) inheritedSource(ctx context.Context) (*doris.Catalog, error) {
	catalog, err := s.listSource(ctx)
	if err != nil {
		return nil, err
	}
	if !s.spec.IsTableJob() {
		return catalog, s.sameDatabase(catalog.DatabaseID)
	}
	byID, err := s.sourceTables(ctx, slices.Collect(maps.Keys(s.state.Heritage.Tables))...)
	if err == nil {
		maps.Copy(catalog.Tables, byID.Tables)
	}
	return catalog, err
}

func (s *session) readBacklog(ctx context.Context, catalog *doris.Catalog) (*plan.Backlog, error) {
	b, database := plan.NewBacklog(s.state.Heritage, catalog), s.spec.Source.Database
	tip, err := s.source.Tip(ctx, database, b.From)
	if err != nil {
		return nil, err
	}
	if s.spec.IsTableJob() {
		// ccr-syncer reads only the table's own stream, so its position may be ages behind the database's.
		for id := range s.state.Heritage.Tables {
			next, err := s.nextRecord(ctx, id, b.From)
			if err != nil {
				return nil, err
			}
			b.From = max(b.From, min(next-1, tip))
		}
	}
	begun := false
	for r, err := range s.source.Records(ctx, database, b.From, tip) {
		if expired, ok := errors.AsType[*doris.ExpiredError](err); ok && !begun {
			err = s.passHole(ctx, b, expired.Through)
		} else if err == nil {
			begun = true
			b.Add(r)
		}
		if err != nil {
			return nil, err
		}
	}
	return b, nil
}

// passHole moves a backlog past records that are gone. Each table's own stream tells whether
// it had any among them.
func (s *session) passHole(ctx context.Context, b *plan.Backlog, through int64) error {
	for id := range b.Catalog.Tables {
		next, err := s.nextRecord(ctx, id, b.Held(id))
		if err != nil {
			return err
		}
		b.Lost[id] = b.Lost[id] || next <= through
	}
	b.From = through
	return nil
}

// nextRecord returns a seq before which a table had no record after position.
func (s *session) nextRecord(ctx context.Context, table, position int64) (int64, error) {
	records, err := s.source.Binlogs(ctx, doris.Stream{Database: s.spec.Source.Database, TableID: table}, position)
	if _, expired := errors.AsType[*doris.ExpiredError](err); expired {
		return position + 1, nil
	} else if len(records) == 0 {
		return math.MaxInt64, err
	}
	return records[0].CommitSeq, nil
}
