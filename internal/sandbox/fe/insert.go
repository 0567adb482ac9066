package fe

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dorisync/dorisync/internal/doris/wire"
	"github.com/dorisync/dorisync/internal/sandbox/agent"
	"github.com/dorisync/dorisync/internal/sandbox/fe/catalog"
	"github.com/dorisync/dorisync/internal/sandbox/fe/syntax"
	"github.com/dorisync/dorisync/internal/sandbox/value"
)

// load is rows on their way from a statement into a table.
type load struct {
	db         *database
	table      *catalog.Table
	partitions syntax.Partitions
	label      string
	columns    []string
	rows       []value.Row
	partial    bool // the other columns keep their values
}

// writable looks up the table that a statement changes the rows of.
func (s *stmt) writable() (*database, *catalog.Table, error) {
	db, err := s.database(s.DB)
	if err != nil {
		return nil, nil, err
	}
	switch t := db.Table(s.Name.Table); {
	case t == nil:
		return nil, nil, refuse("Table [%s] does not exist in database [%s].", s.Name.Table, db.Name)
	case t.Kind == catalog.AsyncView:
		return nil, nil, errAsyncView
	case t.Kind == catalog.View:
		return nil, nil, refuse("the target table of insert into is not an OLAP table")
	default:
		return db, t, nil
	}
}

func (s *stmt) insert() (*result, error) {
	l, err := s.newLoad()
	if err != nil {
		return nil, err
	}
	l.partial = s.Names != nil && l.table.MergeOnWrite() && s.variables.Bool("enable_unique_key_partial_update")
	return s.load(l)
}

// newLoad works out the rows of an INSERT.
func (s *stmt) newLoad() (*load, error) {
	db, t, err := s.writable()
	if err != nil {
		return nil, err
	}
	l := &load{db: db, table: t, partitions: s.Partitions, label: s.Arg, columns: s.Names}
	if l.columns == nil {
		l.columns = t.Columns().Visible().Names()
	}
	for i, name := range l.columns {
		if t.Columns().Find(name) == nil {
			return nil, refuse("Unknown column '%s' in target table.", name)
		}
		if catalog.HasName(l.columns[:i], name) {
			return nil, refuse("Column '%s' specified twice", name)
		}
	}
	if t.Columns().Find(catalog.SequenceColumn) != nil && t.Props[catalog.PropSequenceColumn] == "" && !catalog.HasName(l.columns, catalog.SequenceColumn) {
		return nil, refuse("Table %s has sequence column, need to specify the sequence column", t.Name)
	}
	if s.Rows != nil {
		l.rows, err = s.values(t.Columns().Pick(l.columns))
		return l, err
	}
	selected, err := s.evaluate(s.Query)
	if err != nil {
		return nil, err
	}
	if l.rows = selected.rows; len(selected.columns) != len(l.columns) {
		return nil, refuse("insert into cols should be corresponding to the query output")
	}
	return l, nil
}

// values works out the rows after VALUES. What is not a literal is left to a query.
func (s *stmt) values(columns catalog.Columns) ([]value.Row, error) {
	var items []syntax.Item
	var places []*value.Value
	rows, now := make([]value.Row, len(s.Rows)), time.Now().UTC()
	for i, exprs := range s.Rows {
		if len(exprs) != len(columns) {
			return nil, refuse("Column count doesn't match value count")
		}
		rows[i] = make(value.Row, len(exprs))
		for j, e := range exprs {
			switch {
			case e.IsLiteral():
				rows[i][j] = value.Of(e.Text)
			case e.Kind == syntax.Default:
				rows[i][j] = cell(columns[j].DefaultAt(now))
			case e.Kind != syntax.Null:
				items, places = append(items, syntax.Item{Expr: e}), append(places, &rows[i][j])
			}
		}
	}
	const itemsPerQuery = 1000 // SQLite takes at most 2000
	for chunk := range slices.Chunk(items, itemsPerQuery) {
		computed, err := s.compute(chunk)
		if err != nil {
			return nil, err
		}
		for _, v := range computed {
			*places[0], places = v, places[1:]
		}
	}
	return rows, nil
}

// insertWords turns a Stream Load's complaint into an INSERT's.
var insertWords = strings.NewReplacer("too many filtered rows:", "Insert has filtered data in strict mode. first_error_msg:")

// load has a backend write the rows, and commits them unless the session has a transaction open.
func (s *stmt) load(l *load) (*result, error) {
	parts, err := loadTargets(l.table, l.partitions)
	if err != nil {
		return nil, err
	}
	request, r := agent.WriteRequest{Columns: l.columns, Rows: l.rows}, &result{}
	if !s.variables.Bool("enable_insert_strict") {
		request.MaxFilterRatio, _ = strconv.ParseFloat(s.variables["insert_max_filter_ratio"], 64) // what is not a number is strict
	}
	kind := queriedRows
	if s.Rows != nil {
		kind = listedRows
	}
	label := cmp.Or(l.label, fmt.Sprintf("label_%x_%x", rand.Uint64(), rand.Uint64()))
	return r, s.transact(l.db, l.table, label, kind, func(tx *txn, subID int64) ([]wire.TabletCommitInfo, error) {
		sink, err := s.planLoad(tx, subID, l.table, parts, l.partitions.Names == nil)
		if err != nil {
			return nil, err
		}
		b, err := s.coordinator()
		if err != nil {
			return nil, err
		}
		sink.Schema.PartialUpdate = l.partial
		request.Sink = *sink
		var written *agent.WriteResult
		to := agent.Client(b.httpAddress())
		s.outside(func() { written, err = to.Write(s.ctx, request) })
		if err != nil {
			return nil, refuse("%s", insertWords.Replace(strings.TrimPrefix(err.Error(), "backend "+string(to)+": ")))
		}
		r.affected = written.Loaded
		return written.CommitInfos, nil
	})
}

// coordinator picks the backend that is to run a load. They take turns.
func (c *Cluster) coordinator() (*backend, error) {
	live := c.liveBackends()
	if len(live) == 0 {
		return nil, refuse("No backend load available.")
	}
	return live[c.lastTxn%int64(len(live))], nil
}

func (s *stmt) overwrite() (*result, error) {
	l, err := s.newLoad()
	if err != nil {
		return nil, err
	}
	old, err := loadTargets(l.table, l.partitions)
	if err != nil {
		return nil, err
	}
	if l.partitions.All && l.table.Partitioned() {
		old = catalog.Filter(old, l.reaches)
	}
	return s.replaceRows(l, old)
}

// reaches reports whether any of the rows belongs in the partition.
func (l *load) reaches(p *catalog.Partition) bool {
	return slices.ContainsFunc(l.rows, func(row value.Row) bool {
		key, err := l.table.PartitionKeys().Parse(catalog.Map(l.table.Partitioning.Columns, func(name string) catalog.Value {
			v := cell(l.table.Columns().Find(name).Default)
			if i := slices.IndexFunc(l.columns, func(given string) bool { return strings.EqualFold(given, name) }); i >= 0 {
				v = row[i]
			}
			return catalog.Value{Text: v.Text, Null: !v.Valid}
		}))
		return err == nil && l.table.Holds(p.Bounds, key)
	})
}

// replaceRows loads temporary copies of some partitions, and puts them in their place.
func (s *stmt) replaceRows(l *load, old []*catalog.Partition) (r *result, err error) {
	db, t := l.db, l.table
	if len(old) == 0 && len(l.rows) == 0 {
		return nil, nil
	}
	var temps []*catalog.Partition
	defer func() {
		for _, p := range temps {
			if p.Temp && s.exists(db, t) && t.Has(p) {
				s.dropPartition(db, t, p, true)
			}
		}
	}()
	l.partitions = syntax.Partitions{Temp: true, Names: []string{}}
	for _, p := range old {
		def := catalog.PartitionDef{
			Name: s.overwriteName(p), Temp: true, Bounds: p.Bounds, Distribution: new(p.Distribution),
			Props: catalog.Props{"replication_allocation": p.Replicas.String()},
		}
		if !p.AnyMedium {
			def.Props[catalog.PropMedium] = p.Medium
		}
		if err := s.addPartition(s.ctx, db, t, def); err != nil {
			return nil, err
		}
		temps, l.partitions.Names = append(temps, t.Partition(def.Name, true)), append(l.partitions.Names, def.Name)
	}
	if r, err = s.load(l); err != nil {
		return nil, err
	}
	if !s.exists(db, t) || slices.ContainsFunc(slices.Concat(old, temps), func(p *catalog.Partition) bool { return !t.Has(p) }) {
		return nil, refuse("Partition is changed, please try again")
	}
	return r, s.replacePartitions(db, t, old, temps, syntax.Clause{})
}

func (s *stmt) overwriteName(p *catalog.Partition) string {
	const longest, kept = 50, 30
	name := fmt.Sprintf("iot_temp_%d_%s", s.id, p.Name)
	if runes := []rune(name); len(runes) > longest {
		return fmt.Sprintf("%s%d_%d", string(runes[:kept]), uint32(catalog.JavaHash(name)), time.Now().UnixMilli())
	}
	return name
}
