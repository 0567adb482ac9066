package scenario

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/dorisync/dorisync/internal/clock"
	"github.com/dorisync/dorisync/internal/doris/wire"
	"github.com/dorisync/dorisync/internal/sandbox/agent"
	"github.com/dorisync/dorisync/internal/sandbox/value"
)

// verifyCommand runs "dorisync verify" or "dorisync repair" on the job, and wants an exit status,
// and then output that matches each pattern. Words that start with -- are its flags. With
// meanwhile=SQL it runs that on the target while the command asks, and then says yes.
func verifyCommand(name string) command {
	return func(_ *plan, a *args) action {
		flags := a.take(func(word string) bool { return strings.HasPrefix(word, "--") })
		meanwhile := a.option("meanwhile", "")
		verdicts := []string{"equal", "different", "unknown"}
		want := slices.Index(verdicts, a.oneOf(verdicts...))
		var patterns []*regexp.Regexp
		for a.more() {
			patterns = append(patterns, a.pattern())
		}
		return func(ctx context.Context, r *run) error {
			execute := (*exec.Cmd).CombinedOutput
			if meanwhile != "" {
				execute = agreeAfter(func() error { return r.exec(ctx, r.sides[target], meanwhile) })
			}
			if r.job == nil {
				return errNoJob
			}
			var err error
			if r.printed, err = r.command(ctx, execute, want, append([]string{name, r.job.name}, flags...)...); err != nil {
				return err
			}
			if at := slices.IndexFunc(patterns, func(p *regexp.Regexp) bool { return !p.MatchString(r.printed) }); at >= 0 {
				return fmt.Errorf("%s does not match:\n%s", patterns[at], r.printed)
			}
			return nil
		}
	}
}

// tamperCommand changes the rows that have COLUMN=VALUE on the BEs, with no new version. It does so
// in the table and in each rollup that has that column, or only in the one that index names.
func tamperCommand(p *plan, a *args) action {
	how := agent.Tampering{Set: map[string]value.Value{}}
	if copies := a.option("copies", ""); copies != "" {
		how.Copies = new(a.atoi(copies))
	}
	index := a.option("index", "")
	for i, word := range a.take(func(word string) bool { return strings.Contains(word, "=") && !strings.HasPrefix(word, "backend=") }) {
		if column, text, _ := strings.Cut(word, "="); i == 0 {
			how.Column, how.Value = column, text
		} else if how.Set[column] = value.Of(text); text == "NULL" {
			how.Set[column] = value.Null
		}
	}
	where := p.selection(a.side(), a)
	return func(ctx context.Context, r *run) error {
		rows := 0
		err := where.each(ctx, r, func(be agent.Client, scope agent.Scope) error {
			scopes, err := r.sides[where.on].inIndex(ctx, scope, index)
			for _, scope := range scopes {
				scoped := how
				scoped.Scope = scope
				n, err := be.Tamper(ctx, scoped)
				if rows += n; err != nil {
					return err
				}
			}
			return err
		})
		if err == nil && rows == 0 {
			err = errors.New("no BE has such a row")
		}
		return err
	}
}

// inIndex narrows a table's scope to the tablets of one index, if one is named.
func (s *side) inIndex(ctx context.Context, scope agent.Scope, name string) (scopes []agent.Scope, _ error) {
	if name == "" {
		return []agent.Scope{scope}, nil
	}
	meta, err := s.oracle().Meta(ctx, s.database)
	if err != nil || meta == nil {
		return nil, cmp.Or(err, errAbsent)
	}
	for _, t := range meta.Tables {
		for _, p := range t.Partitions {
			at := slices.IndexFunc(p.Indexes, func(index wire.IndexMeta) bool { return index.Name == name })
			if at < 0 || t.ID != scope.TableID || p.ID != cmp.Or(scope.PartitionID, p.ID) {
				continue
			}
			for _, tablet := range p.Indexes[at].Tablets {
				scopes = append(scopes, agent.Scope{TabletID: tablet.ID})
			}
		}
	}
	return scopes, nil
}

// A verification is what the API says of a verify.
type verification struct {
	Number  int64
	Verdict string
}

// verifiesCommand verifies again and again while a table gets five loads a second. No verify may
// find a difference, and enough of them must find all equal.
func verifiesCommand(_ *plan, a *args) action {
	runs, equal, table := a.atoi(a.word("a number of runs")), a.bound(a.option("equal", ">=1")), a.word("a table")
	return func(ctx context.Context, r *run) error {
		began, loads, verified := time.Now(), 0, 0
		stop := r.background(ctx, func(ctx context.Context) error {
			const period = time.Second / 5
			for ; clock.Slept(ctx, time.Until(began.Add(time.Duration(loads)*period))); loads++ {
				// A load is not cut off, or it might become visible after the comparison.
				if err := r.exec(context.WithoutCancel(ctx), r.sides[source], r.insert(table, 2, 1)); err != nil {
					return err
				}
			}
			return nil
		})
		for range runs {
			verdict, reply, err := r.verifyOnce(ctx)
			switch verdict {
			case "different":
				err = fmt.Errorf("a false alarm: %s", reply)
			case "equal":
				verified++
			}
			if err != nil {
				return errors.Join(err, stop())
			}
		}
		err := stop()
		outcome := fmt.Sprintf("%d of %d verifies found all equal, under %.1f loads a second", verified, runs, float64(loads)/time.Since(began).Seconds())
		if fmt.Println(outcome); !equal.holds(verified) {
			err = cmp.Or(err, errors.New(outcome))
		}
		return err
	}
}

func (r *run) verifyOnce(ctx context.Context) (verdict string, reply []byte, err error) {
	path := "/api/v1/jobs/" + r.job.name + "/verify"
	var v verification
	if err := r.daemon.call(ctx, path, struct{}{}, &v); err != nil {
		return "", nil, err
	}
	err = r.eventually(ctx, func() (err error) {
		if reply, err = r.daemon.request(ctx, fmt.Sprintf("%s?number=%d", path, v.Number), nil); err != nil {
			return err
		} else if err := json.Unmarshal(reply, &v); err != nil || v.Verdict != "" {
			return err
		}
		return fmt.Errorf("the verify has not ended: %s", reply)
	})
	return v.Verdict, reply, err
}
