package ccr

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/dorisync/dorisync/internal/ccr/plan"
	"github.com/dorisync/dorisync/internal/doris"
	"github.com/dorisync/dorisync/internal/job"
)

// prepare settles what the last session left, and carries out the operator's orders.
func (s *session) prepare(ctx context.Context) error {
	s.publish()
	if !s.revived { // a long pause need not cost a copy, unless its removal has begun
		if err := s.engine.store.Renew(ctx, s.job, s.engine.lease, true); err != nil {
			return err
		}
		s.revived = true
		if s.state.SourceDB != 0 && !s.state.Unverified && !s.spec.HoldsBack() {
			// Jobs that move together apply their loads first, and do not all audit at once.
			s.auditor.next = time.Now().Add(s.spec.ReconcileInterval/4 + rand.N(s.spec.ReconcileInterval/4+1))
		}
	}
	orders := slices.DeleteFunc(slices.Clone(s.job.Orders), func(o job.Order) bool { return o.Number <= s.state.LastOrder })
	copyAll := slices.ContainsFunc(orders, func(o job.Order) bool { return o.Kind == job.CopyAll })
	if copyAll {
		if err := createDatabase(ctx, s.target, s.spec.Target.Database); err != nil {
			return err
		}
	}
	if err := s.settle(ctx); err != nil {
		return err
	}
	if s.state.Heritage != nil {
		if err := s.inherit(ctx, copyAll); err != nil {
			return err
		}
	}
	var err error
	if s.state.Placer, err = s.placer(ctx); err != nil {
		return err
	}

	switch {
	case s.state.SourceDB == 0:
		err = s.anchor(ctx, "the first copy")
	case copyAll:
		err = s.anchor(ctx, "a full copy ordered by the operator")
	default:
		_, err = s.sourceTables(ctx)
	}
	if err != nil {
		return err
	}
	for _, order := range orders {
		s.state.Obey(order)
		s.state.LastOrder = order.Number
	}
	s.state.WithholdCopies()
	s.state.Misaligned = true // to sweep, at least
	return nil
}

func createDatabase(ctx context.Context, c *doris.Cluster, name string) error {
	if _, err := c.TablesByID(ctx, name); !errors.Is(err, doris.ErrNoDatabase) {
		return err
	}
	return c.Exec(ctx, "CREATE DATABASE IF NOT EXISTS "+doris.Name(name))
}

// placer looks at the target's disks, if the job's rule depends on them.
func (w *Worker) placer(ctx context.Context) (plan.Placer, error) {
	if w.spec.Medium != job.MediumAdaptive {
		return plan.NewPlacer(w.spec, nil), nil
	}
	media, err := w.target.DiskMedia(ctx)
	if errors.Is(err, doris.ErrUnreachable) {
		return plan.Placer{}, err
	}
	return plan.NewPlacer(w.spec, media), nil // a target that will not say gets the source's media
}

// sourceTables reads tables of the source, and makes sure that it is still the database
// whose positions the job holds.
func (s *session) sourceTables(ctx context.Context, ids ...int64) (*doris.Catalog, error) {
	catalog, err := s.source.TablesByID(ctx, s.spec.Source.Database, ids...)
	if err != nil {
		return nil, err
	}
	return catalog, s.sameDatabase(catalog.DatabaseID)
}

func (s *session) sameDatabase(id int64) error {
	if id != s.state.SourceDB {
		return fmt.Errorf("the source database %s was replaced by another of that name; the target is left as it is until 'dorisync resync'", s.spec.Source.Database)
	}
	return nil
}

// anchor finds a position in the binlog along with the tables' names at that position.
// Loads do not disturb the listing, but a record that changes names does.
func (s *session) anchor(ctx context.Context, cause string) error {
	const attempts = 20
	database := s.spec.Source.Database
	for range attempts {
		position, err := s.source.Tip(ctx, database, -1)
		if err != nil {
			return err
		}
		catalog, err := s.listSource(ctx)
		if err != nil {
			return err
		}
		if name := s.state.SourceName(); s.spec.IsTableJob() && catalog.DatabaseID == s.state.SourceDB && len(catalog.Tables) == 0 {
			// Only the records ahead tell a rename from a drop, and a new position would pass over them.
			s.state.Obey(job.Order{Kind: job.CopyTable, Table: name})
			return nil
		}
		if renamed, err := s.namesChangedAfter(ctx, position); err != nil {
			return err
		} else if !renamed {
			s.state.Anchor(position, catalog, cause)
			if s.state.SourceRestore, err = s.lastSourceRestore(ctx); err != nil {
				return err
			}
			return s.noteClashes(ctx)
		}
	}
	return fmt.Errorf("tables of %s were created, dropped or renamed during each of %d attempts to list them", database, attempts)
}

func (s *session) namesChangedAfter(ctx context.Context, position int64) (bool, error) {
	tip, err := s.source.Tip(ctx, s.spec.Source.Database, position)
	if err != nil {
		return false, err
	}
	for r, err := range s.source.Records(ctx, s.spec.Source.Database, position, tip) {
		if err != nil {
			return false, err
		} else if r.Seq <= tip && plan.ChangesNames(r) {
			return true, nil
		}
	}
	return false, nil
}

// listSource reads the source's tables: all of them, or those that matter to a table job.
func (s *session) listSource(ctx context.Context) (*doris.Catalog, error) {
	if !s.spec.IsTableJob() {
		return s.source.Catalog(ctx, s.spec.Source.Database)
	}
	return s.source.TablesByName(ctx, s.spec.Source.Database, s.followedNames()...)
}

// followedNames are the name that a table job was given, and the one that its table has now.
func (s *session) followedNames() []string {
	names := []string{s.spec.Source.Table}
	if follows := s.state.Follows; follows != "" && follows != names[0] {
		names = append(names, follows)
	}
	return names
}

// noteClashes lists, before anything is copied, the target's tables that will be displaced.
func (s *session) noteClashes(ctx context.Context) error {
	objects, err := s.target.Objects(ctx, s.spec.Target.Database)
	if err != nil {
		return err
	}
	strangers := s.state.Strangers(objects)
	s.state.NoteLeftovers(strangers)
	for _, name := range s.state.Contested(strangers) {
		s.state.Note("clash", name, "the target has a table of this name; it will be kept as %s*", plan.KeptPrefix)
	}
	return nil
}
