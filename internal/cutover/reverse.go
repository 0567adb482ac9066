package cutover

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/dorisync/dorisync/internal/ccr"
	"github.com/dorisync/dorisync/internal/ccr/plan"
	"github.com/dorisync/dorisync/internal/doris"
	"github.com/dorisync/dorisync/internal/job"
	"github.com/dorisync/dorisync/internal/store"
)

// reverse starts the job for the way back. Its mirrors are the old source as surveyed here, so it
// halts a table for any later write.
func (r *Runner) reverse(ctx context.Context) error {
	if made, err := r.Store.Adopted(ctx, r.order.ReverseID); made || err != nil {
		return err
	}
	var at ccr.Standstill
	if err := r.Store.Item(ctx, r.job, standstillItem, &at); err != nil {
		return err
	}
	state, err := r.state(ctx, "")
	if err != nil {
		return err
	}
	q, rifts, err := r.survey(ctx, state, true)
	if err != nil {
		return err
	}
	back := job.New(reverseSpec(r.job.Spec, r.record.Reverse, state, q.Definitions))
	back.ID, back.Node, back.Reverses = r.order.ReverseID, r.job.Node, r.job.Spec.Name

	discard := r.order.Kind == job.Failback
	if discard {
		if err := r.salvageAll(ctx, back, rifts); err != nil {
			return err
		}
	}
	if r.record.Divergences, _ = plan.Divergences(rifts); !discard && len(rifts) > 0 {
		r.warn("the old source was changed after the promotion, and the promoted side lacks that; the job %s leaves those tables as they are", back.Spec.Name)
	}
	reversal := plan.Reversal{Job: back, Database: at.Database, Position: at.Position, Restore: at.Restore, Sequel: q, Rifts: rifts, Discard: discard}
	items, events := state.Reverse(reversal).Changes()
	if err := r.save(ctx); err != nil {
		return err
	} else if err := r.freeName(ctx); err != nil {
		return err
	}
	err = r.Store.Adopt(ctx, back, store.Change{Items: items, Events: events})
	if errors.Is(err, job.ErrExists) {
		return fmt.Errorf("another job has taken the name %s; delete it", back.Spec.Name)
	}
	return err
}

// freeName deletes the job that this one was made to reverse, if the next is to have its name.
func (r *Runner) freeName(ctx context.Context) error {
	holder, err := r.Store.Get(ctx, r.record.Reverse)
	if errors.Is(err, job.ErrNotFound) {
		return nil
	} else if err != nil || !succeeds(r.job, holder) {
		return err
	}
	if err := r.Store.Delete(ctx, holder); !errors.Is(err, store.ErrFenced) {
		return err
	}
	return fmt.Errorf("the job %s was changed just now", holder.Spec.Name) // that fence is not ours
}

func succeeds(j, old job.Job) bool {
	return old.Promoted && old.Cutover == nil && old.ReversedBy == j.Spec.Name
}

// salvageAll keeps the rows of the partitions that are to be overwritten in place. A table for
// which that fails is copied whole instead, which keeps the old one.
func (r *Runner) salvageAll(ctx context.Context, back job.Job, rifts map[int64]*plan.Rift) error {
	if _, digest := plan.Divergences(rifts); digest != "" && digest != r.order.Discard {
		return veto{errors.New(notAsListed)}
	}
	for _, id := range slices.Sorted(maps.Keys(rifts)) {
		rift := rifts[id]
		if rift.Remedy != job.RecopyPartitions {
			continue
		}
		began := time.Now()
		// A statement that has run for long is not tried again: it may only run out of time again.
		switch err := r.salvage(ctx, back, rift); {
		case err == nil:
		case !errors.As(err, new(*doris.Error)) || doris.Passing(err) && time.Since(began) < time.Minute:
			return err
		default:
			rift.Remedy, rift.Cause = job.RecopyTable, "the rows of its partitions could not be kept apart: "+err.Error()
			rift.Partitions, rift.Surplus = nil, nil
		}
	}
	return nil
}

func (r *Runner) salvage(ctx context.Context, back job.Job, rift *plan.Rift) error {
	partitions := rift.Doomed()
	if len(partitions) == 0 {
		return nil
	}
	database, name := r.job.Spec.Source.Database, rift.SalvageName(r.order.Number)
	kept := plan.Kept{Was: rift.Table, Names: []string{name}, Cause: "the old source's rows of partition " + strings.Join(partitions, ", ") + ", before the failback"}
	if err := r.CCR.Keep(ctx, r.job, back, kept); err != nil {
		return err
	}
	from, to := doris.Name(database, rift.Source.Name), doris.Name(database, name)
	statements := []string{"DROP TABLE IF EXISTS " + to + " FORCE", "CREATE TABLE " + to + " LIKE " + from}
	for _, partition := range partitions {
		statements = append(statements, fmt.Sprintf("INSERT INTO %s SELECT * FROM %s PARTITION (%s)", to, from, doris.Name(partition)))
	}
	err := r.pinned(ctx, r.source, "source", func(session *doris.Session) error {
		for _, statement := range statements {
			if err := session.Exec(ctx, statement); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	catalog, err := r.source.TablesByName(ctx, database, name)
	if err != nil {
		return err
	} else if catalog.Named(name) == nil {
		return fmt.Errorf("the table %s is missing after its creation", name)
	}
	kept.ID = catalog.Named(name).ID
	r.warn("the old source's rows of %s, partition %s, are kept in %s until the recycler removes it", rift.Table, job.Some(partitions), name)
	return r.CCR.Keep(ctx, r.job, back, kept)
}
