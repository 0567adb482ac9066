package scenario

import (
	"context"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"time"

	"github.com/dorisync/dorisync/internal/clock"
)

var changesCatalog = regexp.MustCompile(`^(CREATE|ALTER|DROP)\b`)

func sourceStatement(text string) action {
	return func(ctx context.Context, r *run) error {
		r.cdc.unlogged = r.cdc.unlogged || r.cdc.isPostgres() && changesCatalog.MatchString(text)
		return r.cdc.exec(ctx, r.cdc.expand(text))
	}
}

// expand fills in the variables that have no value before the case runs.
func (c *cdcRun) expand(text string) string {
	return substitute(text, map[string]string{"mark": c.mark, "from": c.url()})
}

func markPosition(ctx context.Context, r *run) (err error) {
	r.cdc.mark, err = r.cdc.position(ctx)
	return err
}

// sourceTableCommand creates standard tables, which have the columns id, v and n.
func sourceTableCommand(_ *plan, a *args) action {
	names := a.some("a name")
	return func(ctx context.Context, r *run) error {
		for _, name := range names {
			if err := sourceStatement("CREATE TABLE "+name+" (id INT PRIMARY KEY, v VARCHAR(20), n INT)")(ctx, r); err != nil {
				return err
			}
		}
		return nil
	}
}

// firstLoadedID leaves the lower ids to a script's own statements.
const firstLoadedID = 1000

// sourceLoadCommand inserts rows that no table has had, so that a row in the wrong table shows.
func sourceLoadCommand(_ *plan, a *args) action {
	count := 1
	for _, word := range a.take(numberWord.MatchString) {
		count = a.atoi(word)
	}
	tables := a.some("a table")
	return func(ctx context.Context, r *run) error {
		for _, table := range tables {
			rows := make([]string, count)
			for i := range rows {
				rows[i] = r.newSourceRow()
			}
			if err := r.cdc.exec(ctx, "INSERT INTO "+table+" (id, v, n) VALUES "+strings.Join(rows, ", ")); err != nil {
				return err
			}
		}
		return nil
	}
}

func (r *run) newSourceRow() string {
	return fmt.Sprintf("(%d, 'v%[1]d', 0)", firstLoadedID+r.keys.Add(1))
}

// sourceWriterCommand is writerCommand with a writer that also updates, moves and deletes rows.
func sourceWriterCommand(p *plan, a *args) action {
	if !a.flag("start") {
		return writerCommand(p, a)
	}
	tables := a.some("a table")
	return func(ctx context.Context, r *run) error {
		w := new(writer)
		r.writer, w.stop = w, r.background(ctx, func(ctx context.Context) error { return w.churn(ctx, r, tables) })
		return nil
	}
}

// churn goes on after an error, which DDL or a restart can cause. The oracle sees what was written.
func (w *writer) churn(ctx context.Context, r *run, tables []string) (last error) {
	pool, err := r.cdc.open(r.cdc.database)
	if err != nil {
		return err
	}
	defer pool.Close()
	for i := 0; clock.Slept(ctx, writerPause/2); i++ {
		// A statement is not cut off, or it might commit after the comparison.
		writing, cancel := context.WithTimeout(context.WithoutCancel(ctx), max(r.daemon.patience, time.Minute))
		if _, last = pool.ExecContext(writing, r.randomWrite(tables[i%len(tables)])); last == nil {
			w.loads.Add(1)
		}
		cancel()
	}
	if w.loads.Load() == 0 {
		return fmt.Errorf("the writer wrote nothing: %w", last)
	}
	return nil
}

func (r *run) randomWrite(table string) string {
	id := firstLoadedID + rand.Int64N(1+r.keys.Load())
	switch rand.IntN(5) {
	case 0:
		return fmt.Sprintf("DELETE FROM %s WHERE id = %d", table, id)
	case 1:
		return fmt.Sprintf("UPDATE %s SET id = -id WHERE id IN (%d, -%d)", table, id, id+1)
	case 2:
		return fmt.Sprintf("UPDATE %s SET n = n + 1 WHERE id BETWEEN %d AND %d", table, id, id+5)
	}
	return "INSERT INTO " + table + " (id, v, n) VALUES " + r.newSourceRow()
}

var sourceActions = map[string]action{
	"cut":          func(_ context.Context, r *run) error { r.cdc.relay.Cut(); return nil },
	"mend":         func(_ context.Context, r *run) error { r.cdc.relay.Mend(); return nil },
	"restart":      func(ctx context.Context, r *run) error { return r.cdc.restart(ctx) },
	"new-password": func(ctx context.Context, r *run) error { return r.cdc.changePassword(ctx) },
	"purge": func(ctx context.Context, r *run) error { // a reader that has just left may still hold the log
		return r.eventually(ctx, func() error { return r.cdc.purge(ctx) })
	},
}

func sourceCommand(p *plan, a *args) action {
	what := a.oneOf("cut", "mend", "restart", "new-password", "purge")
	p.wholeServer = p.wholeServer || what == "restart" || what == "purge"
	return sourceActions[what]
}
