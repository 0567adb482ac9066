package legacy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/dorisync/dorisync/internal/ccr"
	"github.com/dorisync/dorisync/internal/job"
	"github.com/dorisync/dorisync/internal/store"
)

const (
	// jobTimeout bounds the wait for one job's clusters.
	jobTimeout = 2 * time.Minute
	// defaultOwner is where a ccr-syncer with no flags is.
	defaultOwner = "127.0.0.1:9190"
)

// Handback moves jobs from dorisync's store to ccr-syncer's. Nodes that run on a shared store
// are fenced, and let go of the jobs.
type Handback struct {
	From   *store.Store
	Engine *ccr.Engine // on From
	To     *store.Database
	// Recopy hands back a job that ccr-syncer can go on with only from a full copy.
	Recopy bool
	// Elsewhere lets a job that was taken over go to another store than it came from.
	Elsewhere bool
	// Silence replaces DefaultSilence.
	Silence time.Duration
	Log     *slog.Logger
}

// Outcome is what became of one job.
type Outcome struct {
	Job string
	// Done says how it was handed back, and Err why it stays with dorisync.
	Done string
	Err  error
	// Notes name what it has lost on the way, or leaves behind.
	Notes []string
}

// Run hands back the named jobs, or with no names all of them. It fails if a ccr-syncer is
// running, since that would not read what is written.
func (h Handback) Run(ctx context.Context, names ...string) (outcomes []Outcome, err error) {
	old := oldStore{h.To}
	jobs, records, err := h.survey(ctx)
	if err != nil {
		return nil, err
	}
	if len(names) == 0 {
		names = slices.Collect(maps.Keys(jobs))
		for _, r := range records {
			if r.claim != nil {
				names = append(names, r.name)
			}
		}
	}
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	if slices.ContainsFunc(names, func(name string) bool { return jobs[name] != nil || records[name] != nil && records[name].claim != nil }) {
		v := &vigil{oldStore: old, silence: cmp.Or(h.Silence, DefaultSilence), log: h.Log}
		if err := v.keep(ctx, true); err != nil {
			return nil, err
		}
		if err := old.define(ctx); err != nil {
			return nil, err
		}
		if jobs, records, err = h.survey(ctx); err != nil {
			return nil, err
		}
	}
	for _, name := range names {
		o, r := Outcome{Job: name}, cmp.Or(records[name], &record{name: name})
		if j := jobs[name]; j != nil {
			o.Err = h.giveBack(ctx, *j, r, &o)
		} else {
			o.Done, o.Err = h.tidy(ctx, r)
		}
		outcomes = append(outcomes, o)
	}
	return outcomes, nil
}

func (h Handback) survey(ctx context.Context) (map[string]*job.Job, map[string]*record, error) {
	list, err := h.From.List(ctx)
	if err != nil {
		return nil, nil, err
	}
	jobs := map[string]*job.Job{}
	for _, j := range list {
		jobs[j.Spec.Name] = &j
	}
	records, err := oldStore{h.To}.records(ctx)
	return jobs, records, err
}

// tidy deals with a record whose job dorisync does not have.
func (h Handback) tidy(ctx context.Context, r *record) (done string, err error) {
	switch {
	case r.claim == nil && r.info == nil:
		return "", job.ErrNotFound
	case r.claim == nil:
		return "is ccr-syncer's already", nil
	case r.info == nil || r.unclaimed():
		return "is no longer dorisync's", h.To.Write(ctx, r.unclaim())
	}
	here, err := h.From.Adopted(ctx, r.claim.jobID)
	switch {
	case err != nil:
		return "", err
	case r.claim.phase == written || r.claim.phase == claimed && !here:
		return "handed back", h.release(ctx, r)
	case here:
		return "was deleted in dorisync, and is removed", h.To.Write(ctx, append(r.remove(), r.unclaim())...)
	}
	return "", fmt.Errorf("it was taken over into another store than %s; hand it back from there", h.From)
}

// release is the last step, after which the record is ccr-syncer's.
func (h Handback) release(ctx context.Context, r *record) error {
	resume, err := r.setPaused(r.claim.paused)
	if err != nil {
		return err
	}
	return h.To.Write(ctx, resume, r.unclaim())
}

func (h Handback) giveBack(ctx context.Context, j job.Job, r *record, o *Outcome) error {
	spec, err := h.plainSpec(j.Spec)
	switch {
	case err != nil:
		return err
	case j.Cutover != nil: // which may have closed the source, and would never reopen it
		return fmt.Errorf("a %s of it is under way; let dorisync finish that, or abort it", j.Cutover.Kind)
	case j.Promoted:
		return errors.New("its target was promoted, and ccr-syncer could write over that; delete the job")
	case r.unclaimed():
		return errors.New("ccr-syncer's store has another job of that name; delete one of the two")
	}
	if o.Notes, err = h.checkOrigin(ctx, j, r); err != nil {
		return err
	}
	j, err = h.stop(ctx, j, r)
	if err != nil {
		return err
	}
	settling, cancel := context.WithTimeout(ctx, jobTimeout)
	defer cancel()
	b, err := h.Engine.Bequeath(settling, j)
	if len(b.Skips) > 1 {
		b.Obstacles = append(b.Obstacles, "it has yet to skip several records")
	}
	if b.Untouched && r.info == nil {
		b.Obstacles = append(b.Obstacles, "it has not run since its takeover, and its old record is not in this store")
	}
	switch {
	case err != nil:
	case b.Obstacles != nil && !h.Recopy:
		err = fmt.Errorf("%s; let dorisync get past that, or give --recopy to have ccr-syncer copy the job anew", strings.Join(b.Obstacles, "; "))
	case b.Obstacles != nil:
		err = h.Engine.Dismantle(settling, j)
	}
	if err == nil {
		o.Done, err = r.rewrite(j, spec, b)
	}
	if err != nil {
		return errors.Join(err, h.undoStop(context.WithoutCancel(ctx), j, r))
	}
	return h.handOver(ctx, j, r, o)
}

// checkOrigin is for a job whose old record is in another store, and stays at its old position.
func (h Handback) checkOrigin(ctx context.Context, j job.Job, r *record) (notes []string, _ error) {
	// A reverse job counts as adopted too, but a cutover has made it.
	if j.Reverses != "" || r.claim != nil && r.claim.jobID == j.ID {
		return nil, nil
	}
	switch takenOver, err := h.From.Adopted(ctx, j.ID); {
	case err != nil || !takenOver:
		return nil, err
	case !h.Elsewhere:
		return nil, fmt.Errorf("it was taken over from another store than %s; name that one with --to", h.To)
	}
	return []string{"the store that it was taken over from still has its old position; never resume it there"}, nil
}

// stop pauses and fences a job, once its claim says whether it was running.
func (h Handback) stop(ctx context.Context, j job.Job, r *record) (job.Job, error) {
	c := claim{jobID: j.ID, phase: leaving, paused: j.State() != job.Running}
	var statements []store.Statement
	if r.claim != nil && r.claim.jobID != j.ID { // the job of the record was deleted, and this one made since
		statements, r.info, r.progress = r.remove(), nil, nil
	} else if r.claim != nil {
		cutShort := r.claim.phase == leaving || r.claim.phase == written
		c.created, c.paused = r.claim.created, j.Desynced || j.Paused && (!cutShort || r.claim.paused)
	}
	if err := h.To.Write(ctx, append(statements, r.stake(c)...)...); err != nil {
		return j, err
	}
	r.claim, j.Paused = &c, j.Paused || !j.Desynced
	stopped, err := h.From.Claim(ctx, j)
	if errors.Is(err, store.ErrFenced) {
		err = errors.New("a node has just moved or changed the job; try again")
	}
	return stopped, err
}

// undoStop is for a job that stays with dorisync after all.
func (h Handback) undoStop(ctx context.Context, j job.Job, r *record) error {
	j.Paused = j.Paused && r.claim.paused
	if _, err := h.From.Claim(ctx, j); err != nil {
		return err
	}
	if r.info == nil {
		return h.To.Write(ctx, r.unclaim())
	}
	return h.To.Write(ctx, r.advance(leaving, adopted))
}

// handOver writes the record, deletes the job, and only then lets the record run.
func (h Handback) handOver(ctx context.Context, j job.Job, r *record, o *Outcome) error {
	entries, err := h.From.Ledger(ctx, j.ID)
	if err != nil {
		return err
	}
	o.Notes = append(o.Notes, losses(j, entries)...)
	p, err := parseProgress(r.progress)
	if err != nil {
		return err
	}
	c := claim{jobID: j.ID, phase: written, paused: r.claim.paused, created: p.CreatedAt}
	if err := h.To.Write(ctx, append(oldStore{h.To}.put(r), r.stake(c)...)...); err != nil {
		return err
	}
	if err := h.From.Delete(ctx, j); err != nil {
		return err
	}
	return h.release(ctx, r)
}
