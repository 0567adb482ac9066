package fe

import (
	"context"
	"strings"

	"github.com/dorisync/dorisync/internal/sandbox/fe/catalog"
	"github.com/dorisync/dorisync/internal/sandbox/fe/query"
	"github.com/dorisync/dorisync/internal/sandbox/fe/syntax"
	"github.com/dorisync/dorisync/internal/sandbox/value"
)

const informationSchema = "information_schema"

// maxNumbers bounds numbers(), whose rows are all in memory at once.
const maxNumbers = 10_000_000

var systemTables = []string{"columns", "schemata", "tables"}

func (s *stmt) tableFunction(source *syntax.Source) (*query.Relation, error) {
	switch source.Table {
	case "frontends":
		return s.listFrontends().relation(""), nil
	case "backends":
		return s.listBackends().withNumbers("BackendId", "TabletNum").relation(""), nil
	case "partitions":
		return s.partitionsFunction(source.Props)
	case "numbers":
		n := source.Props.Int("number")
		if source.Props["number"] == "" || n > maxNumbers {
			return nil, refuse(`numbers() needs a "number" of at most %d`, maxNumbers)
		}
		r := newResult("number").withNumbers("number")
		for i := range n {
			r.add(i)
		}
		return r.relation(""), nil
	default:
		return nil, refuse("Could not find table function %s", source.Table)
	}
}

// partitionsFunction lists them when the query runs, which is after its scans have got their versions.
func (s *stmt) partitionsFunction(arguments catalog.Props) (*query.Relation, error) {
	db := s.databases[arguments["database"]]
	if db == nil || arguments["catalog"] != "internal" {
		return nil, refuse("can not find database: %s", arguments["database"])
	} else if !s.account.may(privSelect, db.Name, arguments["table"]) {
		return nil, s.deniedTable("SHOW PARTITIONS", db.Name, arguments["table"])
	}
	t, err := db.Stored(arguments["table"])
	if err != nil {
		return nil, err
	}
	relation := s.listPartitions(t, false).withNumbers("PartitionId", "VisibleVersion").relation("")
	relation.Rows = func(context.Context) ([]value.Row, error) {
		s.mu.Lock()
		defer s.mu.Unlock()
		return s.listPartitions(t, false).rows, nil
	}
	return relation, nil
}

// systemTable returns the leading columns of a table of information_schema, or nil.
func (s *stmt) systemTable(name string) (r *result) {
	switch strings.ToLower(name) {
	case "schemata":
		r = newResult("CATALOG_NAME SCHEMA_NAME DEFAULT_CHARACTER_SET_NAME DEFAULT_COLLATION_NAME")
		for _, db := range s.databaseNames() {
			r.add("internal", db, "utf8mb4", "utf8mb4_0900_bin")
		}
	case "tables":
		r = newResult("TABLE_CATALOG TABLE_SCHEMA TABLE_NAME TABLE_TYPE ENGINE CREATE_TIME TABLE_COMMENT")
		s.eachTable(func(db *database, t *catalog.Table) {
			engine := map[catalog.TableKind]any{catalog.OLAP: "Doris", catalog.View: "View"}[t.Kind]
			r.add("internal", db.Name, t.Name, tableType(t), engine, t.Created, t.Comment)
		})
	case "columns":
		r = newResult("TABLE_CATALOG TABLE_SCHEMA TABLE_NAME COLUMN_NAME ORDINAL_POSITION COLUMN_DEFAULT IS_NULLABLE COLUMN_TYPE COLUMN_COMMENT")
		s.eachTable(func(db *database, t *catalog.Table) {
			for i, c := range s.shown(t.Columns()) {
				r.add("internal", db.Name, t.Name, c.Name, i+1, c.Default, strings.ToUpper(yesNo(c.Nullable)), c.Type, c.Comment)
			}
		})
		r.withNumbers("ORDINAL_POSITION")
	}
	return r
}

func (s *stmt) eachTable(visit func(*database, *catalog.Table)) {
	for _, db := range s.sortedDatabases() {
		for _, t := range s.listedTables(db) {
			visit(db, t)
		}
	}
}
