package scenario

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/dorisync/dorisync/internal/clock"
	"github.com/dorisync/dorisync/internal/doris/sqllex"
	"github.com/dorisync/dorisync/internal/sandbox/compare"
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
		s.cancelled = s.cancelled || strings.HasPrefix(text, "CANCEL")
		if err := r.exec(ctx, s, withOneReplica(text)); err != nil || !wait || !startsAlterJob.MatchString(text) {
			return err
		}
		return r.settle(ctx, s)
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

// partitionSpan is the width of a standard partition: pN holds the keys from N*1000.
const partitionSpan = 1000

var models = map[string]struct{ value, key, properties string }{
	"duplicate":     {"BIGINT", "DUPLICATE", ""},
	"sum":           {"BIGINT SUM", "AGGREGATE", ""},
	"unique":        {"BIGINT", "UNIQUE", `, "enable_unique_key_merge_on_write" = "true"`},
	"merge-on-read": {"BIGINT", "UNIQUE", `, "enable_unique_key_merge_on_write" = "false"`},
}

// tableCommand creates standard tables, which have the columns k and v.
func tableCommand(_ *plan, a *args) action {
	model := models["duplicate"]
	for _, name := range a.take(func(word string) bool { return models[word].key != "" }) {
		model = models[name]
	}
	var partitions []string
	for n := range a.intOption("partitions", 0) {
		partitions = append(partitions, fmt.Sprintf(`PARTITION p%d VALUES [("%d"), ("%d"))`, n+1, (n+1)*partitionSpan, (n+2)*partitionSpan))
	}
	layout := fmt.Sprintf("DISTRIBUTED BY HASH(k) BUCKETS %d", a.intOption("buckets", 2))
	if len(partitions) > 0 {
		layout = "PARTITION BY RANGE(k) (" + strings.Join(partitions, ", ") + ") " + layout
	}
	properties := fmt.Sprintf(`"replication_num" = "%d"%s`, a.intOption("replicas", 1), model.properties)
	for _, property := range a.take(func(word string) bool { return strings.HasPrefix(word, `"`) }) {
		properties += ", " + property
	}
	on := source
	if a.flag("on-target") {
		on = target
	}
	names := append([]string{a.word("a name")}, a.rest()...)
	return func(ctx context.Context, r *run) error {
		for _, name := range names {
			err := r.exec(ctx, r.sides[on], fmt.Sprintf("CREATE TABLE %s (k INT NOT NULL, v %s) %s KEY(k) %s PROPERTIES (%s)",
				compare.Quote(name), model.value, model.key, layout, properties))
			if err != nil {
				return err
			}
		}
		return nil
	}
}

var (
	partitionWord = regexp.MustCompile(`^p\d+$`)
	numberWord    = regexp.MustCompile(`^\d+$`)
)

func loadCommand(_ *plan, a *args) action {
	times, rows, partitions := a.intOption("times", 1), 1, []int{}
	for _, word := range a.take(numberWord.MatchString) {
		rows = a.atoi(word)
	}
	for _, word := range a.take(partitionWord.MatchString) {
		partitions = append(partitions, a.atoi(word[1:]))
	}
	if len(partitions) == 0 {
		partitions = []int{1}
	}
	tables := append([]string{a.word("a table")}, a.rest()...)
	return func(ctx context.Context, r *run) error {
		for _, table := range slices.Repeat(tables, times) {
			if err := r.exec(ctx, r.sides[source], r.insert(table, rows, partitions...)); err != nil {
				return err
			}
		}
		return nil
	}
}

// newRows returns rows that no table has had, so that a row in the wrong table shows.
func (r *run) newRows(n int, partitions ...int) (rows []string) {
	for _, partition := range slices.Repeat(partitions, n) {
		v := int(r.keys.Add(1))
		rows = append(rows, fmt.Sprintf("%d,%d", partition*partitionSpan+v%partitionSpan, v))
	}
	return rows
}

func (r *run) insert(table string, n int, partitions ...int) string {
	return "INSERT INTO " + compare.Quote(table) + " (k, v) VALUES (" + strings.Join(r.newRows(n, partitions...), "), (") + ")"
}

var headerWord = regexp.MustCompile(`^\w+=`)

// streamCommand sends rows of CSV by Stream Load. Words like name=value are its headers,
// and rows=N makes that many new rows of a standard table.
func streamCommand(_ *plan, a *args) action {
	n, headers := a.intOption("rows", 0), a.take(headerWord.MatchString)
	table, rows := a.word("a table"), a.rest()
	return func(ctx context.Context, r *run) error {
		return r.streamLoad(ctx, table, slices.Concat(rows, r.newRows(n, 1)), headers)
	}
}

func (r *run) streamLoad(ctx context.Context, table string, rows, headers []string) error {
	s := r.sides[source]
	backends, err := s.backends(ctx, 0)
	if err != nil || len(backends) == 0 {
		return cmp.Or(err, errors.New("no backend is alive"))
	}
	address := fmt.Sprintf("http://%s/api/%s/%s/_stream_load",
		hostPort(backends[0].Host, int(backends[0].HTTPPort)), url.PathEscape(s.database), url.PathEscape(table))
	req, err := http.NewRequestWithContext(ctx, http.MethodPut, address, strings.NewReader(strings.Join(rows, "\n")))
	if err != nil {
		return err
	}
	req.SetBasicAuth(s.account())
	for _, header := range append([]string{"column_separator=,", "Expect=100-continue"}, headers...) {
		name, value, _ := strings.Cut(header, "=")
		req.Header.Set(name, value)
	}
	reply, err := do(r.daemon.client, req)
	var outcome struct{ Status string }
	if err == nil && (json.Unmarshal(reply, &outcome) != nil || outcome.Status != "Success") {
		err = fmt.Errorf("the load failed: %s", reply)
	}
	return err
}

// A writer loads the source in the background.
type writer struct {
	loads atomic.Int64
	stop  func() error
}

const writerPause = 20 * time.Millisecond

// writerCommand starts a writer on some tables, waits for more of its loads, or stops it.
func writerCommand(_ *plan, a *args) action {
	switch a.oneOf("start", "wait", "stop") {
	case "start":
		tables := append([]string{a.word("a table")}, a.rest()...)
		return func(ctx context.Context, r *run) error {
			w := new(writer)
			r.writer, w.stop = w, r.background(ctx, func(ctx context.Context) error { return w.write(ctx, r, tables) })
			return nil
		}
	case "wait":
		n := int64(a.atoi(a.word("a number of loads")))
		return func(ctx context.Context, r *run) error {
			if r.writer == nil {
				return errors.New("no writer is running")
			}
			want := r.writer.loads.Load() + n
			return r.eventually(ctx, func() error {
				if r.writer.loads.Load() < want {
					return errors.New("the writer makes no progress")
				}
				return nil
			})
		}
	}
	return func(_ context.Context, r *run) error { return r.stopWriter() }
}

// write goes on after an error, which a failover or DDL can cause. The oracle sees what was written.
func (w *writer) write(ctx context.Context, r *run, tables []string) error {
	s := r.sides[source]
	var last error
	for ctx.Err() == nil {
		pool, err := s.master().SQL(s.database, nil)
		if err != nil {
			return err
		}
		for i := 0; err == nil && clock.Slept(ctx, writerPause); i++ {
			// A load is not cut off, or it might become visible after the comparison.
			load, cancel := context.WithTimeout(context.WithoutCancel(ctx), r.daemon.patience)
			if _, err = pool.ExecContext(load, r.insert(tables[i%len(tables)], 2, 1)); err == nil {
				w.loads.Add(1)
			}
			cancel()
		}
		last = cmp.Or(err, last)
		_ = pool.Close() // its connections may be broken
	}
	if w.loads.Load() == 0 {
		return errors.Join(errors.New("the writer made no load"), last)
	}
	return nil
}

func (r *run) stopWriter() error {
	w := r.writer
	if r.writer = nil; w == nil {
		return nil
	}
	return w.stop()
}
