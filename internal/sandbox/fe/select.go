package fe

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/dorisync/dorisync/internal/sandbox/agent"
	"github.com/dorisync/dorisync/internal/sandbox/fe/catalog"
	"github.com/dorisync/dorisync/internal/sandbox/fe/query"
	"github.com/dorisync/dorisync/internal/sandbox/fe/syntax"
	"github.com/dorisync/dorisync/internal/sandbox/value"
)

func (s *stmt) selectRows() (*result, error) {
	r, err := s.evaluate(s.Query)
	if err != nil || s.old() { // older versions print all digits
		return r, err
	}
	for i, column := range r.columns {
		t := query.ValueType(column.Type)
		for _, row := range r.rows {
			row[i] = t.Show(row[i])
		}
	}
	return r, nil
}

func (s *stmt) evaluate(q *syntax.Query) (*result, error) {
	plan, err := query.Bind(q, s)
	if err != nil {
		return nil, err
	}
	rows, err := s.runPlan(plan)
	return &result{columns: plan.Columns, rows: rows}, err
}

// compute works out some of the statement's expressions, which read no table.
func (s *stmt) compute(items []syntax.Item) (value.Row, error) {
	r, err := s.evaluate(&syntax.Query{Text: s.Query.Text, Selects: []*syntax.Select{{Items: items}}})
	if err != nil {
		return nil, err
	}
	return r.rows[0], nil
}

// runPlan lets go of the lock while it reads the versions that were visible when the plan was bound.
func (s *stmt) runPlan(plan *query.Plan) (rows []value.Row, err error) {
	s.outside(func() { rows, err = plan.Run(s.ctx) })
	return rows, err
}

// ShowHidden implements query.Session.
func (s *stmt) ShowHidden() bool { return s.variables.Bool("show_hidden_columns") }

// Relation implements query.Session.
func (s *stmt) Relation(source *syntax.Source, text string) (*query.Relation, error) {
	if source.Func {
		return s.tableFunction(source)
	}
	dbName := cmp.Or(source.DB, s.current)
	missing := func() error {
		return refuse("Table [%s] does not exist in database [%s].%s", source.Table, dbName, syntax.Place(text, source.Span.Pos))
	}
	if dbName == informationSchema {
		if r := s.systemTable(source.Table); r != nil {
			return r.relation(dbName), nil
		}
		return nil, missing()
	}
	if dbName != "" && s.databases[dbName] == nil {
		return nil, refuse("Database [%s] does not exist.", dbName)
	}
	db, err := s.database(dbName)
	if err != nil {
		return nil, err
	}
	switch t := db.Table(source.Table); {
	case t == nil:
		return nil, missing()
	case !s.account.may(privSelect, db.Name, t.Name):
		return nil, s.deniedTable("SELECT", db.Name, t.Name)
	case t.Kind == catalog.View:
		view, err := syntax.ParseQuery(t.Query)
		return &query.Relation{DB: db.Name, Columns: t.Columns(), View: view}, err
	default:
		return s.scan(db, t, source)
	}
}

// A tabletRead is what one backend is asked for one tablet.
type tabletRead struct {
	from    agent.Client
	request agent.ReadRequest
}

func (s *stmt) scan(db *database, t *catalog.Table, source *syntax.Source) (*query.Relation, error) {
	ix := t.Index(cmp.Or(source.Index, t.Name))
	if ix == nil || ix.Building {
		return nil, refuse("Table %s doesn't have materialized view %s", t.Name, source.Index)
	}
	missing := "Partition: %s is not exists on table internal." + strings.ReplaceAll(db.Name+"."+t.Name, "%", "%%")
	parts, err := namedPartitions(t, source.Partitions.Names, source.Partitions.Temp, missing)
	if err != nil {
		return nil, err
	}
	// A view is bound without being read, so a tablet with no replica fails only the reading.
	reads, unreadable := s.planReads(ix, parts, source.Tablets)
	if p := catalog.Find(parts, func(p *catalog.Partition) bool { return p.Restoring }); p != nil {
		reads, unreadable = nil, refuse("Partition state is not NORMAL: %s:RESTORING", p.Name)
	}
	relation := &query.Relation{DB: db.Name, Columns: slices.Clone(ix.Columns)}
	if ix == t.Base() { // the optimizer takes no rollup's key to be unique
		relation.Unique = s.trustedKey(ix)
	}
	relation.Rows = func(ctx context.Context) (rows []value.Row, err error) {
		for _, read := range reads {
			read.request.Limit = relation.Enough
			res, err := read.from.Read(ctx, read.request)
			if err != nil {
				return nil, err
			}
			rows = append(rows, res.Rows...)
		}
		return rows, unreadable
	}
	return relation, nil
}

// trustedKey is the key that the optimizer's rule ELIMINATE_GROUP_BY goes by, or nil.
func (s *stmt) trustedKey(ix *catalog.Index) []string {
	disabled := strings.Split(strings.ReplaceAll(s.variables["disable_nereids_rules"], " ", ""), ",")
	keys := ix.Columns.Keys()
	if ix.Keys != catalog.UniqueKeys || catalog.HasName(disabled, "ELIMINATE_GROUP_BY") || slices.ContainsFunc(keys, func(c catalog.Column) bool { return c.Nullable }) {
		return nil
	}
	return keys.Names()
}

// planReads picks a replica of each tablet, or of those listed. It passes over partitions that were never loaded.
func (s *stmt) planReads(ix *catalog.Index, parts []*catalog.Partition, listed []string) (reads []tabletRead, err error) {
	columns, replica := agentColumns(ix.Columns), max(int(s.variables.Int("use_fix_replica")), 0)
	for _, p := range catalog.Filter(parts, loaded) {
		for _, tablet := range p.Tablets[ix.ID] {
			if listed != nil && !slices.Contains(listed, strconv.FormatInt(tablet.ID, 10)) {
				continue
			}
			backends := s.readable(tablet, p.Visible)
			if len(backends) == 0 {
				return nil, refuse("tablet %d has no queryable replicas.", tablet.ID)
			}
			from := agent.Client(backends[min(replica, len(backends)-1)].httpAddress())
			reads = append(reads, tabletRead{from, agent.ReadRequest{TabletID: tablet.ID, Version: p.Visible, Columns: columns}})
		}
	}
	return reads, nil
}

func loaded(p *catalog.Partition) bool { return p.Visible > 1 }
