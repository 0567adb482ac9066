package scenario

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// operate runs a dorisync command for any kind of job, keeps what it prints, and wants that exit status.
func (r *run) operate(ctx context.Context, exit int, words ...string) error {
	var err error
	r.printed, err = r.command(ctx, (*exec.Cmd).CombinedOutput, exit, words...)
	return err
}

// agreeAfter runs a command that asks a question, and says yes once meanwhile has returned.
func agreeAfter(meanwhile func() error) func(*exec.Cmd) ([]byte, error) {
	return func(cmd *exec.Cmd) ([]byte, error) {
		in, inErr := cmd.StdinPipe()
		out, outErr := cmd.StdoutPipe()
		if err := errors.Join(inErr, outErr); err != nil {
			return nil, err
		}
		cmd.Stderr = cmd.Stdout
		if err := cmd.Start(); err != nil {
			return nil, err
		}
		var printed bytes.Buffer
		var err error
		for err == nil && !bytes.Contains(printed.Bytes(), []byte("[y/N]")) {
			_, err = io.CopyN(&printed, out, 1)
		}
		if err == nil {
			err = meanwhile()
		}
		if err == nil {
			_, err = io.WriteString(in, "y\n")
		}
		err = errors.Join(err, in.Close())
		_, readErr := printed.ReadFrom(out)
		return printed.Bytes(), cmp.Or(err, readErr, cmd.Wait())
	}
}

// command runs a dorisync command against the daemon, as an operator would, and returns what it prints.
func (r *run) command(ctx context.Context, execute func(*exec.Cmd) ([]byte, error), exit int, words ...string) (string, error) {
	p, _ := r.daemon.current()
	if p == nil {
		return "", errors.New("the daemon is down")
	}
	var password, secret string
	if r.cdc != nil {
		password, secret = r.cdc.password(), r.cdc.secret
	} else {
		password, secret = r.sides[source].password, plantedPassword
	}
	cmd := exec.CommandContext(ctx, p.cmd.Path, slices.Concat(words, []string{"--server", p.addr})...)
	cmd.Env = append(slices.Clip(p.cmd.Env), "DORISYNC_SOURCE_PASSWORD="+password, "DORISYNC_TARGET_PASSWORD="+r.sides[target].password)
	out, err := execute(cmd)
	switch printed := string(out); {
	case err != nil && !errors.As(err, new(*exec.ExitError)):
		return printed, fmt.Errorf("%w: %s", err, out)
	case strings.Contains(printed, secret) || strings.Contains(printed, plantedPassword):
		return printed, errors.New("the command printed a password")
	case cmd.ProcessState.ExitCode() != exit:
		return printed, fmt.Errorf("exit status %d: %s", cmd.ProcessState.ExitCode(), out)
	default:
		return printed, nil
	}
}

// onJobCommand runs a dorisync command on the job.
func onJobCommand(name string) command {
	return func(_ *plan, a *args) action {
		exit, flags := a.intOption("exit", 0), a.rest()
		return func(ctx context.Context, r *run) error {
			if r.job == nil {
				return errNoJob
			}
			return r.operate(ctx, exit, append([]string{name, r.job.name}, flags...)...)
		}
	}
}

// checkCommand checks the job, or with "new" the one that create would make.
func checkCommand(p *plan, a *args) action {
	if !a.flag("new") {
		return onJobCommand("check")(p, a)
	}
	p.createsJob = true
	exit, admin, flags := a.intOption("exit", 0), a.flag("as-admin"), a.rest()
	return func(ctx context.Context, r *run) error {
		for _, s := range r.sides {
			if s != nil && admin {
				user, password := s.user, s.password
				s.user, s.password = s.account()
				defer func() { s.user, s.password = user, password }()
			}
		}
		return r.operate(ctx, exit, append([]string{"check", "--from", r.locate(source), "--to", r.locate(target)}, flags...)...)
	}
}

// locate returns the URL of one side of a new job.
func (r *run) locate(on role) string {
	if r.cdc != nil && on == source {
		return r.cdc.url()
	}
	s := r.sides[on]
	at := url.URL{Scheme: "doris", User: url.User(s.user), Host: hostPort("127.0.0.1", s.queryPort), Path: "/" + s.database}
	if r.cdc == nil {
		at.RawQuery = fmt.Sprint("rpc_port=", s.rpcPort)
	}
	if r.kind.table {
		at.Path += "/" + [...]string{"x", r.kind.targetName("x")}[on]
	}
	return at.String()
}

// stopAtCommand finds the first pending record of a type, and makes its seq or its time the job's mark.
func stopAtCommand(_ *plan, a *args) action {
	by, kind, flags := a.oneOf("seq", "time"), a.word("a record's type"), a.rest()
	return func(ctx context.Context, r *run) error {
		if r.job == nil {
			return errNoJob
		} else if err := r.operate(ctx, 0, "pending", r.job.name, "--json"); err != nil {
			return err
		}
		var page struct {
			Records []struct {
				Seq        int64 `json:"commit_seq"`
				Time, Type string
			}
		}
		if err := json.Unmarshal([]byte(r.printed), &page); err != nil {
			return err
		}
		for _, record := range page.Records {
			if mark := map[string]string{"seq": strconv.FormatInt(record.Seq, 10), "time": record.Time}[by]; record.Type == kind {
				return r.operate(ctx, 0, append([]string{"update", r.job.name, "--stop-at", mark}, flags...)...)
			}
		}
		return fmt.Errorf("no such record is pending: %s", r.printed)
	}
}

func printedCheck(_ *plan, a *args) check {
	want := a.regexp("(?-s)%s")
	return func(_ context.Context, r *run) (any, bool, error) { return r.printed, want.MatchString(r.printed), nil }
}

var backendListing = regexp.MustCompile(`^getBackendMeta`)

// awaitAudits waits until the job has been through a whole audit. Each lists the source's BEs
// once, as nothing else does while no load is applied.
func awaitAudits(ctx context.Context, r *run) error {
	audits := func() int64 { return int64(r.sides[source].calls(backendListing, 0, false)) }
	return r.awaitMore(ctx, 2, audits, "the job has not audited the source")
}
