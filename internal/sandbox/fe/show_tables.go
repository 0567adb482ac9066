package fe

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/dorisync/dorisync/internal/sandbox/fe/catalog"
	"github.com/dorisync/dorisync/internal/sandbox/fe/syntax"
)

// databaseNames lists the databases that the account can see.
func (s *stmt) databaseNames() []string {
	names := append(catalog.Filter(slices.Collect(maps.Keys(s.databases)), s.account.sees), informationSchema)
	slices.Sort(names)
	return names
}

func (s *stmt) showDatabases() (*result, error) {
	r := newResult("Database")
	for _, name := range s.databaseNames() {
		r.add(name)
	}
	return r, nil
}

func (s *stmt) showCreateDatabase() (*result, error) {
	if !s.account.sees(s.DB) {
		return nil, s.deniedDatabase(s.DB)
	}
	db, err := s.database(s.DB)
	if err != nil {
		return nil, err
	}
	r, text := newResult("Database Create+Database"), "CREATE DATABASE "+catalog.Quote(db.Name)
	if len(db.Props) > 0 {
		text += "\nPROPERTIES (\n" + db.Props.Render(",\n", catalog.Assignment) + "\n)"
	}
	r.add(db.Name, text)
	return r, nil
}

func (s *stmt) showRecycleBin() (*result, error) {
	r := newResult("Type Name DbId TableId PartitionId DropTime")
	for _, item := range s.recycled {
		kind, name, _ := item.describe()
		var table, partition any = "", ""
		if item.table != nil {
			table = item.table.ID
		}
		if item.partition != nil {
			partition = item.partition.ID
		}
		r.add(kind, name, item.db.ID, table, partition, item.dropped)
	}
	return r, nil
}

// listedTables returns the tables and views that the account can see, by name.
func (s *stmt) listedTables(db *database) []*catalog.Table {
	tables := catalog.Filter(db.Tables(), func(t *catalog.Table) bool { return !t.Temporary && s.account.may(privShow, db.Name, t.Name) })
	slices.SortFunc(tables, func(a, b *catalog.Table) int { return strings.Compare(a.Name, b.Name) })
	return tables
}

func tableType(t *catalog.Table) string {
	if t.Kind == catalog.View {
		return "VIEW"
	}
	return "BASE TABLE"
}

func (s *stmt) showTables() (*result, error) {
	r, name := newResult("Tables Table_type Storage_format Inverted_index_storage_format"), cmp.Or(s.DB, s.current)
	if r.columns[0].Name = "Tables_in_" + name; name == informationSchema {
		for _, table := range systemTables {
			r.add(table, "SYSTEM VIEW", "NONE", "NONE")
		}
	} else {
		db, err := s.database(name)
		if err != nil {
			return nil, err
		}
		for _, t := range s.listedTables(db) {
			r.add(t.Name, tableType(t), cmp.Or(t.Props["storage_format"], "NONE"), cmp.Or(t.Props["inverted_index_storage_format"], "NONE"))
		}
	}
	if !s.All {
		r.keep(r.columns[0].Name)
	}
	return r, nil
}

func (s *stmt) showTableByID() (*result, error) {
	r := newResult("DbName TableName DbId")
	for _, db := range s.databases {
		if t := db.TableByID(parseID(s.Arg)); t != nil {
			r.add(db.Name, t.Name, db.ID)
		}
	}
	return r, nil
}

// parseID returns zero, which is no object's id, for what is not a number.
func parseID(text string) int64 {
	id, _ := strconv.ParseInt(text, 10, 64)
	return id
}

func (s *stmt) showCreate() (*result, error) {
	db, t, err := s.target()
	switch {
	case err != nil:
		return nil, err
	case t.Kind == catalog.View && !s.account.seesDefinition(db.Name, t.Name):
		return nil, s.deniedTable("SHOW CREATE TABLE", db.Name, t.Name)
	case t.Kind == catalog.View:
		r := newResult("View Create+View character_set_client collation_connection")
		r.add(t.Name, t.ShowCreate(s.release()), "utf8mb4", "utf8mb4_0900_bin")
		return r, nil
	case s.Verb == "SHOW CREATE VIEW":
		return nil, refuse("'%s.%s' is not VIEW. Use 'SHOW CREATE TABLE '%[2]s.", db.Name, t.Name)
	case t.Kind == catalog.AsyncView:
		return nil, refuse("not support async materialized view, please use `show create materialized view`")
	}
	r := newResult("Table Create+Table")
	r.add(t.Name, t.ShowCreate(s.release()))
	return r, nil
}

// shown leaves out the hidden columns, unless the session asks for them.
func (s *stmt) shown(columns catalog.Columns) catalog.Columns {
	if s.ShowHidden() {
		return columns
	}
	return columns.Visible()
}

func extra(t *catalog.Table, c catalog.Column) string {
	notes := []string{c.Agg}
	if catalog.HasName(t.BloomColumns, c.Name) {
		notes = append(notes, "BLOOM_FILTER")
	}
	if c.AutoIncrement {
		notes = append(notes, "AUTO_INCREMENT")
	}
	if c.Generated != "" {
		notes = append(notes, "STORED GENERATED")
	}
	return strings.Trim(strings.Join(notes, ","), ",")
}

func (s *stmt) describe() (*result, error) {
	_, t, err := s.target()
	if err != nil {
		return nil, err
	}
	r := newResult("IndexName IndexKeysType Field Type InternalType Null Key Default Extra Visible DefineExpr WhereClause")
	for i, ix := range t.Ready() {
		if i > 0 && !s.All {
			break
		} else if i > 0 {
			r.add(slices.Repeat([]any{""}, len(r.columns))...)
		}
		name, keys, where := ix.Name, ix.Keys, viewCondition(ix)
		for _, c := range s.shown(ix.Columns) {
			r.add(name, keys, c.Name, c.Type, c.Type.Internal(), yesNo(c.Nullable), c.Key, c.Default, extra(t, c), !c.Hidden, c.Define, where)
			name, keys, where = "", "", ""
		}
	}
	if !s.All {
		r.keep("Field", "Type", "Null", "Key", "Default", "Extra")
	}
	return r, nil
}

// viewCondition is the text of a materialized view's WHERE clause, or nothing.
func viewCondition(ix *catalog.Index) string {
	q, err := syntax.ParseQuery(ix.Query)
	if err != nil || q.Selects[0].Where == nil {
		return ""
	}
	return q.Render(q.Selects[0].Where)
}

func (s *stmt) showColumns() (*result, error) {
	_, t, err := s.target()
	if err != nil {
		return nil, err
	}
	r := newResult("Field Type Collation Null Key Default Extra Privileges Comment")
	for _, c := range s.shown(t.Columns()) {
		typ := c.Type.String()
		if c.Type.IsTime() || c.Type.IsDecimal() {
			typ = c.Type.Internal()
		}
		r.add(c.Name, typ, "", strings.ToUpper(yesNo(c.Nullable)), strings.ToUpper(yesNo(c.Key)), c.Default, c.Agg, "", c.Comment)
	}
	if !s.All {
		r.keep("Field", "Type", "Null", "Key", "Default", "Extra")
	}
	return r, nil
}

func (s *stmt) showIndex() (*result, error) {
	_, t, err := s.target()
	if err != nil {
		return nil, err
	}
	r := newResult("Table Non_unique Key_name Seq_in_index Column_name Collation Cardinality Sub_part Packed Null Index_type Comment Properties")
	for _, ix := range t.Secondary {
		r.add(t.Name, "", ix.Name, "", strings.Join(ix.Columns, ","), "", "", "", "", "", ix.Type, ix.Comment, ix.PropsSQL())
	}
	return r, nil
}
