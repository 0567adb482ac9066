package plan

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/dorisync/dorisync/internal/cdc/source"
	"github.com/dorisync/dorisync/internal/doris"
	"github.com/dorisync/dorisync/internal/job"
)

var (
	integer = source.Type{Kind: source.Int}
	bigint  = source.Type{Kind: source.BigInt}
)

func varchar(size int) source.Type { return source.Type{Kind: source.Varchar, Size: size} }

// table has the key id, and the value columns a and b.
func table(name string, edits ...func(*source.Table)) *source.Table {
	t := &source.Table{ID: name, Name: name, Key: []int{0}, Columns: []source.Column{
		{ID: 1, Name: "id", Type: integer}, {ID: 2, Name: "a", Type: integer}, {ID: 3, Name: "b", Type: varchar(8)},
	}}
	for _, edit := range edits {
		edit(t)
	}
	return t
}

// A rig takes every step, and knows of Doris only the tables that the state and the user have.
type rig struct {
	*State
	t     *testing.T
	users map[string]*doris.TableInfo
	full  bool
}

func (r *rig) HasRows(string) (bool, error) { return r.full, nil }
func (r *rig) Replicas() int                { return 1 }

func (r *rig) Describe(name string) (*doris.TableInfo, error) {
	if r.users[name] == nil && r.find(func(t *Table) bool {
		return t.Live != nil && t.Live.Name == name || t.Staging != nil && t.Staging.Name == name
	}) != nil {
		return &doris.TableInfo{Partitions: []int64{int64(len(name))}}, nil
	}
	return r.users[name], nil
}

func newRig(t *testing.T, options job.CDC, tables ...*source.Table) *rig {
	options.Kind = job.MySQL
	s, _ := Restore(job.Job{ID: "j", Spec: job.Spec{CDC: &options, Target: job.Endpoint{Database: "db"}}}, nil)
	serial := 0
	s.Unique = func() string { serial++; return fmt.Sprint(serial) }
	s.Begin("1", "1", tables)
	return &rig{State: s, t: t}
}

var noise = regexp.MustCompile("`db`\\.|`|ALTER TABLE |__dorisync_| PROPERTIES.*|(?s: \\(\n.*)")

// align returns the statements in short. Each copy ends at once, and each step goes through JSON.
func (r *rig) align() string {
	var steps []string
	for busy := true; busy; {
		busy = false
		for _, t := range r.Sorted() {
			step, err := r.Next(t, r)
			if err != nil || len(steps) > 50 {
				r.t.Fatal(err, steps)
			}
			if step != nil {
				var stored Step
				if body, _ := json.Marshal(step); json.Unmarshal(body, &stored) != nil {
					r.t.Fatal(string(body))
				}
				r.Done(&stored)
				busy, steps = true, append(steps, noise.ReplaceAllString(step.SQL, ""))
			} else if t.Copy.Stage == Reading {
				r.CaughtUp(t)
				busy = true
			}
		}
	}
	return strings.Join(steps, "; ")
}

const recopy = "CREATE TABLE copy_j_1; copy_j_1 RENAME kept_j_2; t REPLACE WITH TABLE kept_j_2"

func TestColumnsFollowTheSource(t *testing.T) {
	retype := func(i int, to source.Type) func(*source.Table) {
		return func(t *source.Table) { t.Columns[i].Type = to }
	}
	add := func(at int, name string, backfill *string) func(*source.Table) {
		return func(t *source.Table) {
			t.Columns = slices.Insert(t.Columns, at, source.Column{ID: 4, Name: name, Type: varchar(20), Backfill: backfill})
		}
	}
	dropB := func(t *source.Table) { t.Columns = t.Columns[:2] }
	for name, c := range map[string]struct {
		policy job.DropPolicy
		edit   func(*source.Table)
		want   string
	}{
		"add":                    {edit: add(3, "c", nil), want: "t ADD COLUMN c VARCHAR(20) NULL"},
		"add between":            {edit: add(1, "c", new("x")), want: `t ADD COLUMN c VARCHAR(20) NULL DEFAULT "x" AFTER id`},
		"add with a backslash":   {edit: add(3, "c", new(`a\b`)), want: recopy},
		"add with a function":    {edit: add(3, "c", new("CURRENT_TIMESTAMP")), want: recopy},
		"add with a reserved":    {edit: add(3, "__doris_x ", nil), want: "t ADD COLUMN ___doris_x _ VARCHAR(20) NULL"},
		"drop and keep":          {edit: dropB},
		"drop":                   {policy: job.DropFollow, edit: dropB, want: "t DROP COLUMN b"},
		"drop, keep, add again":  {edit: func(t *source.Table) { dropB(t); add(2, "B", nil)(t) }, want: "t RENAME COLUMN b B_dropped_1; t ADD COLUMN B VARCHAR(20) NULL AFTER a"},
		"rename":                 {edit: func(t *source.Table) { t.Columns[1].Name = "c" }, want: "t RENAME COLUMN a c"},
		"swap names":             {edit: func(t *source.Table) { t.Columns[1].Name, t.Columns[2].Name = "b", "a" }, want: "t RENAME COLUMN b b_moved_1; t RENAME COLUMN a b; t RENAME COLUMN b_moved_1 a"},
		"widen":                  {edit: retype(1, bigint), want: "t MODIFY COLUMN a BIGINT NULL"},
		"lengthen":               {edit: retype(2, source.Type{Kind: source.String}), want: "t MODIFY COLUMN b STRING NULL"},
		"shorten":                {edit: retype(2, varchar(4))},
		"integer to decimal":     {edit: retype(1, source.Type{Kind: source.Decimal, Size: 20}), want: recopy},
		"another key":            {edit: func(t *source.Table) { t.Key = []int{0, 1} }, want: recopy},
		"another key and a drop": {edit: func(t *source.Table) { t.Key = []int{1}; dropB(t) }, want: "CREATE TABLE copy_j_1; copy_j_1 RENAME t_replaced_2; t REPLACE WITH TABLE t_replaced_2"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, job.CDC{OnDrop: c.policy}, table("t"))
			r.align()
			r.Alter(source.Alteration{Changes: []source.Change{{Old: table("t"), New: table("t", c.edit)}}}, false)
			if health := r.Status(nil).Health; health != job.HealthRepairing {
				t.Errorf("the job is %s before Doris has followed", health)
			}
			if got := r.align(); got != c.want {
				t.Errorf("got  %s\nwant %s", got, c.want)
			} else if health := r.Status(nil).Health; health != job.HealthStreaming {
				t.Errorf("the job is %s afterwards", health)
			}
		})
	}
}

func TestTablesFollowTheSource(t *testing.T) {
	rename := func(from, to string) source.Change {
		return source.Change{Old: table(from), New: table(from, func(t *source.Table) { t.Name = to })}
	}
	again := source.Change{New: table("t", func(t *source.Table) { t.ID = "another" })}
	for name, c := range map[string]struct {
		policy  job.DropPolicy
		changes []source.Change
		want    string
	}{
		"rename":                {changes: []source.Change{rename("t", "v")}, want: "t RENAME v"},
		"a chain":               {changes: []source.Change{rename("t", "u"), rename("u", "v")}, want: "u RENAME v; t RENAME u"},
		"a swap":                {changes: []source.Change{rename("t", "u"), rename("u", "t")}, want: "u RENAME u_moved_1; t RENAME u; u_moved_1 RENAME t"},
		"drop and keep":         {changes: []source.Change{{Old: table("t")}}},
		"drop":                  {policy: job.DropFollow, changes: []source.Change{{Old: table("t")}}, want: "t RENAME kept_j_1"},
		"drop, keep and create": {changes: []source.Change{again, {Old: table("t")}}, want: "t RENAME t_dropped_1; CREATE TABLE t"},
		"rows with no events":   {changes: []source.Change{{Old: table("t"), New: table("t"), Recopy: "a partition is gone"}}, want: recopy},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, job.CDC{OnDrop: c.policy}, table("t"), table("u"))
			r.align()
			r.Alter(source.Alteration{Changes: c.changes}, false)
			if got := r.align(); got != c.want {
				t.Errorf("got  %s\nwant %s", got, c.want)
			}
		})
	}
}

func TestALostTableIsCopiedAfterASurvey(t *testing.T) {
	r := newRig(t, job.CDC{}, table("t"))
	r.align()
	r.Alter(source.Alteration{Changes: []source.Change{{Old: table("t"), New: table("t")}}}, true)
	if steps := r.align(); steps != "" || len(r.Known()) > 0 || !r.OwesSurvey() {
		t.Fatalf("before the survey: %q, and it knows %v", steps, r.Known())
	}
	r.Survey([]source.Change{{New: table("t", func(t *source.Table) { t.ID = "another" }), Recopy: "it is new"}})
	if got := r.align(); got != recopy || r.OwesSurvey() || len(r.Tables) != 1 {
		t.Errorf("got %s, with %d tables", got, len(r.Tables))
	}
}

func TestATableHaltsWithItsCause(t *testing.T) {
	theirs := func(edit func(*doris.TableInfo)) map[string]*doris.TableInfo {
		info := &doris.TableInfo{Unique: true, Columns: []doris.ColumnInfo{{Name: "ID", Kind: "BIGINT", Key: true}, {Name: "a", Kind: "INT", Nullable: true}}}
		edit(info)
		return map[string]*doris.TableInfo{"t": info}
	}
	for want, c := range map[string]struct {
		options job.CDC
		table   func(*source.Table)
		users   map[string]*doris.TableInfo
		full    bool
	}{
		"it has no key":          {table: func(t *source.Table) { t.Problem = "it has no key" }},
		"have one name in Doris": {table: func(t *source.Table) { t.Columns[2].Name = "A" }},
		"goes to the target":     {options: job.CDC{Tables: map[string]job.TableOptions{"t": {Target: "u"}}}},
		"is no Unique Key table": {users: theirs(func(i *doris.TableInfo) { i.Unique = false })},
		"has a sequence column":  {users: theirs(func(i *doris.TableInfo) { i.Sequenced = true })},
		"in place of the source": {users: theirs(func(i *doris.TableInfo) { i.SequenceColumn = "a" })},
		"has another key":        {users: theirs(func(i *doris.TableInfo) { i.Columns[1].Key = true })},
		"column a is NOT NULL":   {users: theirs(func(i *doris.TableInfo) { i.Columns[1].Nullable = false })},
		"a is FLOAT and not INT": {users: theirs(func(i *doris.TableInfo) { i.Columns[1].Kind = "FLOAT" })},
		"has rows of its own":    {users: theirs(func(*doris.TableInfo) {}), full: true},
	} {
		t.Run(want, func(t *testing.T) {
			def := table("t")
			if c.table != nil {
				c.table(def)
			}
			r := newRig(t, c.options, table("u"), def)
			r.users, r.full = c.users, c.full
			r.align()
			status := r.Status(nil)
			if halted, other := status.Tables[0], status.Tables[1]; !strings.Contains(halted.Cause, want) || other.State != job.TableStreaming || status.Health != job.HealthDegraded {
				t.Errorf("%s: %+v", status.Health, status.Tables)
			}
		})
	}
}

func TestARenameDoesNotCopyAnExcludedColumn(t *testing.T) {
	before := table("t", func(t *source.Table) { t.Columns[2].Excluded = true })
	renamed := table("t", func(t *source.Table) { t.Columns[2].Name = "c" })
	for name, change := range map[string]func(*rig){
		"of the column": func(r *rig) { r.Survey([]source.Change{{Old: before, New: renamed}}) },
		"of the table": func(r *rig) {
			r.Survey([]source.Change{{Old: before, New: table("t", func(t *source.Table) { t.Name = "u" })}})
		},
		"that only a survey shows": func(r *rig) {
			r.Alter(source.Alteration{Changes: []source.Change{{Old: before, Lost: "unknown DDL"}}}, false)
			r.Survey([]source.Change{{New: table("t", func(t *source.Table) { t.ID, t.Columns[2].Name = "another", "c" }), Recopy: "it is new"}})
		},
	} {
		r := newRig(t, job.CDC{Tables: map[string]job.TableOptions{"t": {ExcludeColumns: []string{"b"}}}}, before)
		r.align()
		change(r)
		r.Obey()
		if steps := r.align(); steps != "" || r.Tables[1].State != job.TableHalted {
			t.Errorf("%s: the table is %s after %q", name, r.Tables[1].State, steps)
		}
	}
}

// step takes a table's next step, and returns its statement.
func (r *rig) step() string {
	step, _ := r.Next(r.Tables[1], r)
	if step == nil {
		return ""
	}
	r.Done(step)
	return step.SQL
}

func TestASwapThatCameLateIsNotRepeated(t *testing.T) {
	r := newRig(t, job.CDC{}, table("t"))
	r.align()
	r.Recopy(r.Tables[1], "a test")
	r.step()
	r.CaughtUp(r.Tables[1])
	r.step()
	r.users = map[string]*doris.TableInfo{"t": {Partitions: []int64{r.Tables[1].Copy.Partition}}}
	if again := r.step(); again != "" || r.Tables[1].State != job.TableStreaming {
		t.Errorf("the table is %s after %q", r.Tables[1].State, again)
	}
}

func TestACopyDoesNotRecycleWhatWasToBeKept(t *testing.T) {
	for name, change := range map[string]source.Change{
		"a column dropped meanwhile": {Old: table("t"), New: table("t", func(t *source.Table) { t.Columns = t.Columns[:2] })},
		"a table created anew":       {New: table("t", func(t *source.Table) { t.ID = "another" })},
	} {
		r := newRig(t, job.CDC{}, table("t"))
		r.align()
		r.Recopy(r.Tables[1], "a test")
		if r.step(); change.Old == nil {
			r.Lose(r.Tables[1], "a test")
		}
		r.Alter(source.Alteration{Changes: []source.Change{change}}, false)
		if steps := r.align(); !strings.Contains(steps, "REPLACE WITH TABLE t_replaced_") {
			t.Errorf("%s: %s", name, steps)
		}
	}
}
