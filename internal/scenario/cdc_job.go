package scenario

import (
	"context"
	"fmt"
	"net/url"
	"slices"
)

// cli runs a dorisync command that may name the server and its marks.
func (r *run) cli(ctx context.Context, words ...string) error {
	words = slices.Clone(words)
	for i, word := range words {
		words[i] = r.cdc.expand(word)
	}
	return r.operate(ctx, 0, words...)
}

func dorisyncCommand(_ *plan, a *args) action {
	words := a.rest()
	return func(ctx context.Context, r *run) error { return r.cli(ctx, words...) }
}

// cdcCreateCommand runs "dorisync create". The script's flags come last, and so overrule the others.
func cdcCreateCommand(p *plan, a *args) action {
	p.createsJob = true
	name, admin, flags := a.option("name", "job"), a.flag("as-admin"), a.rest()
	return func(ctx context.Context, r *run) error {
		s := r.sides[target]
		words := []string{"create", name, "--from", r.cdc.url(), "--batch-interval", "20ms"}
		to := url.URL{Scheme: "doris", Host: hostPort("127.0.0.1", s.queryPort), Path: "/" + s.database}
		if admin || s.box == nil {
			s.user, s.password = s.account()
		} else { // only an administrator can ask the FE for its ports and its BEs
			to.RawQuery = fmt.Sprint("http_port=", s.box.Frontends()[0].HTTPPort)
			words = append(words, "--replication-num", "1")
		}
		to.User = url.User(s.user)
		words = append(words, "--to", to.String())
		if r.cdc.isPostgres() { // whose log holds no DDL
			words = append(words, "--reconcile-interval", "200ms")
		}
		if err := r.cli(ctx, append(words, flags...)...); err != nil {
			return err
		}
		r.job, r.cdc.unlogged = &job{name: name}, false
		r.jobs = append(slices.DeleteFunc(r.jobs, func(j *job) bool { return j.phase == deleted }), r.job)
		return nil
	}
}

// steerCommand runs a dorisync command on the job, which may put that in another phase.
func steerCommand(name string, then ...phase) command {
	return func(_ *plan, a *args) action {
		words := a.rest()
		if name == "delete" || name == "resync" {
			words = append(slices.Clip(words), "--yes")
		}
		return func(ctx context.Context, r *run) error {
			if r.job == nil {
				return errNoJob
			}
			err := r.cli(ctx, append([]string{name, r.job.name}, words...)...)
			if err == nil && len(then) > 0 {
				r.job.phase = then[0]
			}
			return err
		}
	}
}
