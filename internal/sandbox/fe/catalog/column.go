package catalog

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

// The hidden columns.
const (
	DeleteSignColumn = "__DORIS_DELETE_SIGN__"
	VersionColumn    = "__DORIS_VERSION_COL__"
	SequenceColumn   = "__DORIS_SEQUENCE_COL__"
	RowStoreColumn   = "__DORIS_ROW_STORE_COL__"
	SkipBitmapColumn = "__DORIS_SKIP_BITMAP_COL__"
)

// Aggregations that the catalog itself assigns or treats specially.
const (
	AggNone             = "NONE"
	AggReplace          = "REPLACE"
	AggReplaceIfNotNull = "REPLACE_IF_NOT_NULL"
)

// Column is one column of an index.
type Column struct {
	Name        string
	Type        Type
	UniqueID    int
	Key         bool
	ClusterKey  int // position in CLUSTER BY, from 1; 0 is none
	Agg         string
	AggImplicit bool
	Nullable    bool
	Hidden      bool
	Comment     string
	Altered     bool // not made by CREATE TABLE, so records spell out what it lacks

	Default     *string
	DefaultFunc string  // set when Default is a function's name, not a value
	RealDefault *string // the value for rows older than the column, when Default is a function
	OnUpdate    bool    // the default is also taken on update

	AutoIncrement bool
	AutoStart     int64
	Generated     string   // the expression of a generated column
	Define        string   // the expression of a materialized view's column
	Uses          []string // the columns that Generated or Define reads
}

// ColumnDef is a column as a statement gives it.
type ColumnDef struct {
	Column
	NullGiven   bool // NULL or NOT NULL was written
	DefaultNull bool
}

// Rules are the release and the session settings, which decide what a definition may use.
type Rules struct {
	Release         Release
	Decimal256      bool
	AggState        bool
	LightNgramIndex bool
}

// Columns is a schema.
type Columns []Column

// Index returns the position of the named column, or -1.
func (cs Columns) Index(name string) int {
	return slices.IndexFunc(cs, func(c Column) bool { return strings.EqualFold(c.Name, name) })
}

// Find returns the named column, or nil.
func (cs Columns) Find(name string) *Column {
	if i := cs.Index(name); i >= 0 {
		return &cs[i]
	}
	return nil
}

// Visible leaves out the hidden columns.
func (cs Columns) Visible() Columns { return Filter(cs, func(c Column) bool { return !c.Hidden }) }

// Keys returns the key columns.
func (cs Columns) Keys() Columns { return Filter(cs, func(c Column) bool { return c.Key }) }

// Names returns the columns' names.
func (cs Columns) Names() []string { return Map(cs, func(c Column) string { return c.Name }) }

// Pick returns the named columns, which must exist.
func (cs Columns) Pick(names []string) Columns {
	return Map(names, func(name string) Column { return *cs.Find(name) })
}

// ShortKeyCount is the number of leading keys that fit Doris's sparse index.
func (cs Columns) ShortKeyCount() int { return cs.Keys().sortablePrefix() }

func (cs Columns) sortablePrefix() int {
	const maxColumns, maxBytes = 3, 36
	size := 0
	for i, c := range cs {
		size += c.Type.Size()
		switch {
		case i == maxColumns || !c.Type.canBeKey() || size > maxBytes && !c.Type.IsText():
			return i
		case size > maxBytes || c.Type.Is(Varchar):
			return i + 1
		}
	}
	return len(cs)
}

func (cs Columns) hasReplace() bool { return slices.ContainsFunc(cs, Column.replaces) }

func (c Column) replaces() bool { return c.Agg == AggReplace || c.Agg == AggReplaceIfNotNull }

// SQL is the column as SHOW CREATE TABLE writes it. The default is not escaped.
func (c Column) SQL(keys KeysType, release Release) string {
	text := Quote(c.Name) + " " + c.Type.String()
	if c.Agg != "" && c.Agg != AggNone && keys != UniqueKeys && !c.AggImplicit {
		text += " " + c.Agg
	}
	if c.Generated != "" {
		text += " AS (" + c.Generated + ")"
	}
	text += c.nullClause()
	if c.AutoIncrement {
		text += fmt.Sprintf(" AUTO_INCREMENT(%d)", c.AutoStart)
	}
	text += c.defaultClause(func(s string) string { return s })
	if c.OnUpdate {
		text += " ON UPDATE " + *c.Default
	}
	return text + release.comment(c.Comment)
}

// clause is the column as the SQL of an ALTER TABLE record writes it, which is
// without KEY and ON UPDATE.
func (d ColumnDef) clause(release Release) string {
	text := Quote(d.Name) + " " + d.Type.Clause()
	if d.Agg != "" && d.Agg != AggNone {
		text += " " + d.Agg
	}
	if text += d.nullClause(); release != Current {
		return text + d.oldDefault(release) + ` COMMENT "` + d.Comment + `"`
	}
	text += d.defaultClause(escapeQuotes)
	if d.DefaultNull {
		text += " DEFAULT NULL"
	}
	return text + ` COMMENT "` + escapeQuotes(d.Comment) + `"`
}

// oldDefault is the default as an older release's record writes it: always quoted, and never escaped.
func (d ColumnDef) oldDefault(release Release) string {
	switch {
	case release == Release21 && d.Type.Is(Bitmap):
		return ` DEFAULT "BITMAP_EMPTY_DEFAULT_VALUE"`
	case release == Release21 && d.DefaultNull:
		return ` DEFAULT "null"`
	case d.DefaultNull:
		return " DEFAULT NULL"
	case d.Default == nil:
		return ""
	default:
		return ` DEFAULT "` + *d.Default + `"`
	}
}

func (c Column) nullClause() string {
	if c.Nullable {
		return " NULL"
	}
	return " NOT NULL"
}

func (c Column) defaultClause(escape func(string) string) string {
	switch {
	case c.Default == nil || c.Type.Is(HLL):
		return ""
	case c.Type.Is(Bitmap):
		return " DEFAULT " + c.DefaultFunc
	case c.DefaultFunc != "":
		return " DEFAULT " + *c.Default
	default:
		return ` DEFAULT "` + escape(*c.Default) + `"`
	}
}

// DefaultAt is the value that the column takes in a row written at the given time.
func (c Column) DefaultAt(now time.Time) *string {
	if c.DefaultFunc == "" || !c.Type.IsTime() {
		return c.Default
	}
	return new(FormatTime(now, c.Type))
}

func (c Column) equal(other Column) bool {
	return c.SQL(AggKeys, Current) == other.SQL(AggKeys, Current) && c.Key == other.Key && c.Agg == other.Agg
}

// resolve checks a definition and fills in what the table's key model implies.
func (d *ColumnDef) resolve(keys KeysType, mergeOnWrite bool, rules Rules) error {
	if err := checkColumnName(d.Name); err != nil && !d.Hidden {
		return err
	}
	if !d.NullGiven {
		d.Nullable = !d.Type.isSketch() && !d.Type.Is(AggState) && !d.AutoIncrement
	}
	return cmp.Or(d.Type.check(rules), d.checkKey(), d.resolveAgg(keys, mergeOnWrite, rules), d.resolveDefault())
}

func checkColumnName(name string) error {
	if strings.HasPrefix(strings.ToUpper(name), hiddenPrefix) {
		return Refuse("Incorrect column name %s, column name can't start with '%s'", name, hiddenPrefix)
	}
	return nil
}

func (d *ColumnDef) checkKey() error {
	switch {
	case d.Type.isSketch() && d.Nullable:
		return Refuse("complex type column must be not nullable, column:%s", d.Name)
	case !d.Key:
		return nil
	case d.Type.Is(Float, Double):
		return Refuse("Float or double can not used as a key, use decimal instead.")
	case d.Type.Is(String):
		return Refuse("String Type should not be used in key column[%s]", d.Name)
	case !d.Type.canBeKey():
		return Refuse("Key column can not set complex type:%s", d.Name)
	case d.Agg != "":
		return Refuse("Key column %s can not set aggregation type", d.Name)
	}
	return nil
}

func (d *ColumnDef) resolveAgg(keys KeysType, mergeOnWrite bool, rules Rules) error {
	switch {
	case d.Agg == "GENERIC" && !rules.AggState:
		return Refuse("agg state not enable, need set enable_agg_state=true")
	case d.Agg == "SUM" && !d.Type.IsNumber():
		return Refuse("Aggregate type SUM is not compatible with primitive type %s", d.Type.Clause())
	case d.Agg == AggReplaceIfNotNull:
		d.DefaultNull = d.Default == nil
	case d.Key || d.Agg != "":
	case keys == AggKeys:
		return Refuse("AGG_KEYS table should specify aggregate type for non-key column[%s]", d.Name)
	case keys == UniqueKeys && !mergeOnWrite:
		d.Agg, d.AggImplicit = AggReplace, true
	default:
		d.Agg, d.AggImplicit = AggNone, keys == DupKeys
	}
	return nil
}

func (d *ColumnDef) resolveDefault() error {
	switch {
	case d.DefaultNull && !d.Nullable:
		return Refuse("Can not set null default value to non nullable column: %s", d.Name)
	case d.OnUpdate && d.DefaultFunc != "now":
		return Refuse("You must set the default value of the column[%s] to CURRENT_TIMESTAMP "+
			"when using 'ON UPDATE CURRENT_TIMESTAMP'.", d.Name)
	case d.Type.Is(Bitmap) && d.Default != nil && d.DefaultFunc == "" && *d.Default != "\x00":
		return Refuse("Bitmap type column default value only support BITMAP_EMPTY")
	case d.Type.Is(Bitmap):
		d.Default, d.DefaultFunc = new("\x00"), "BITMAP_EMPTY"
	case d.Type.Is(HLL):
		d.Default = new("\x00")
	case d.Default == nil || d.DefaultFunc != "":
	default:
		return d.Type.checkDefault(*d.Default)
	}
	return nil
}

// hiddenColumn defines one of the columns that Doris adds by itself.
func hiddenColumn(name string, typ Type) ColumnDef {
	d := ColumnDef{Column: Column{Name: name, Type: typ, Hidden: true}, NullGiven: true}
	switch name {
	case DeleteSignColumn:
		d.Default, d.Comment = new("0"), "doris delete flag hidden column"
	case VersionColumn:
		d.Default, d.Comment = new("0"), "doris version hidden column"
	case SequenceColumn:
		d.Nullable, d.Comment = true, "sequence column hidden column"
	case RowStoreColumn:
		d.Default, d.Comment = new(""), "doris row store hidden column"
	case SkipBitmapColumn:
		d.Comment = "doris skip bitmap hidden column"
	}
	return d
}
