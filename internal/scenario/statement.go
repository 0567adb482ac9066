package scenario

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"strings"

	"github.com/dorisync/dorisync/internal/doris/sqllex"
)

var (
	startsAlterJob = regexp.MustCompile(`(?i)^(ALTER TABLE|CREATE MATERIALIZED VIEW|(CREATE|BUILD|DROP) INDEX)`)
	// An alter job is listed as finished just before its table is released, and the job
	// under test can hold the database's backup slot.
	busy = regexp.MustCompile(`is not NORMAL|Can only run one backup`)
)

// statement runs SQL. With wait, it returns once the alter jobs that it started have ended.
func statement(on role, text string, wait bool) action {
	return func(ctx context.Context, r *run) error {
		s := r.sides[on]
		if err := r.exec(ctx, s, withOneReplica(text)); err != nil || !wait || !startsAlterJob.MatchString(text) {
			return err
		}
		return r.settle(ctx, s)
	}
}

// cancelCommand cancels a table's alter job on the source. Doris wants a rollup's job named by its id.
func cancelCommand(_ *plan, a *args) action {
	kind, table := a.oneOf("COLUMN", "ROLLUP"), a.word("a table")
	return func(ctx context.Context, r *run) error {
		s, text := r.sides[source], fmt.Sprintf("CANCEL ALTER TABLE %s FROM %s", kind, table)
		s.cancelled = true
		jobs, err := s.show(ctx, "ALTER TABLE ROLLUP", "")
		if err != nil {
			return err
		}
		for _, job := range jobs {
			if job.Get("TableName") == table && job.Get("State") == "RUNNING" {
				text += " (" + job.Get("JobId") + ")"
			}
		}
		return r.exec(ctx, s, text)
	}
}

func (r *run) exec(ctx context.Context, s *side, text string) error {
	conn, err := s.session(ctx)
	if err != nil {
		return err
	}
	gaveUp := r.eventually(ctx, func() error {
		if _, err = conn.ExecContext(ctx, text); err != nil && busy.MatchString(err.Error()) {
			return err
		}
		return nil
	})
	return cmp.Or(gaveUp, err)
}

func (r *run) settle(ctx context.Context, s *side) error {
	var cancelled error
	err := r.eventually(ctx, func() error {
		for _, what := range []string{"ALTER TABLE COLUMN", "ALTER TABLE ROLLUP", "BUILD INDEX"} {
			jobs, err := s.show(ctx, what, "")
			if err != nil {
				return err
			}
			for _, job := range jobs {
				switch state := job.Get("State"); {
				case state == "CANCELLED" && !s.cancelled:
					cancelled = fmt.Errorf("Doris cancelled it: %s", job.Get("Msg")) //nolint:staticcheck // a name
				case state != "CANCELLED" && state != "FINISHED":
					return fmt.Errorf("the alter job of %s is %s", job.Get("TableName"), state)
				}
			}
		}
		return nil
	})
	return cmp.Or(err, cancelled)
}

// withOneReplica makes one replica the default of CREATE TABLE, in place of Doris's three.
func withOneReplica(text string) string {
	const property = `"replication_num" = "1"`
	tokens, err := sqllex.Split(text)
	if err != nil || len(tokens) < 4 || !tokens[0].Is("CREATE") || !tokens[1].Is("TABLE") || tokens[3].Is("LIKE") {
		return text
	}
	depth, at := 0, -1
	for i, t := range tokens {
		switch {
		case t.Kind == sqllex.String && strings.HasPrefix(t.Value(), "replication_"):
			return text
		case t.Is("(") || t.Is("["): // a range is written [a, b)
			if depth++; depth == 1 && tokens[i-1].Is("PROPERTIES") {
				at = t.End()
			}
		case t.Is(")") || t.Is("]"):
			depth--
		}
	}
	if at < 0 {
		return text + " PROPERTIES (" + property + ")"
	}
	return text[:at] + property + ", " + text[at:]
}
