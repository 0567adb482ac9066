package plan

import (
	"encoding/json"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dorisync/dorisync/internal/doris"
	"github.com/dorisync/dorisync/internal/doris/binlog"
	"github.com/dorisync/dorisync/internal/doris/wire"
	"github.com/dorisync/dorisync/internal/job"
)

// The source's tables. A table's copies have its id plus 100, 200 and so on.
const x, y, z = 1, 2, 3

// anchored is where a fixture's job starts.
const anchored = 10

const createSQL = "CREATE TABLE `t` (\n  `k` int NULL\n) ENGINE=OLAP\nDUPLICATE KEY(`k`)\nPROPERTIES (\n\"binlog.enable\" = \"true\"\n);"

// meta returns a table with the partitions id*10+1 and id*10+2, whose indexes are numbered from id*100.
func meta(id int64, name string, rollups ...string) *wire.TableMeta {
	t := &wire.TableMeta{ID: id, Name: name}
	for n := int64(1); n <= 2; n++ {
		p := wire.PartitionMeta{ID: id*10 + n, Name: fmt.Sprint("p", n), Range: fmt.Sprint("range ", n), VisibleVersion: 1}
		for i, index := range append([]string{name}, rollups...) {
			p.Indexes = append(p.Indexes, wire.IndexMeta{ID: id*100 + int64(i), Name: index, Tablets: []wire.TabletMeta{{ID: p.ID*10 + int64(i)}}})
		}
		t.Partitions = append(t.Partitions, p)
	}
	return t
}

// A fixture is a job whose first copy of x, with the rollups r1 and r2, and of y is in place.
type fixture struct {
	*State
	t      *testing.T
	source *doris.Catalog
	target map[string]Observed
	store  map[string][]byte
	seq    int64
	copies map[int64]int64 // counts them, by source table
}

func newFixture(t *testing.T, spec job.Spec) *fixture {
	spec.Target.Database = "db"
	f := &fixture{
		State: New(job.Job{Spec: spec}), t: t, seq: anchored,
		source: &doris.Catalog{DatabaseID: 7, Tables: map[int64]*wire.TableMeta{x: meta(x, "x", "r1", "r2"), y: meta(y, "y")}, Dropped: map[int64]bool{}},
		target: map[string]Observed{}, store: map[string][]byte{}, copies: map[int64]int64{},
	}
	f.Now = func() time.Time { return time.Unix(1e9, 0) }
	f.Anchor(anchored, f.source, "the first copy")
	f.copy(anchored)
	f.ViewsDue = false
	f.EndFullCopy()
	return f
}

func tableJob() job.Spec {
	return job.Spec{Source: job.Endpoint{Table: "x"}, Target: job.Endpoint{Table: "copy"}}
}

// restart goes on from what a checkpoint has stored, and fails if that is not the whole state.
func (f *fixture) restart() {
	f.t.Helper()
	items, _ := f.Changes()
	for item, value := range items {
		if delete(f.store, item); value != nil {
			f.store[item] = f.encode(value)
		}
	}
	restored, err := Restore(f.job, f.store)
	if err != nil {
		f.t.Fatal(err)
	}
	f.equal("stored state", f.dump(restored), f.dump(f.State))
	restored.Now, f.State = f.Now, restored
}

func (f *fixture) dump(s *State) string {
	partitions := map[int64]any{}
	for id, m := range s.mirrors() {
		partitions[id] = m.Partitions
	}
	return string(f.encode([]any{s.Progress, s.Tables, s.Views, partitions}))
}

func (f *fixture) encode(value any) []byte {
	data, err := json.Marshal(value)
	if err != nil {
		f.t.Fatal(err)
	}
	return data
}

func (f *fixture) equal(what string, got, want any) {
	f.t.Helper()
	if !reflect.DeepEqual(got, want) {
		f.t.Fatalf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

func (f *fixture) record(change any, tables ...int64) binlog.Record {
	f.seq++
	return binlog.Record{Seq: f.seq, Tables: tables, Change: change}
}

// copy finishes the next batch as of a barrier, and returns the statements that put it in place.
func (f *fixture) copy(barrier int64) []string {
	f.t.Helper()
	c, _ := f.NextCopy()
	if c == nil {
		f.t.Fatal("no table waits for a copy")
	}
	results := map[int64]Copied{}
	for _, id := range c.Tables {
		f.copies[id]++
		from := f.source.Tables[id]
		staged := Observed{Meta: meta(id+100*f.copies[id], fmt.Sprint("stage", id), rollups(from)...), Definition: doris.ParseDefinition(createSQL)}
		f.target[staged.Meta.Name] = staged
		results[id] = Copied{Source: snapshot(from), Barrier: barrier, Traits: staged.Traits(), Target: staged}
	}
	f.FinishCopy(*c, results)
	return f.align()
}

func snapshot(t *wire.TableMeta) doris.SnapshotTable {
	s := doris.SnapshotTable{ID: t.ID, Partitions: map[string]doris.SnapshotPartition{}}
	for _, p := range t.Partitions {
		indexes := map[string]struct {
			ID int64 `json:"id"`
		}{}
		for _, index := range p.Indexes {
			entry := indexes[index.Name]
			entry.ID = index.ID
			indexes[index.Name] = entry
		}
		s.Partitions[p.Name] = doris.SnapshotPartition{ID: p.ID, Version: 1, Indexes: indexes}
	}
	return s
}

// align runs the moves that are due, with a restart before each, and returns them in short.
func (f *fixture) align() (moves []string) {
	f.t.Helper()
	for range 20 {
		f.restart()
		strangers := map[string]Stranger{}
		for name, t := range f.target {
			if f.mirrors()[t.Meta.ID] == nil {
				strangers[name] = Stranger{ID: t.Meta.ID}
			}
		}
		step, ok := f.NextMove(strangers)
		if !ok {
			f.Misaligned = false
			return moves
		}
		if f.Admits(step, Outcome{Tables: f.target}) {
			moves = append(moves, f.run(step.SQL))
			if err := f.Finish(step, Outcome{Tables: f.target}); err != nil {
				f.t.Fatal(err)
			}
		}
	}
	f.t.Fatalf("the moves do not end: %q", moves)
	return nil
}

var moveSQL = regexp.MustCompile("^(?:ALTER|CREATE) TABLE `db`.`(.*?)` (?:(RENAME|REPLACE WITH TABLE) `(.*?)`|\\()")

// run is the target's FE. It goes by the statement alone, and not by what the step says of it.
func (f *fixture) run(sql string) string {
	f.t.Helper()
	m := moveSQL.FindStringSubmatch(sql)
	if m == nil {
		f.t.Fatalf("not a move: %s", sql)
	}
	a, verb, b := m[1], m[2], m[3]
	_, hasA := f.target[a]
	_, hasB := f.target[b]
	switch {
	case verb == "" && !hasA:
		f.target[a] = Observed{Meta: meta(900, a), Definition: doris.ParseDefinition(createSQL)}
		return "create " + a
	case verb == "RENAME" && hasA && !hasB:
		f.target[b] = f.target[a]
		delete(f.target, a)
		f.target[b].Meta.Name = b
		return a + " to " + strings.TrimPrefix(b, ownPrefix)
	case hasA && hasB && strings.HasSuffix(sql, `("swap" = "true")`):
		f.target[a], f.target[b] = f.target[b], f.target[a]
		f.target[a].Meta.Name, f.target[b].Meta.Name = a, b
		return "swap " + a + " " + b
	}
	f.t.Fatalf("the target refuses %s", sql)
	return ""
}

// states lists each table as "name: state".
func (f *fixture) states() string {
	var states []string
	for _, t := range f.Status(nil).Tables {
		states = append(states, fmt.Sprint(t.Name, ": ", t.State))
	}
	return strings.Join(slices.Compact(states), ", ")
}
