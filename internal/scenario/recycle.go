package scenario

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"

	"github.com/dorisync/dorisync/internal/sandbox/agent"
	"github.com/dorisync/dorisync/internal/sandbox/compare"
)

// recycle runs "dorisync recycle" against the daemon, as an operator would.
func (r *run) recycle(ctx context.Context, words ...string) (string, error) {
	return r.command(ctx, (*exec.Cmd).CombinedOutput, 0, append([]string{"recycle"}, words...)...)
}

func recycleCommand(_ *plan, a *args) action {
	words := a.rest()
	return func(ctx context.Context, r *run) error {
		_, err := r.recycle(ctx, words...)
		return err
	}
}

// ledgerCheck searches what "dorisync recycle list" prints.
func ledgerCheck(_ *plan, a *args) check {
	want := a.regexp("(?-s)%s")
	return func(ctx context.Context, r *run) (any, bool, error) {
		list, err := r.recycle(ctx, "list")
		return list, want.MatchString(list), err
	}
}

// rescueCommand renames a kept table by hand, behind the recycler's back.
func rescueCommand(_ *plan, a *args) action {
	was, name := a.word("the table's old name"), a.word("a new name")
	return func(ctx context.Context, r *run) error {
		kept, err := r.keptTables(ctx)
		at := slices.IndexFunc(kept, func(name string) bool { return strings.HasPrefix(name, compare.KeptPrefix+was+"_") })
		if at < 0 {
			return errors.Join(err, errAbsent)
		}
		s := r.sides[target]
		return r.exec(ctx, s, fmt.Sprintf("ALTER TABLE %s.%s RENAME %s", compare.Quote(s.database), compare.Quote(kept[at]), compare.Quote(name)))
	}
}

// emptyLedger hurries the recycler until its ledger is empty. Then nothing that a job made or
// displaced may be left, and nothing else may have gone.
func emptyLedger(ctx context.Context, r *run) error {
	if len(r.jobs) == 0 {
		return nil
	}
	removed := false
	err := r.eventually(ctx, func() error {
		for range 3 { // settle, mark, remove
			if err := r.daemon.call(ctx, "/api/v1/recycler/run", map[string]bool{"expire": true, "no_wait": true}, nil); err != nil {
				return err
			}
			reply, err := r.daemon.request(ctx, "/api/v1/recycler", nil)
			var held struct{ Entries []struct{ Kind string } }
			if err = errors.Join(err, json.Unmarshal(reply, &held)); err != nil || len(held.Entries) == 0 {
				return err
			}
			removed = removed || slices.ContainsFunc(held.Entries, func(e struct{ Kind string }) bool { return e.Kind != "transactions" })
		}
		list, err := r.recycle(ctx, "list")
		return errors.Join(err, fmt.Errorf("the ledger does not empty:\n%s", list))
	})
	if err == nil {
		err = r.eventually(ctx, func() error { return errors.Join(r.noKeptTables(ctx), r.noSnapshots(ctx)) })
	}
	if err != nil || !removed {
		return err
	}
	return syncJobs(ctx, r)
}

func (r *run) keptTables(ctx context.Context) (kept []string, err error) {
	names, err := r.targetNames(ctx)
	return slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, compare.KeptPrefix) }), err
}

func (r *run) noKeptTables(ctx context.Context) error {
	kept, err := r.keptTables(ctx)
	if len(kept) > 0 {
		return fmt.Errorf("these tables are left, and in no ledger: %v", kept)
	}
	return err
}

// noSnapshots looks at the source's tables, since its BEs may serve other scenarios too.
func (r *run) noSnapshots(ctx context.Context) error {
	s := r.sides[source]
	meta, err := s.oracle().Meta(ctx, s.database)
	if err != nil || meta == nil || r.snapshots || s.realBEs {
		return err
	}
	// Doris forgets the snapshots that a BE finishes after their backup was cancelled.
	backups, err := s.show(ctx, "BACKUP", "")
	if err != nil || slices.ContainsFunc(backups, func(b compare.Record) bool { return b.Get("State") == "CANCELLED" }) {
		return err
	}
	backends, err := s.backends(ctx, 0)
	for _, b := range backends {
		for _, t := range meta.Tables {
			stats, failure := compare.Agent(b).Stats(ctx, agent.Scope{TableID: t.ID})
			if failure == nil && stats.Snapshots > 0 { // a BE that is down pins nothing
				return fmt.Errorf("BE %d still holds %d snapshots of table %s", b.ID, stats.Snapshots, t.Name)
			}
		}
	}
	return err
}
