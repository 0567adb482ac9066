package scenario

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/dorisync/dorisync/internal/clock"
	"github.com/dorisync/dorisync/internal/sandbox/compare"
)

// A witness reads the target while the steps go on, as an application would. Whatever rows it
// finds in a partition, one of the source's must have held exactly those after some step. A load
// that shows twice, in part or out of its turn breaks that, even if a recopy mends it afterwards.
//
// It goes by the columns k and v, and so is for standard tables that a step loads once.
type witness struct {
	held         map[string]bool // by the source
	notes, looks map[stage]bool  // that have been read, of the source and of the target

	mu     sync.Mutex
	target *side
	seen   map[string]string // on the target, and where
}

// A stage is a partition for as long as its rows stay the same.
type stage struct {
	on                        *side
	partition, index, version int64
}

func witnessCommand(_ *plan, a *args) action {
	if how := a.oneOf("start", "check", "forget"); how != "start" {
		return func(ctx context.Context, r *run) error {
			if r.witness == nil {
				return errors.New("no witness has been started")
			}
			_ = r.witness.look(ctx) // as below
			if err := r.witness.testify(); how == "check" {
				return err
			}
			r.witness.forgetStages()
			return nil
		}
	}
	return func(ctx context.Context, r *run) error {
		w := &witness{held: map[string]bool{"": true}, notes: map[stage]bool{}, looks: map[stage]bool{}, seen: map[string]string{}, target: r.sides[target]}
		r.witness, r.watches = w, append(r.watches, r.background(ctx, func(ctx context.Context) error {
			for clock.Slept(ctx, watchPeriod) {
				_ = w.look(ctx) // a cluster may be down, or a table in the midst of a change
			}
			return w.testify()
		}))
		return nil
	}
}

// noteSource follows each step.
func noteSource(ctx context.Context, r *run) error {
	w := r.witness
	if w == nil {
		return nil
	}
	err := r.eventually(ctx, func() error {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.target = r.sides[target]
		return readStages(ctx, r.sides[source], w.notes, []string{"PARTITION", "TEMPORARY PARTITION"}, func(rows, _ string) { w.held[rows] = true })
	})
	if err != nil {
		return fmt.Errorf("the witness cannot read the source: %w", err)
	}
	return nil
}

func (w *witness) look(ctx context.Context) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return readStages(ctx, w.target, w.looks, []string{"PARTITION"}, func(rows, where string) { w.seen[rows] = where })
}

// forgetStages is for after a RESTORE into the source, which then uses its versions again.
func (w *witness) forgetStages() {
	w.mu.Lock()
	defer w.mu.Unlock()
	clear(w.notes)
	clear(w.looks)
}

// testify judges what has been seen since it last did.
func (w *witness) testify() (err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for rows, where := range w.seen {
		if !w.held[rows] {
			err = errors.Join(err, fmt.Errorf("the target's %s showed rows that the source never held together: %s", where, rows))
		}
	}
	clear(w.seen)
	return err
}

// readStages reads the partitions that have changed. The catalog does not say which are temporary,
// so it tries each of the kinds.
func readStages(ctx context.Context, s *side, done map[stage]bool, kinds []string, found func(rows, where string)) error {
	meta, err := s.oracle().Meta(ctx, s.database)
	if err != nil || meta == nil {
		return err
	}
	for _, t := range meta.Tables {
		for _, p := range t.Partitions {
			at := stage{s, p.ID, p.Indexes[0].ID, p.VisibleVersion}
			if done[at] || p.VisibleVersion == 1 || strings.HasPrefix(t.Name, "__doris") { // empty; ours, or Doris's own
				continue
			}
			var failures error
			for _, kind := range kinds {
				where := fmt.Sprintf("%s.%s %s (%s)", compare.Quote(s.database), compare.Quote(t.Name), kind, compare.Quote(p.Name))
				records, failure := s.oracle().Rows(ctx, "SELECT k, v FROM "+where)
				if failures = errors.Join(failures, failure); failure == nil {
					found(rowsText(records), where)
					done[at], failures = true, nil
					break
				}
			}
			err = errors.Join(err, failures)
		}
	}
	return err
}

func rowsText(records []compare.Record) string {
	var rows []string
	for _, record := range records {
		rows = append(rows, record.Get("k")+","+record.Get("v"))
	}
	slices.Sort(rows)
	return strings.Join(rows, " ")
}

// A finding counts when two audits in a row make it, and the first of them may have begun too early.
// Audits are counted, and not only time, so that a busy machine raises no alarm.
const (
	claimAudits = 5
	claimTime   = 2 * time.Second
)

// A falseClaim is a time in which a job says that it has caught up, and the sides differ.
type falseClaim struct {
	since  time.Time
	audits int
}

func (c *falseClaim) outlasts(r *run) bool {
	audits := r.sides[source].calls(backendListing, 0, false)
	if c.since.IsZero() {
		*c = falseClaim{time.Now(), audits}
	}
	return audits-c.audits >= claimAudits && time.Since(c.since) > claimTime
}
