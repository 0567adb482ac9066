package schema

import (
	"database/sql"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/go-sql-driver/mysql"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/dorisync/dorisync/internal/cdc/source"
	"github.com/dorisync/dorisync/internal/dbserver"
)

var servers dbserver.Pool

func TestMain(m *testing.M) {
	code := m.Run()
	if err := servers.Close(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

func onServers(t *testing.T, test func(*testing.T, *dbserver.Server)) {
	if testing.Short() {
		t.Skip("starts servers")
	}
	t.Parallel()
	for _, kind := range []dbserver.Kind{dbserver.MySQL, dbserver.MariaDB} {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			server, err := servers.Get(t.Context(), kind)
			dbserver.Require(t, err)
			test(t, server)
		})
	}
}

// twin runs statements on a server and through a tracker, and holds each against the other.
type twin struct {
	*follower
	conn    *sql.Conn
	history []string
}

func newTwin(t *testing.T, server *dbserver.Server) *twin {
	db, err := sql.Open("mysql", fmt.Sprintf("%s:%s@tcp(%s)/", dbserver.User, server.Password, server.Addr))
	must(t, err)
	conn, err := db.Conn(t.Context())
	must(t, err)
	t.Cleanup(func() { must(t, errors.Join(conn.Close(), db.Close())) })
	var version string
	must(t, conn.QueryRowContext(t.Context(), "SELECT @@version").Scan(&version))
	database := path.Base(server.NewURL().Path)
	w := &twin{follower: newFollower(t, newScope(NewServer(version, 0), database)), conn: conn}
	must(t, w.exec("CREATE DATABASE "+database+" CHARSET utf8mb4"))
	must(t, w.exec("USE "+database))
	must(t, w.exec("SET sql_mode = '', time_zone = '+02:00', explicit_defaults_for_timestamp = 1"))
	return w
}

func (w *twin) exec(text string) error {
	_, err := w.conn.ExecContext(w.t.Context(), text)
	if err == nil {
		w.history = append(w.history, text)
	} else if _, refused := errors.AsType[*mysql.MySQLError](err); !refused {
		w.complain("%s: %v", text, err)
		w.t.FailNow()
	}
	return err
}

func (w *twin) query(text string) (all [][]sql.NullString) {
	rows, err := w.conn.QueryContext(w.t.Context(), text)
	must(w.t, err)
	defer rows.Close()
	columns, err := rows.Columns()
	must(w.t, err)
	for rows.Next() {
		row, into := make([]sql.NullString, len(columns)), []any{}
		for i := range row {
			into = append(into, &row[i])
		}
		must(w.t, rows.Scan(into...))
		all = append(all, row)
	}
	must(w.t, rows.Err())
	return all
}

func quote(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

func (w *twin) survey() (tables []*source.Table) {
	for _, row := range w.query("SHOW FULL TABLES WHERE Table_type <> 'VIEW'") {
		if name := row[0].String; w.scope.Tracks(name) {
			text := w.query("SHOW CREATE TABLE " + quote(name))[0][1].String
			t := w.scope.Describe(name, text, fmt.Sprint(w.count))
			if len(t.Columns) == 0 {
				w.t.Errorf("%s\n%s", t.Problem, text)
			}
			tables = append(tables, t)
		}
	}
	return tables
}

const null = "\x00NULL"

// rows returns a table's values as a Row has them, by column ID.
func (w *twin) rows(t *source.Table) (rows []map[int]string) {
	native, err := Native(t)
	must(w.t, err)
	var list []string
	for _, c := range native.Columns {
		list = append(list, quote(c.Name)+map[Type]string{Bit: "+0", Year: "+0", Float: "+0e0", Double: "+0e0"}[c.Type])
		if c.Precision > 0 && c.Type != Decimal { // or it would be rounded
			list[len(list)-1] = "CAST(" + quote(c.Name) + " AS DOUBLE)"
		}
	}
	name := t.Name
	if native.Aside != "" {
		name = native.Aside
	}
	for _, values := range w.query("SELECT " + strings.Join(list, ",") + " FROM " + quote(name)) {
		row := map[int]string{}
		for i, c := range native.Columns {
			if row[c.ID] = null; values[i].Valid {
				row[c.ID] = asInRow(c, values[i].String)
			}
		}
		rows = append(rows, row)
	}
	return rows
}

func asInRow(c Column, text string) string {
	switch {
	case c.Type.binary(), c.Type == Geometry:
		return base64.StdEncoding.EncodeToString([]byte(text))
	case c.Type == Float, c.Type == Double:
		f, _ := strconv.ParseFloat(text, 64)
		return strconv.FormatFloat(f, 'g', -1, map[Type]int{Float: 32, Double: 64}[c.Type])
	case c.Zerofill:
		if text = strings.TrimLeft(text, "0"); text == "" || text[0] == '.' {
			return "0" + text
		}
	}
	return text
}

// run returns the server's error, or else what the tracker has made of the statement.
func (w *twin) run(text string) (Outcome, error) {
	before := map[string][]map[int]string{}
	for _, t := range w.known {
		before[t.ID] = w.rows(t)
	}
	if err := w.exec(text); err != nil {
		return Outcome{}, err
	}
	out, old := w.apply(text), slices.Clone(w.known)
	var changes []source.Change
	surveys := false
	if a := out.Alteration; a != nil {
		changes = a.Changes
		surveys = a.Unknown || slices.ContainsFunc(changes, func(c source.Change) bool { return c.Lost != "" })
	}
	related := Relate(w.known, w.survey())
	for _, c := range related {
		if c.Old != nil || !surveys {
			w.complain("the survey differs: %s\n%s", c.Recopy, cmp.Diff(nativeOf(c.Old), nativeOf(c.New), cmpopts.IgnoreFields(Column{}, "Default", "Collation")))
		}
	}
	w.adopt(related)
	for _, t := range old {
		change := source.Change{Old: t, New: t}
		if i := slices.IndexFunc(changes, func(c source.Change) bool { return c.New != nil && c.New.ID == t.ID }); i >= 0 {
			change = changes[i]
		}
		if slices.Contains(out.Truncated, t.ID) {
			before[t.ID] = nil
		}
		if change.Recopy == "" && t.Problem == "" && !t.Shadow && len(related) == 0 {
			w.checkRows(change, before[t.ID])
		}
	}
	return out, nil
}

func nativeOf(t *source.Table) *Table {
	if t == nil {
		return nil
	}
	native, _ := Native(t)
	native.Source = nil
	return native
}

// checkRows holds the rows that the target would have after a change against the server's.
func (w *twin) checkRows(c source.Change, before []map[int]string) {
	lines := func(rows []map[int]string) (lines []string) {
		for _, row := range rows {
			var line []string
			for _, column := range c.New.Columns {
				value, had := row[column.ID]
				if kind := column.Type.Kind; !had {
					if value = null; column.Backfill != nil {
						value = *column.Backfill
					}
				} else if (kind == source.Decimal || kind == source.DateTime) && value != null && column.Type.Scale > 0 {
					whole, fraction, _ := strings.Cut(value, ".") // Doris pads it
					value = whole + "." + fraction + strings.Repeat("0", max(0, column.Type.Scale-len(fraction)))
				}
				line = append(line, column.Name+"="+value)
			}
			lines = append(lines, fmt.Sprintf("%q", line))
		}
		slices.Sort(lines)
		return lines
	}
	if diff := cmp.Diff(lines(before), lines(w.rows(c.New))); diff != "" {
		w.complain("rows of %s have changed with no recopy (-target +source):\n%s", c.New.Name, diff)
	}
}

func (w *twin) complain(format string, args ...any) {
	w.t.Errorf("after\n%s\n%s", strings.Join(w.history, ";\n"), fmt.Sprintf(format, args...))
}

func TestScriptsOnServers(t *testing.T) {
	titles, scripts := readScripts(t, "testdata/servers.txt")
	onServers(t, func(t *testing.T, server *dbserver.Server) {
		for _, title := range titles {
			t.Run(title, func(t *testing.T) {
				w := newTwin(t, server)
				for _, s := range scripts[title] {
					if s.only == "" || s.only == string(server.Kind) {
						w.play(s)
					}
				}
			})
		}
	})
}

// play runs a step. One with no summary is logged as rows, or not at all.
func (w *twin) play(s step) {
	if s.want == "" {
		must(w.t, w.exec(s.text))
		if setting, ok := strings.CutPrefix(s.text, "SET explicit_defaults_for_timestamp = "); ok {
			w.session.ExplicitTimestamps = setting == "1"
		}
		if mode, ok := strings.CutPrefix(s.text, "SET sql_mode = "); ok {
			w.session.SQLMode, _ = strconv.ParseUint(mode, 10, 64)
		}
		return
	}
	out, err := w.run(s.text)
	if err != nil {
		w.t.Errorf("%s: %v", s.text, err)
	} else if got := summary(out); got != strings.TrimPrefix(s.want, "-") {
		w.t.Errorf("%s\ngot %q, want %q: %+v", s.text, got, s.want, out.Alteration)
	}
}
