package fe

import (
	"github.com/dorisync/dorisync/internal/doris/wire"
	"github.com/dorisync/dorisync/internal/sandbox/fe/binlog"
	"github.com/dorisync/dorisync/internal/sandbox/fe/catalog"
	"github.com/dorisync/dorisync/internal/sandbox/fe/query"
	"github.com/dorisync/dorisync/internal/sandbox/fe/syntax"
)

// bindView works out the columns and the stored text of the statement's view.
func (s *stmt) bindView() (catalog.Columns, string, error) {
	plan, err := query.Bind(s.Query, s)
	if err != nil {
		return nil, "", err
	}
	columns, listed := plan.ViewColumns(), s.Table.Columns
	if listed != nil && len(listed) != len(columns) {
		return nil, "", refuse("View's SELECT and view's field list have different column counts")
	}
	var names []string
	for i, def := range listed {
		columns[i].Name, columns[i].Comment, names = def.Name, def.Comment, append(names, def.Name)
	}
	for i, c := range columns {
		if columns[i].UniqueID = -1; columns.Index(c.Name) < i {
			return nil, "", refuse("Duplicate column name '%s'", c.Name)
		}
	}
	return columns, plan.ViewText(names), nil
}

func (s *stmt) createView() error {
	db, err := s.database(s.DB)
	if err != nil {
		return err
	}
	name := s.Name.Table
	if err := catalog.CheckTableName(name); err != nil {
		return err
	}
	columns, text, err := s.bindView()
	switch old := db.Table(name); {
	case err != nil || old != nil && s.IfExists:
		return err
	case old == nil:
		view := catalog.NewView(s.nextID(), name, columns, text)
		view.Comment = s.Table.Comment
		s.addTable(db, view)
	case s.Verb == "CREATE VIEW":
		return tableExists(name)
	case old.Kind != catalog.View:
		return refuse("failed to replace view[%s], reason=%v", name, catalog.NotFound("table type is not VIEW, tableName=%s, type=%s", name, old.Kind))
	default:
		s.redefine(db, old, columns, text)
	}
	return nil
}

func (s *stmt) alterView() error {
	db, view, err := s.target()
	switch {
	case err != nil:
		return err
	case view.Kind != catalog.View:
		return refuse("ALTER VIEW not allowed on a table:%s.%s", db.Name, view.Name)
	case s.Query == nil:
		s.redefine(db, view, nil, "")
		return nil
	}
	columns, text, err := s.bindView()
	if err == nil {
		s.redefine(db, view, columns, text)
	}
	return err
}

// redefine gives a view the statement's comment, if it has one, and a new query, if text is not empty.
func (s *stmt) redefine(db *database, view *catalog.Table, columns catalog.Columns, text string) {
	const onlyFullGroupBy = "32"
	payload := fields{
		"dbId": db.ID, "tableId": view.ID, "newFullSchema": binlog.Columns(columns),
		"sv": fields{
			"sql_mode": onlyFullGroupBy, "enable_decimal256": s.variables["enable_decimal256"], "show_hidden_columns": s.variables["show_hidden_columns"],
			"block_encryption_mode": "", "decimal_overflow_scale": "6", "enable_strict_cast": "false", "serde_dialect": "doris", "sql_dialect": "doris",
			"skip_bad_tablet": "false", "skip_checking_acid_version_file": "false", "skip_delete_bitmap": "false", "skip_delete_sign": "false",
			"skip_missing_version": "false", "skip_storage_engine_merge": "false",
		},
	}
	if s.old() {
		payload["sqlMode"] = 0
	}
	if text != "" {
		view.Query, view.Base().Columns, payload["inlineViewDef"] = text, columns, text
	}
	if comment := s.Table.Comment; comment != "" || text == "" {
		view.Comment, payload["comment"] = comment, comment
	}
	s.record(db, view, wire.BinlogModifyViewDef, payload)
}

func (s *stmt) createMaterializedView() error {
	if s.Table == nil {
		return s.createSyncView()
	}
	db, err := s.database(s.DB)
	if err != nil || db.Table(s.Name.Table) != nil && s.IfExists {
		return err
	}
	view, plan, err := s.createFor(db, catalog.AsyncView)
	if err != nil {
		return err
	}
	if view.Query = plan.ViewText(nil); s.Arg == "BUILD DEFERRED" {
		return nil
	}
	return (&alteration{s, db, view}).refresh(plan)
}

func (s *stmt) asyncView() (*alteration, error) {
	db, t, err := s.target()
	if err == nil && t.Kind != catalog.AsyncView {
		err = catalog.NotFound("table type is not MATERIALIZED_VIEW, tableName=%s, type=%s", t.Name, t.Kind)
	}
	return &alteration{s, db, t}, err
}

// alterAsyncView renames or replaces a view. Its other settings steer a schedule, and the
// stand-in refreshes only when it is asked to.
func (s *stmt) alterAsyncView() error {
	a, err := s.asyncView()
	if err != nil || s.Clauses == nil {
		return err
	}
	return clauseHandlers[s.Clauses[0].Verb](a, s.Clauses[0])
}

// refreshAsyncView does before it answers what Doris does in the background.
func (s *stmt) refreshAsyncView() error {
	a, err := s.asyncView()
	if err != nil {
		return err
	}
	q, err := syntax.ParseQuery(a.table.Query)
	if err != nil {
		return err
	}
	plan, err := query.Bind(q, s)
	if err != nil {
		return err
	}
	return a.refresh(plan)
}

func (a *alteration) refresh(plan *query.Plan) error {
	l, err := a.loadOf(a.db, a.table, plan)
	if err == nil {
		_, err = a.replaceRows(l, a.table.Select(false))
	}
	return err
}
