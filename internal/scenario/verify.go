package scenario

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/dorisync/dorisync/internal/sandbox/agent"
	"github.com/dorisync/dorisync/internal/sandbox/value"
)

// verifyCommand runs "dorisync verify" or "dorisync repair" on the job, and wants an exit status,
// and then output that matches each pattern. Words that start with -- are its flags.
func verifyCommand(name string) command {
	return func(_ *plan, a *args) action {
		flags := a.take(func(word string) bool { return strings.HasPrefix(word, "--") })
		verdicts := []string{"equal", "different", "unknown"}
		want := slices.Index(verdicts, a.oneOf(verdicts...))
		var patterns []*regexp.Regexp
		for a.more() {
			patterns = append(patterns, a.pattern())
		}
		return func(ctx context.Context, r *run) error {
			if r.job == nil {
				return errNoJob
			} else if err := r.operate(ctx, want, append([]string{name, r.job.name}, flags...)...); err != nil {
				return err
			}
			if at := slices.IndexFunc(patterns, func(p *regexp.Regexp) bool { return !p.MatchString(r.printed) }); at >= 0 {
				return fmt.Errorf("%s does not match:\n%s", patterns[at], r.printed)
			}
			return nil
		}
	}
}

// tamperCommand changes the rows that have COLUMN=VALUE on the BEs, with no new version.
func tamperCommand(p *plan, a *args) action {
	how := agent.Tampering{Set: map[string]value.Value{}}
	if copies := a.option("copies", ""); copies != "" {
		how.Copies = new(a.atoi(copies))
	}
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
			scoped := how
			scoped.Scope = scope
			n, err := be.Tamper(ctx, scoped)
			rows += n
			return err
		})
		if err == nil && rows == 0 {
			err = errors.New("no BE has such a row")
		}
		return err
	}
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
			for ; sleep(ctx, time.Until(began.Add(time.Duration(loads)*period))); loads++ {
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
