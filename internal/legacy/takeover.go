package legacy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/dorisync/dorisync/internal/ccr"
	"github.com/dorisync/dorisync/internal/job"
	"github.com/dorisync/dorisync/internal/store"
)

// ErrNoSyncer says that a database has none of ccr-syncer's tables.
var ErrNoSyncer = errors.New("ccr-syncer has never used it")

// Takeover moves jobs from ccr-syncer's store to dorisync's. It asks no cluster: each job's
// first session finishes its own takeover.
type Takeover struct {
	From *store.Database
	To   *store.Store
	// Silence replaces DefaultSilence.
	Silence time.Duration
	Log     *slog.Logger
}

// Run adopts the jobs that never have been, and fails if a ccr-syncer is running. A record that
// it cannot adopt is left as it is, so that it holds up no other, and is returned.
func (t Takeover) Run(ctx context.Context) ([]job.Stranded, error) {
	if err := t.move(ctx); err != nil {
		return nil, err
	}
	return t.stranded(ctx)
}

func (t Takeover) move(ctx context.Context) error {
	old := oldStore{t.From}
	if used, err := old.Has(ctx, "jobs"); !used {
		return fmt.Errorf("store %s: %w", old, cmp.Or(err, ErrNoSyncer))
	}
	records, err := old.records(ctx)
	if err != nil {
		return err
	}
	moving := slices.ContainsFunc(sorted(records), func(r *record) bool {
		_, _, unfit := r.job()
		return r.unclaimed() && unfit == nil || r.claim != nil && r.claim.phase == claimed
	})
	v := &vigil{oldStore: old, silence: cmp.Or(t.Silence, DefaultSilence), log: t.Log}
	if err := v.keep(ctx, moving); err != nil {
		return err
	}
	if moving {
		if err := old.Define(ctx, claimsTable); err != nil {
			return err
		}
	}
	if err := old.each(ctx, t.claim); err != nil {
		return err
	}
	// A syncer that starts from now on finds its jobs paused.
	if err := v.look(ctx); err != nil {
		return err
	}
	return old.each(ctx, t.adopt)
}

func sorted(records map[string]*record) []*record {
	return slices.SortedFunc(maps.Values(records), func(a, b *record) int { return cmp.Compare(a.name, b.name) })
}

// each visits the jobs as they are now.
func (o oldStore) each(ctx context.Context, visit func(context.Context, *record) error) error {
	records, err := o.records(ctx)
	if err != nil {
		return err
	}
	for _, r := range sorted(records) {
		if r.info == nil {
			continue
		} else if err := visit(ctx, r); err != nil {
			return fmt.Errorf("taking over job %s: %w", r.name, err)
		}
	}
	return nil
}

// unclaimed reports whether r is a job that has no claim, or only that of an earlier one of its name.
func (r *record) unclaimed() bool {
	if r.info == nil || r.claim == nil {
		return r.info != nil
	}
	p, _ := parseProgress(r.progress)
	return r.claim.created != 0 && p.CreatedAt != 0 && p.CreatedAt != r.claim.created
}

// job returns the job that a record stands for, and its first state.
func (r *record) job() (j job.Job, state store.Change, err error) {
	i, err := parseInfo(r.info)
	if err != nil {
		return j, state, err
	}
	p, err := parseProgress(r.progress)
	if err != nil {
		return j, state, err
	}
	h, err := heritage(r.name, i, p)
	if err != nil {
		return j, state, err
	}
	j = job.New(i.spec(r.name))
	j.Paused, j.Created = i.State == statePaused, cmp.Or(fromUnix(p.CreatedAt), j.Created)
	if i.skips("silence") && i.Extra.SkipSeq > h.Position {
		j.Orders = []job.Order{{Number: 1, Kind: job.SkipBinlog, Seq: i.Extra.SkipSeq}}
	}
	return j, ccr.Inheritance(j, h), j.Spec.Validate()
}

// claim pauses a record, and gives its job an id.
func (t Takeover) claim(ctx context.Context, r *record) error {
	j, _, unfit := r.job()
	if unfit != nil {
		return nil //nolint:nilerr // stranded reports it
	}
	pause, err := r.setPaused(true)
	switch {
	case err != nil:
		return err
	case !r.unclaimed() && j.Paused:
		return nil
	case !r.unclaimed():
		t.Log.Warn("the job was resumed in ccr-syncer after its takeover, and is paused there again; tables that it wrote to will halt", "job", r.name)
		return t.From.Write(ctx, pause)
	}
	if _, err := t.To.Get(ctx, r.name); !errors.Is(err, job.ErrNotFound) {
		return err
	}
	p, _ := parseProgress(r.progress) // job has read it
	err = t.From.Write(ctx, append(r.stake(claim{jobID: j.ID, phase: claimed, paused: j.Paused, created: p.CreatedAt}), pause)...)
	if errors.Is(err, errClaimed) {
		return nil
	} else if err == nil && r.mended {
		t.Log.Warn("MySQL had damaged a password of the job: its u0026, u003c and u003e are taken for &, < and >", "job", r.name)
	}
	return err
}

// adopt stores the job of a record that is claimed.
func (t Takeover) adopt(ctx context.Context, r *record) error {
	j, state, unfit := r.job()
	if !r.unclaimed() && r.claim.phase == adopted {
		return t.review(ctx, r)
	} else if unfit != nil || r.unclaimed() || r.claim.phase != claimed {
		return nil //nolint:nilerr // stranded reports it
	}
	j.ID, j.Paused = r.claim.jobID, r.claim.paused
	switch err := t.To.Adopt(ctx, j, state); {
	case err == nil:
		t.Log.Info(state.Events[0].Message, "job", r.name, "state", j.State())
	case errors.Is(err, job.ErrExists):
		return nil
	case !errors.Is(err, store.ErrAdopted):
		return err
	}
	return t.From.Write(ctx, r.advance(claimed, adopted))
}

// review warns of a job that was adopted earlier, and that nobody may be running.
func (t Takeover) review(ctx context.Context, r *record) error {
	here, err := t.To.Adopted(ctx, r.claim.jobID)
	if err == nil && !here {
		t.Log.Warn("the job was taken over into another store, and is left to that", "job", r.name)
	}
	return err
}
