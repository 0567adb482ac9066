package scenario

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/dorisync/dorisync/internal/sandbox/agent"
	"github.com/dorisync/dorisync/internal/sandbox/compare"
)

// A check looks once. It returns what it saw, and whether that is what the script wants.
// An error is neither a yes nor a no.
type check func(context.Context, *run) (saw any, ok bool, err error)

var errAbsent = errors.New("no such table")

var checks = map[string]func(*plan, *args) check{
	"rows":       rowsCheck,
	"values":     valuesCheck,
	"partitions": partitionsCheck,
	"definition": definitionCheck,
	"tables":     tablesCheck,
	"kept":       keptCheck,
	"answer":     answerCheck,

	"health":   healthCheck,
	"state":    stateCheck,
	"error":    errorCheck,
	"event":    eventCheck,
	"copies":   copiesCheck,
	"lag":      lagCheck,
	"progress": progressCheck,
	"reply":    replyCheck,

	"calls": callsCheck,
	"stat":  statCheck,
}

// A mismatch is a check's no.
type mismatch struct{ saw any }

func (m mismatch) Error() string { return fmt.Sprint("saw ", m.saw) }

// assertion reads "[not] check arguments".
func (p *plan) assertion(a *args) action {
	want := true
	if a.more() && a.words[0] == "not" {
		a.word("")
		want = false
	}
	parse := checks[a.oneOf(slices.Sorted(maps.Keys(checks))...)]
	if parse == nil {
		return nil
	}
	look := parse(p, a)
	return func(ctx context.Context, r *run) error {
		saw, ok, err := look(ctx, r)
		if err == nil && ok != want {
			err = mismatch{saw}
		}
		return err
	}
}

const (
	stillFor    = time.Second // twice the reconcile interval, and many polls of the binlog
	watchPeriod = 20 * time.Millisecond
)

// expectCommand waits for an assertion. With "now" it does not wait, and with "still"
// the assertion must hold from now for a while.
func expectCommand(p *plan, a *args) action {
	when := ""
	if a.more() && (a.words[0] == "now" || a.words[0] == "still") {
		when = a.word("")
	}
	assert := p.assertion(a)
	return func(ctx context.Context, r *run) error {
		switch when {
		case "now":
			return assert(ctx, r)
		case "still":
			for end := time.Now().Add(stillFor); time.Now().Before(end) && sleep(ctx, stillFor/5); {
				if err := assert(ctx, r); refuted(err) {
					return err
				}
			}
		}
		return r.eventually(ctx, func() error { return assert(ctx, r) })
	}
}

// refuted tells a no from a read that raced with a change.
func refuted(err error) bool { return errors.As(err, new(mismatch)) || errors.Is(err, errAbsent) }

// alwaysCommand watches an assertion from now to the end.
func alwaysCommand(p *plan, a *args) action {
	text := strings.Join(a.words, " ")
	assert := p.assertion(a)
	return func(ctx context.Context, r *run) error {
		if err := assert(ctx, r); err != nil {
			return err
		}
		// The watch has a run of its own, which later steps do not change under it.
		view := &run{daemon: r.daemon, sides: r.sides, jobs: slices.Clone(r.jobs), job: r.job}
		r.watches = append(r.watches, r.background(ctx, func(ctx context.Context) error {
			for sleep(ctx, watchPeriod) {
				if err := assert(ctx, view); refuted(err) {
					return fmt.Errorf("always %s: %w", text, err)
				}
			}
			return nil
		}))
		return nil
	}
}

// onTable makes a check of a table on the target.
func onTable(name string, look func(*compare.Table) (any, bool)) check {
	return func(ctx context.Context, r *run) (any, bool, error) {
		s, name := r.sides[target], r.targetName(name)
		db, err := compare.Side{Cluster: s.oracle(), Database: s.database, Table: name}.Read(ctx)
		if err != nil {
			return nil, false, err
		}
		if db.Tables[name] == nil {
			return nil, false, fmt.Errorf("%s on the target: %w", name, errAbsent)
		}
		saw, ok := look(db.Tables[name])
		return saw, ok, nil
	}
}

func sameSet(got, want []string) (any, bool) {
	slices.Sort(got)
	return got, slices.Equal(got, slices.Sorted(slices.Values(want)))
}

func rowsCheck(_ *plan, a *args) check {
	name, want := a.word("a table"), a.count()
	return onTable(name, func(t *compare.Table) (any, bool) {
		n := len(t.Rows())
		return n, want.holds(n)
	})
}

// valuesCheck wants exactly these rows, cut down to the named columns: k,v 1,10 2,20.
func valuesCheck(_ *plan, a *args) check {
	name, columns, want := a.word("a table"), strings.Split(a.word("columns"), ","), a.rest()
	return onTable(name, func(t *compare.Table) (any, bool) {
		var got []string
		for _, row := range t.Rows() {
			cells := make([]string, len(columns))
			for _, cell := range row {
				if i := slices.Index(columns, cell.Column); i >= 0 {
					cells[i] = cell.Text
				}
			}
			got = append(got, strings.Join(cells, ","))
		}
		return sameSet(got, want)
	})
}

func partitionsCheck(_ *plan, a *args) check {
	name, want := a.word("a table"), a.rest()
	return onTable(name, func(t *compare.Table) (any, bool) { return sameSet(slices.Collect(maps.Keys(t.Partitions)), want) })
}

// definitionCheck searches SHOW CREATE TABLE, followed by a line for each index's columns.
func definitionCheck(_ *plan, a *args) check {
	name, want := a.word("a table"), a.pattern()
	return onTable(name, func(t *compare.Table) (any, bool) {
		text := t.Statement
		for _, index := range slices.Sorted(maps.Keys(t.Columns)) {
			var names []string
			for _, m := range fieldName.FindAllStringSubmatch(strings.Join(t.Columns[index], "\n"), -1) {
				names = append(names, m[1])
			}
			text += "\nindex " + index + ": " + strings.Join(names, " ") + ";"
		}
		return text, want.MatchString(text)
	})
}

var fieldName = regexp.MustCompile(`Field=(.*?) Type=`)

// targetTables sorts the target's tables into those of the source, kept ones and staged ones.
func (r *run) targetTables(ctx context.Context) (plain, kept, staged []string, err error) {
	s := r.sides[target]
	if meta, err := s.oracle().Meta(ctx, s.database); err != nil || meta == nil {
		return nil, nil, nil, err
	}
	records, err := s.show(ctx, "FULL TABLES", "")
	for _, record := range records {
		switch name := record.Values[0].String; {
		case strings.HasPrefix(name, compare.KeptPrefix):
			kept = append(kept, name)
		case strings.HasPrefix(name, compare.StagingPrefix):
			staged = append(staged, name)
		default:
			plain = append(plain, name)
		}
	}
	return plain, kept, staged, err
}

func tablesCheck(_ *plan, a *args) check {
	want := a.rest()
	return func(ctx context.Context, r *run) (any, bool, error) {
		got, _, _, err := r.targetTables(ctx)
		saw, ok := sameSet(got, want)
		return saw, ok, err
	}
}

// keptCheck wants a displaced table with that many rows to have been kept.
func keptCheck(_ *plan, a *args) check {
	want := a.count()
	return func(ctx context.Context, r *run) (any, bool, error) {
		s := r.sides[target]
		db, err := s.oracle().Read(ctx, s.database, func(name string) bool { return strings.HasPrefix(name, compare.KeptPrefix) })
		if err != nil {
			return nil, false, err
		}
		var sizes []int
		for _, t := range db.Tables {
			sizes = append(sizes, len(t.Rows()))
		}
		return fmt.Sprint("kept tables with these numbers of rows: ", sizes), slices.ContainsFunc(sizes, want.holds), nil
	}
}

// answerCheck searches the answer to a statement, written as column=value, a row to a line.
func answerCheck(_ *plan, a *args) check {
	on, text, want := a.side(), a.word("a statement"), a.pattern()
	return func(ctx context.Context, r *run) (any, bool, error) {
		conn, err := r.sides[on].session(ctx)
		if err != nil {
			return nil, false, err
		}
		records, err := compare.Query(ctx, conn, text)
		var answer strings.Builder
		for _, record := range records {
			for i, column := range record.Columns {
				fmt.Fprintf(&answer, "%s=%s ", column, record.Values[i].String)
			}
			answer.WriteString("\n")
		}
		return answer.String(), want.MatchString(answer.String()), err
	}
}

// onStatus makes a check of the job's status.
func onStatus(look func(*status) (any, bool)) check {
	return func(ctx context.Context, r *run) (any, bool, error) {
		s, err := r.status(ctx, r.job)
		if err != nil {
			return nil, false, err
		}
		saw, ok := look(s)
		return saw, ok, nil
	}
}

func healthCheck(_ *plan, a *args) check {
	want := a.oneOf("copying", "streaming", "repairing", "degraded", "stalled", "paused", "stopped")
	return onStatus(func(s *status) (any, bool) { return s.Health, s.Health == want })
}

// stateCheck wants a table in a state, and with a pattern, for a matching cause.
func stateCheck(_ *plan, a *args) check {
	name, cause := a.word("a table"), anyCall
	want := a.oneOf("copying", "streaming", "repairing", "awaiting_approval", "halted", "gone", "not_replicated")
	if a.more() {
		cause = a.pattern()
	}
	return onStatus(func(s *status) (any, bool) {
		for _, t := range s.Tables {
			if t.Name == name && t.State == want && cause.MatchString(t.Cause) {
				return t, true
			}
		}
		return s.Tables, false
	})
}

// errorCheck wants a matching error, with its time. A table's cause will do too.
func errorCheck(_ *plan, a *args) check {
	want := a.pattern()
	return onStatus(func(s *status) (any, bool) {
		for _, t := range s.Tables {
			if t.Cause != "" && want.MatchString(t.Cause) {
				return t, true
			}
		}
		return s.Error, s.Error != nil && s.Error.Since != "" && want.MatchString(s.Error.Message)
	})
}

// eventCheck searches each event, written as "kind table: message".
func eventCheck(_ *plan, a *args) check {
	want := a.pattern()
	return onStatus(func(s *status) (any, bool) {
		var lines []string
		for _, e := range s.Events {
			lines = append(lines, e.Kind+" "+e.Table+": "+e.Message)
		}
		return strings.Join(lines, "\n"), slices.ContainsFunc(lines, want.MatchString)
	})
}

func copiesCheck(_ *plan, a *args) check {
	want := a.copyBounds()
	return onStatus(func(s *status) (any, bool) { return fmt.Sprintf("%+v", s.Copies), want.check(s.Copies) == nil })
}

// lagCheck wants /get_lag to succeed with that lag.
func lagCheck(_ *plan, a *args) check {
	want := a.count()
	return func(ctx context.Context, r *run) (any, bool, error) {
		lag, err := r.lag(ctx, r.job)
		if errors.Is(err, errRefused) {
			return err, false, nil
		}
		return lag, want.holds(lag), err
	}
}

// progressCheck compares two numbers of /job_progress.
func progressCheck(_ *plan, a *args) check {
	left, operator, right := a.word("a key"), a.oneOf(">", "="), a.word("a key")
	return func(ctx context.Context, r *run) (any, bool, error) {
		p, err := r.progress(ctx, r.job)
		return p, p[right] != 0 && (operator == ">" && p[left] > p[right] || operator == "=" && p[left] == p[right]), err
	}
}

// replyCheck searches the reply of a route. It is sent the job's name, or else gets a GET.
func replyCheck(_ *plan, a *args) check {
	path, want := a.word("a route"), a.pattern()
	return func(ctx context.Context, r *run) (any, bool, error) {
		var body []byte
		if r.job != nil && !strings.HasPrefix(path, "/api/") {
			body, _ = json.Marshal(map[string]string{"name": r.job.name}) // strings always encode
		}
		reply, err := r.daemon.request(ctx, path, body)
		return string(reply), want.Match(reply), err
	}
}

func callsCheck(_ *plan, a *args) check {
	on, pattern, want := a.side(), a.call(), a.count()
	return func(_ context.Context, r *run) (any, bool, error) {
		n := r.sides[on].calls(pattern, r.sides[on].counted, false)
		return n, want.holds(n), nil
	}
}

var stats = map[string]func(*agent.Stats) int{
	"tablets":          func(s *agent.Stats) int { return s.Tablets },
	"pending-txns":     func(s *agent.Stats) int { return s.PendingTxns },
	"downloaded-files": func(s *agent.Stats) int { return s.DownloadedFiles },
	"snapshots":        func(s *agent.Stats) int { return s.Snapshots },
	"binlog-downloads": func(s *agent.Stats) int { return s.BinlogDownloads },
	"failed-ingests":   func(s *agent.Stats) int { return s.FailedIngests },
	"failed-removals":  func(s *agent.Stats) int { return s.FailedRemovals },
}

// statCheck adds up one of the sandbox BEs' counters.
func statCheck(p *plan, a *args) check {
	on, get, want := a.side(), stats[a.oneOf(slices.Sorted(maps.Keys(stats))...)], a.count()
	where := p.selection(on, a)
	return func(ctx context.Context, r *run) (any, bool, error) {
		var n int
		err := where.each(ctx, r, func(be agent.Client, scope agent.Scope) error {
			s, err := be.Stats(ctx, scope)
			n += get(s)
			return err
		})
		return n, want.holds(n), err
	}
}
