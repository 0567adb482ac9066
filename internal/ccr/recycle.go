package ccr

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/dorisync/dorisync/internal/clock"
	"github.com/dorisync/dorisync/internal/doris"
	"github.com/dorisync/dorisync/internal/job"
)

// An Engine is the recycler's hands on Doris clusters.

// at runs do with the target cluster of an entry. A database that is gone took the thing along.
func (e *Engine) at(entry job.Entry, do func(place, *doris.Cluster) error) error {
	p, err := placeOf(entry)
	if err != nil {
		return err
	}
	target, release := e.cluster("target", p.Target)
	defer release()
	return unless(doris.ErrNoDatabase, do(p, target))
}

func unless(harmless, err error) error {
	if errors.Is(err, harmless) {
		return nil
	}
	return err
}

// Settle cuts off a commit in doubt, and reports whether it has put the entry's thing to use.
func (e *Engine) Settle(ctx context.Context, entry job.Entry) (used bool, err error) {
	if entry.Kind == job.EntryTransactions {
		// Doris decides: the commit has come first and is whole, or it will be refused.
		return false, e.Remove(ctx, entry)
	}
	err = e.at(entry, func(p place, target *doris.Cluster) error {
		if p.Session != (doris.SessionID{}) {
			if err := target.Kill(ctx, p.Session); err != nil {
				return err
			}
			if err := clock.Sleep(ctx, lateStatementGrace); err != nil {
				return err
			}
		}
		name, err := p.table(ctx, target)
		used = name == ""
		return err
	})
	return used, err
}

// Remove aborts what is at work on an entry's thing, and deletes the thing.
func (e *Engine) Remove(ctx context.Context, entry job.Entry) error {
	if entry.Kind == job.EntryCopy {
		return e.removeCopy(ctx, entry, nil)
	}
	return e.at(entry, func(p place, target *doris.Cluster) error {
		if entry.Kind == job.EntryTransactions {
			ids, err := p.openTxns(ctx, target)
			return errors.Join(err, p.abort(ctx, target, ids))
		}
		if err := p.cancelRestore(ctx, target); err != nil {
			return err
		}
		// Its job may still move it on to its next name, between the look and the DROP.
		for range p.Names {
			name, err := p.table(ctx, target)
			if name == "" {
				return err
			} else if err := dropTable(ctx, target, p.Target.Database, name); err != nil {
				return err
			}
		}
		return nil
	})
}

// Reinstate renames a table that was set aside, and hands it over for use.
func (e *Engine) Reinstate(ctx context.Context, entry job.Entry, as string) error {
	found := false
	err := e.at(entry, func(p place, target *doris.Cluster) error {
		name, err := p.table(ctx, target)
		if found = name != ""; !found {
			return err
		}
		if objects, err := target.Objects(ctx, p.Target.Database); err != nil {
			return err
		} else if objects[as] != 0 {
			return &job.InvalidError{Problem: fmt.Sprintf("the target already has a table %s; bring this one back under another name, with --as", as)}
		}
		alter := "ALTER TABLE " + doris.Name(p.Target.Database, name)
		if err := unless(doris.ErrNoChange, target.Exec(ctx, alter+` SET ("is_being_synced" = "false")`)); err != nil {
			return err
		}
		return target.Exec(ctx, alter+" RENAME "+doris.Name(as))
	})
	if err == nil && !found {
		return &job.InvalidError{Problem: fmt.Sprintf("someone has dropped or renamed the %s on the target", entry)}
	}
	return err
}

// removeCopy stops a copy's restore and its backup, and frees the source's disk. It spares
// what another job still needs of a shared backup. snapshot may be nil.
func (e *Engine) removeCopy(ctx context.Context, entry job.Entry, snapshot *doris.Snapshot) error {
	var p place
	err := e.at(entry, func(at place, target *doris.Cluster) error {
		p = at
		return p.cancelRestore(ctx, target)
	})
	if err != nil {
		return err
	}
	needed, err := e.stillNeeded(ctx, entry)
	if err != nil {
		return err
	}
	source, release := e.cluster("source", p.Source)
	defer release()
	if snapshot == nil {
		if snapshot, err = stopBackup(ctx, source, p.Source.Database, entry.Name, len(needed) > 0); snapshot == nil {
			return unless(doris.ErrNoDatabase, unless(doris.ErrNoSnapshot, err))
		}
	}
	return source.Release(ctx, snapshot, needed)
}

// stopBackup cancels a backup that is running, and returns the snapshot of one that has finished.
func stopBackup(ctx context.Context, source *doris.Cluster, database, label string, shared bool) (*doris.Snapshot, error) {
	backups, err := source.Transfers(ctx, doris.Backup, database, label)
	switch running := slices.ContainsFunc(backups, doris.Transfer.Running); {
	case err != nil:
		return nil, err
	case running && shared:
		return nil, errors.New("its backup is still running for other jobs")
	case running:
		if err := source.CancelTransfer(ctx, doris.Backup, database, label); err != nil {
			return nil, err
		}
	}
	return source.Snapshot(ctx, database, label)
}

// stillNeeded lists the source tables that other jobs are to restore from an entry's backup.
func (e *Engine) stillNeeded(ctx context.Context, entry job.Entry) (tables []int64, err error) {
	if !sharedLabel(entry.Name) {
		return nil, nil
	}
	entries, err := e.store.Ledger(ctx, "")
	for _, other := range entries {
		if other.Name == entry.Name && other.ID != entry.ID && other.Owned && other.State != job.Removing {
			p, damaged := placeOf(other)
			tables, err = append(tables, p.Tables...), errors.Join(err, damaged)
		}
	}
	return tables, err
}

func (p place) cancelRestore(ctx context.Context, target *doris.Cluster) error {
	if p.Restore == "" {
		return nil
	}
	return target.CancelTransfer(ctx, doris.Restore, p.Target.Database, p.Restore)
}

// table returns the name that the place's table has now, or "" if it is no longer the ledger's.
func (p place) table(ctx context.Context, target *doris.Cluster) (string, error) {
	catalog, err := target.TablesByName(ctx, p.Target.Database, p.Names...)
	if err != nil {
		return "", err
	}
	for id, t := range catalog.Tables {
		if p.ID == 0 || p.ID == id {
			return t.Name, nil
		}
	}
	return "", nil
}

func dropTable(ctx context.Context, target *doris.Cluster, database, name string) error {
	return target.Exec(ctx, "DROP TABLE IF EXISTS "+doris.Name(database, name)+" FORCE")
}

func (p place) openTxns(ctx context.Context, target *doris.Cluster) (ids []int64, err error) {
	for _, prefix := range append([]string{p.Prefix}, p.Labels...) {
		open, err := target.OpenTxns(ctx, p.Target.Database, prefix)
		if err != nil {
			return nil, err
		}
		for id, label := range open {
			if prefix == p.Prefix || label == prefix {
				ids = append(ids, id)
			}
		}
	}
	return ids, nil
}

func (p place) abort(ctx context.Context, target *doris.Cluster, ids []int64) error {
	for _, id := range ids {
		if err := target.Rollback(ctx, p.Target.Database, id, "dorisync: left open by an earlier attempt"); doris.Passing(err) {
			return err
		}
	}
	return nil
}
