package scenario

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// adminCommand gives the jobs' accounts ADMIN_PRIV, or takes it away and leaves each the least
// privileges of a source and of a target.
func adminCommand(_ *plan, a *args) action {
	grant := a.oneOf("grant", "revoke") == "grant"
	return func(ctx context.Context, r *run) error {
		for _, s := range r.sides {
			statements := []string{"GRANT ADMIN_PRIV ON *.*.* TO " + s.user}
			if !grant {
				both := fmt.Sprintf("GRANT %s, SHOW_VIEW_PRIV ON `%s`.* TO %s", leastPrivileges[target], s.database, s.user)
				statements = []string{both, "REVOKE ADMIN_PRIV ON *.*.* FROM " + s.user}
			}
			for _, statement := range statements {
				if _, err := s.oracle().Query(ctx, statement); err != nil {
					return err
				}
			}
		}
		return nil
	}
}

// cutoverCommand runs "dorisync KIND JOB FLAGS". It waits by itself, since a daemon that is
// started again has another address.
func cutoverCommand(_ *plan, a *args) action {
	kind, flags := a.oneOf("switchover", "failover", "failback"), a.rest()
	waits := !slices.ContainsFunc(flags, func(flag string) bool { return flag == "--dry-run" || flag == "--no-wait" })
	if kind == "switchover" {
		flags = append([]string{"--keep-closed=0s"}, flags...)
	}
	return func(ctx context.Context, r *run) error {
		if r.job == nil {
			return errNoJob
		} else if !waits {
			return r.cut(ctx, kind, flags...)
		}
		_, kills := r.daemon.current()
		err := r.cut(ctx, kind, append(slices.Clone(flags), "--no-wait")...)
		if _, since := r.daemon.current(); err != nil && since == kills {
			return err
		}
		return r.awaitCutover(ctx, kind, slices.Contains(flags, "--abort"))
	}
}

func (r *run) cut(ctx context.Context, kind string, flags ...string) error {
	return r.operate(ctx, 0, append([]string{kind, r.job.name}, flags...)...)
}

func (r *run) awaitCutover(ctx context.Context, kind string, aborts bool) error {
	var progress struct {
		Step, Error string
		Reverse     string `json:"reverse_job"`
	}
	err := r.eventually(ctx, func() error {
		reply, err := r.daemon.request(ctx, r.job.path()+"/"+kind, nil)
		if err = errors.Join(err, json.Unmarshal(reply, &progress)); err == nil && progress.Step != "done" && progress.Step != "aborted" {
			err = fmt.Errorf("the %s is at: %s", kind, reply)
		}
		return err
	})
	switch {
	case err != nil:
		return err
	case aborts && progress.Step == "aborted":
		return nil
	}
	before := r.printed
	unreached := r.eventually(ctx, func() error { // a fault may still kill the daemon, which comes back on another port
		if err = r.cut(ctx, kind, "--watch"); err != nil && strings.Contains(r.printed, "start the daemon") {
			return err
		}
		return nil
	})
	if r.printed = before + r.printed; err != nil || unreached != nil {
		return cmp.Or(unreached, err)
	} else if kind == "failover" {
		r.job.phase = desynced
		return nil
	}
	return r.turnAround(ctx, progress.Reverse)
}

// turnAround makes the reverse job the run's only one, and exchanges source and target.
func (r *run) turnAround(ctx context.Context, name string) error {
	back := &job{name: name, table: r.job.targetTable, targetTable: r.job.table, options: r.job.options, copied: true, reverse: true}
	reply, err := r.daemon.request(ctx, back.path()+"/settings", nil)
	if err != nil {
		return err
	}
	if back.options.Allocation != "" {
		_, rest, _ := strings.Cut(string(reply), `"replication_allocation":"`)
		back.options.Allocation, _, _ = strings.Cut(rest, `"`)
	}
	r.sides[source], r.sides[target] = r.sides[target], r.sides[source]
	r.jobs, r.job, r.copies = []*job{back}, back, copyBounds{}
	r.baseline.copies = copyCounts{} // they were another job's
	return nil
}
