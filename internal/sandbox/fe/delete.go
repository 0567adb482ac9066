package fe

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/dorisync/dorisync/internal/doris/wire"
	"github.com/dorisync/dorisync/internal/sandbox/agent"
	"github.com/dorisync/dorisync/internal/sandbox/fe/catalog"
	"github.com/dorisync/dorisync/internal/sandbox/fe/query"
	"github.com/dorisync/dorisync/internal/sandbox/fe/syntax"
)

func (s *stmt) update() (*result, error) {
	db, t, err := s.writable()
	if err != nil {
		return nil, err
	}
	if t.Keys() != catalog.UniqueKeys {
		return nil, refuse("Only unique table could be updated.")
	}
	for _, item := range s.Set {
		if c := t.Columns().Find(item.Alias); c == nil {
			return nil, refuse("unknown column in assignment list: %s", item.Alias)
		} else if c.Key {
			return nil, refuse("Only value columns of unique table could be updated.")
		}
	}
	return s.rewrite(db, t, s.Set)
}

// rewrite loads again the rows that the statement selects, with some columns set.
func (s *stmt) rewrite(db *database, t *catalog.Table, set []syntax.Item) (*result, error) {
	l, selection := &load{db: db, table: t}, s.Query.Selects[0]
	for _, c := range t.Columns() {
		e := &syntax.Expr{Kind: syntax.Column, Path: []string{cmp.Or(selection.From[0].Alias, t.Name), c.Name}}
		switch i := slices.IndexFunc(set, func(item syntax.Item) bool { return strings.EqualFold(item.Alias, c.Name) }); {
		case i >= 0:
			e = set[i].Expr
		case c.OnUpdate || c.Hidden && c.Name != catalog.SequenceColumn:
			continue
		}
		l.columns, selection.Items = append(l.columns, c.Name), append(selection.Items, syntax.Item{Expr: e})
	}
	selected, err := s.evaluate(s.Query)
	if err != nil {
		return nil, err
	}
	l.rows = selected.rows
	return s.load(l)
}

// delete stores the conditions where Doris does, and otherwise writes rows with the delete sign.
func (s *stmt) delete() (*result, error) {
	db, t, err := s.writable()
	if err != nil {
		return nil, err
	}
	selection := s.Query.Selects[0]
	if selection.Where == nil {
		return nil, refuse("delete command must contain filter")
	}
	conditions, err := storableConditions(t, selection)
	if t.Keys() == catalog.UniqueKeys && (err != nil || t.MergeOnWrite() && !t.Props.Bool(catalog.PropLightDelete)) {
		return s.rewrite(db, t, []syntax.Item{{Alias: catalog.DeleteSignColumn, Expr: &syntax.Expr{Kind: syntax.Number, Text: "1"}}})
	}
	parts, unknown := loadTargets(t, s.Partitions)
	if err = cmp.Or(unknown, err); err != nil {
		return nil, err
	}
	parts = catalog.Filter(parts, func(p *catalog.Partition) bool {
		return !slices.ContainsFunc(conditions, func(c agent.Condition) bool { return excludes(t, c, p) })
	})
	if len(parts) == 0 || s.explicit == nil && !slices.ContainsFunc(parts, loaded) {
		return nil, nil
	}
	return nil, s.transact(db, t, fmt.Sprintf("delete_%x-%x", rand.Uint64(), rand.Uint64()), deleteConditions, func(tx *txn, subID int64) ([]wire.TabletCommitInfo, error) {
		tx.indexes[t.ID] = tx.indexesOf(t)
		return s.push(t, parts, agent.PushRequest{Type: agent.PushDelete, Conditions: conditions, TxnID: subID})
	})
}

// push sends a request to every live replica, and lists those that took it. The commit counts them.
func (s *stmt) push(t *catalog.Table, parts []*catalog.Partition, common agent.PushRequest) (infos []wire.TabletCommitInfo, err error) {
	b := s.newBatch()
	for _, ix := range t.Indexes {
		common.Columns = agentColumns(ix.Columns)
		for _, p := range parts {
			for tablet, r := range replicasOf(p, ix.ID) {
				if !s.backend(r.Backend).alive {
					continue
				}
				request := common
				request.TabletID, request.PartitionID = tablet.ID, p.ID
				b.add(r.Backend, agent.Task{Type: agent.TaskPush, Push: &request}, func(result *agent.FinishTaskRequest) error {
					if result.Status.Code == wire.OK {
						infos = append(infos, wire.TabletCommitInfo{TabletID: tablet.ID, BackendID: r.Backend})
					}
					return nil
				}).fragile = true
			}
		}
	}
	if err = b.wait(s.ctx); err == nil && infos == nil {
		err = refuse("delete job failed: no replica took the conditions")
	}
	return infos, err
}

var errComplexDelete = refuse("Where clause only supports compound predicate, binary predicate, is_null predicate or in predicate.")

// storableConditions turns a WHERE clause into conditions that a backend can keep, or says why it cannot.
func storableConditions(t *catalog.Table, selection *syntax.Select) (conditions []agent.Condition, err error) {
	for _, e := range selection.Where.Conjuncts() {
		condition, simple := simpleCondition(e)
		if !simple || len(selection.From) > 1 {
			return nil, errComplexDelete
		}
		c := t.Columns().Find(condition.Column)
		if c == nil {
			return nil, refuse("Unknown column '%s' in 'table list' in FILTER clause", condition.Column)
		}
		if err := checkDeleteColumn(t, c); err != nil {
			return nil, err
		}
		for _, text := range condition.Values {
			if _, err := query.ValueType(c.Type).Parse(text); err != nil && condition.Op != "IS" {
				return nil, refuse("Invalid column value[%s] for column %s", text, c.Name)
			}
		}
		condition.Column = c.Name
		conditions = append(conditions, condition)
	}
	return conditions, nil
}

// simpleCondition reads a comparison of a column with literals.
func simpleCondition(e *syntax.Expr) (c agent.Condition, ok bool) {
	op := e.Text
	if e.Kind == syntax.Operator && op == "NOT" {
		e, op = e.Args[0], "NOT "+e.Args[0].Text
	}
	if e.Kind != syntax.Operator || e.Args[0].Kind != syntax.Column {
		return c, false
	}
	c = agent.Condition{Column: e.Columns()[0], Op: op, Values: catalog.Map(e.Args[1:], func(arg *syntax.Expr) string { return arg.Text })}
	switch op {
	case "=", "!=", "<", "<=", ">", ">=":
	case "IN":
		c.Op = "*="
	case "NOT IN":
		c.Op = "!*="
	case "IS NULL", "IS NOT NULL":
		c.Op, c.Values = "IS", []string{strings.TrimPrefix(op, "IS ")}
	default:
		return c, false
	}
	return c, !slices.ContainsFunc(e.Args[1:], func(arg *syntax.Expr) bool { return !arg.IsLiteral() })
}

func checkDeleteColumn(t *catalog.Table, c *catalog.Column) error {
	switch {
	case c.Type.Is(catalog.Float, catalog.Double):
		return refuse("Column[%s] type is float or double.", c.Name)
	case c.Type.IsNested():
		return refuse("Can not apply delete condition to column type: %s", c.Type)
	case !c.Key && t.Keys() != catalog.DupKeys && !t.MergeOnWrite():
		return refuse("delete predicate on value column only supports Unique table with merge-on-write enabled and Duplicate table, "+
			"but Table[%s] is an Aggregate table.", t.Name)
	}
	for _, ix := range t.Indexes {
		if ix.Columns.Find(c.Name) == nil {
			return refuse("Column[%s] not exist in index %s. maybe you need drop the corresponding materialized-view.", c.Name, ix.Name)
		}
	}
	return nil
}

// excludes reports whether a condition on a table's only partition column holds for no row of p.
func excludes(t *catalog.Table, c agent.Condition, p *catalog.Partition) bool {
	if columns := t.Partitioning.Columns; len(columns) != 1 || !strings.EqualFold(columns[0], c.Column) || p.Upper == nil && p.In == nil {
		return false
	}
	types := t.PartitionKeys()
	return !slices.ContainsFunc(c.Values, func(text string) bool {
		key, err := types.Parse(catalog.Key{{Text: text}})
		switch {
		case err != nil:
			return true
		case c.Op == "=" || c.Op == "*=":
			return t.Holds(p.Bounds, key)
		case p.Upper == nil:
			return true
		case c.Op == ">" || c.Op == ">=":
			return types.Compare(key, p.Upper) < 0
		case c.Op == "<":
			return types.Compare(p.Lower, key) < 0
		default:
			return c.Op != "<=" || types.Compare(p.Lower, key) <= 0
		}
	})
}
