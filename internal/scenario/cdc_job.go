package scenario

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os/exec"
	"slices"
	"strings"
)

// cli runs a dorisync command against the daemon, as an operator would.
func (r *run) cli(ctx context.Context, words ...string) error {
	p, _ := r.daemon.current()
	if p == nil {
		return errors.New("the daemon is down")
	}
	cmd := exec.CommandContext(ctx, p.cmd.Path, "--server", p.addr)
	cmd.Args = slices.Insert(cmd.Args, 1, words...)
	for i, word := range cmd.Args {
		cmd.Args[i] = r.cdc.expand(word)
	}
	cmd.Env = append(slices.Clip(p.cmd.Env), "DORISYNC_SOURCE_PASSWORD="+r.cdc.password(), "DORISYNC_TARGET_PASSWORD="+r.sides[target].password)
	out, err := cmd.CombinedOutput()
	switch r.cdc.output = string(out); {
	case strings.Contains(r.cdc.output, r.cdc.secret) || strings.Contains(r.cdc.output, plantedPassword):
		return errors.New("the command printed a password")
	case err != nil:
		return fmt.Errorf("%w: %s", err, out)
	}
	return nil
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

func cdcStartCommand(p *plan, a *args) action {
	create := cdcCreateCommand(p, a)
	return func(ctx context.Context, r *run) error {
		if err := create(ctx, r); err != nil {
			return err
		}
		return syncCDC(ctx, r)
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
