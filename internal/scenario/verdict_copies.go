package scenario

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
)

type copyCounts struct{ Full, Table, Partition int }

type copyBounds struct{ full, table, partition bound }

var noRecopy = copyBounds{full: bound{1, 1}}

func (b copyBounds) check(c copyCounts) error {
	if b.full.holds(c.Full) && b.table.holds(c.Table) && b.partition.holds(c.Partition) {
		return nil
	}
	return fmt.Errorf("the job made %d full, %d table and %d partition copies, where the scenario allows %s, %s and %s",
		c.Full, c.Table, c.Partition, b.full, b.table, b.partition)
}

// copyBounds takes words like table=1 and partition<=2. What is not named is as in noRecopy.
func (a *args) copyBounds() copyBounds {
	b := noRecopy
	for name, field := range map[string]*bound{"full": &b.full, "table": &b.table, "partition": &b.partition} {
		for _, word := range a.take(func(word string) bool { return strings.HasPrefix(word, name) }) {
			*field = a.bound(word[len(name):])
		}
	}
	return b
}

func copiesCommand(_ *plan, a *args) action {
	bounds := a.copyBounds()
	return func(_ context.Context, r *run) error { r.copies = bounds; return nil }
}

var (
	backupCall         = regexp.MustCompile(`(?i)^BACKUP\b`)
	metadataBackupCall = regexp.MustCompile(`(?is)^BACKUP\b.*METADATA_ONLY`)
)

// tally returns the backups of rows that the source accepted, and the copies that the jobs own up to.
func (r *run) tally(ctx context.Context) (backups int, copies copyCounts, err error) {
	for _, j := range r.jobs {
		if j.phase == deleted {
			continue
		}
		s, err := r.status(ctx, j)
		if err != nil {
			return 0, copies, err
		}
		copies = copyCounts{copies.Full + s.Copies.Full, copies.Table + s.Copies.Table, copies.Partition + s.Copies.Partition}
	}
	s := r.sides[source]
	return s.calls(backupCall, 0, true) - s.calls(metadataBackupCall, 0, true), copies, nil
}

func (r *run) noteFirstCopy(ctx context.Context, j *job) error {
	progress, err := r.progress(ctx, j)
	if err != nil {
		return err
	}
	j.copied, j.fullSyncAt = true, progress["full_sync_start_at"]
	return nil
}

// checkCopies holds the jobs to the copies that the scenario declared, and their own count
// of those to the backups that the proxy saw.
func checkCopies(ctx context.Context, r *run) error {
	for _, j := range r.jobs {
		if j.phase == deleted {
			continue
		}
		s, err := r.status(ctx, j)
		if err != nil {
			return err
		}
		progress, err := r.progress(ctx, j)
		if err = errors.Join(err, r.copies.check(s.Copies)); err != nil {
			return err
		}
		if j.copied && !j.reverse && s.Copies.Full == 1 && progress["full_sync_start_at"] != j.fullSyncAt {
			return errors.New("full_sync_start_at has changed, though the job counts no second full copy")
		}
	}
	backups, copies, err := r.tally(ctx)
	before := r.baseline.copies
	if err != nil || before.Full == 0 || copies.Full != before.Full {
		return err // a full copy takes as many backups as it has batches
	}
	// A recopy may need a second backup if the table changed under it, and more if it was disturbed.
	_, disturbances := r.daemon.current()
	disturbances += strings.Count(r.daemon.log.String(), "the recycler has marked") // a script's hurried pass
	recopies := copies.Table + copies.Partition - before.Table - before.Partition
	if backups -= r.baseline.backups; backups > recopies*(2+disturbances) && (recopies == 0 || len(r.faults) == 0) {
		return fmt.Errorf("the source took %d backups after the first copy, but the job counts %d recopies", backups, recopies)
	}
	return nil
}
