package syntax

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/dorisync/dorisync/internal/doris/sqllex"
	"github.com/dorisync/dorisync/internal/sandbox/fe/catalog"
)

var plainTypes = map[string]catalog.Kind{
	"BOOLEAN": catalog.Boolean, "TINYINT": catalog.TinyInt, "SMALLINT": catalog.SmallInt, "INT": catalog.Int,
	"INTEGER": catalog.Int, "BIGINT": catalog.BigInt, "SIGNED": catalog.BigInt, "LARGEINT": catalog.LargeInt,
	"UNSIGNED": catalog.LargeInt, "FLOAT": catalog.Float, "DOUBLE": catalog.Double, "DATE": catalog.Date,
	"DATEV2": catalog.Date, "JSON": catalog.JSON, "JSONB": catalog.JSON, "VARIANT": catalog.Variant, "IPV4": catalog.IPv4,
	"IPV6": catalog.IPv6, "BITMAP": catalog.Bitmap, "HLL": catalog.HLL, "QUANTILE_STATE": catalog.QuantileState,
}

func (p *parser) dataType() catalog.Type {
	word := strings.ToUpper(p.take(sqllex.Word).Text)
	if p.sees("<") && word != "VARIANT" {
		return p.nestedType(catalog.Kind(word))
	}
	var args []int
	if !p.accept("( * )") && p.sees("(") {
		args = parenthesized(p, p.integer)
	}
	or := func(defaults ...int) []int { return append(args, defaults[min(len(args), len(defaults)):]...) }
	switch word {
	case "STRING", "TEXT":
		return catalog.Type{Kind: catalog.String, Len: catalog.MaxString}
	case "CHAR":
		return catalog.Type{Kind: catalog.Char, Len: or(1)[0]}
	case "VARCHAR":
		return catalog.Type{Kind: catalog.Varchar, Len: or(catalog.MaxVarchar)[0]}
	case "DATETIME", "DATETIMEV2":
		return catalog.Type{Kind: catalog.DateTime, Scale: or(0)[0]}
	case "DECIMAL", "DECIMALV3":
		if len(args) == 0 {
			return catalog.Decimal(38, 9)
		}
		return catalog.Decimal(args[0], or(0, 0)[1])
	}
	if plainTypes[word] == "" {
		p.at--
		p.fail()
	}
	return catalog.Type{Kind: plainTypes[word]}
}

func (p *parser) nestedType(kind catalog.Kind) catalog.Type {
	defer p.nest()()
	t := catalog.Type{Kind: kind}
	p.expect("<")
	switch kind {
	case catalog.Array:
		t.Elems = []catalog.Type{p.dataType()}
	case catalog.MapKind:
		key := p.dataType()
		p.expect(",")
		t.Elems = []catalog.Type{key, p.dataType()}
	case catalog.Struct:
		t.Elems = list(p, func() catalog.Type {
			t.Fields = append(t.Fields, strings.ToLower(p.name()))
			p.expect(":")
			return p.dataType()
		})
	case catalog.AggState:
		t.Func = strings.ToLower(p.take(sqllex.Word).Text)
		t.Elems = parenthesized(p, func() catalog.Type {
			arg := p.dataType()
			arg.NotNull = p.choose("NOT NULL", "NULL") == "NOT NULL"
			return arg
		})
	default:
		p.fail()
	}
	p.expect(">")
	return t
}

func (p *parser) sequenceType(props catalog.Props) *catalog.Type {
	text, ok := props[catalog.PropSequenceType]
	if !ok {
		return nil
	}
	t, err := run(text, (*parser).dataType)
	if err != nil {
		p.refuse("sequence type only support integer types and date types")
	}
	return &t
}

func (p *parser) column() (d catalog.ColumnDef) {
	d.Name, d.Type, d.Key = p.name(), p.dataType(), p.accept("KEY")
	d.Agg = p.choose("SUM", "MIN", "MAX", "REPLACE", "REPLACE_IF_NOT_NULL", "HLL_UNION", "BITMAP_UNION", "QUANTILE_UNION", "GENERIC")
	if p.choose("GENERATED ALWAYS AS (", "AS (") != "" {
		e := p.expr()
		d.Generated, d.Uses = render(p.text, e), e.Columns()
		p.expect(")")
	}
	null := p.choose("NOT NULL", "NULL")
	d.NullGiven, d.Nullable = null != "", null == "NULL"
	if d.AutoIncrement = p.accept("AUTO_INCREMENT"); d.AutoIncrement {
		if d.AutoStart = 1; p.sees("(") {
			d.AutoStart = int64(parenthesized(p, p.integer)[0])
		}
	}
	if p.accept("DEFAULT") {
		p.defaultValue(&d)
	}
	if d.OnUpdate = p.accept("ON UPDATE CURRENT_TIMESTAMP"); d.OnUpdate && p.sees("(") {
		parenthesized(p, p.integer)
	}
	if p.accept("COMMENT") {
		d.Comment = p.stripped()
	}
	return d
}

// Render writes one of the query's expressions as Doris keeps that of a computed column.
func (q *Query) Render(e *Expr) string { return render(q.Text, e) }

func render(text string, e *Expr) string {
	switch args := catalog.Map(e.Args, func(arg *Expr) string { return render(text, arg) }); {
	case e.Kind == Column:
		return catalog.Quote(e.Columns()[0])
	case e.Kind == String:
		return "'" + strings.ReplaceAll(e.Text, "'", "''") + "'"
	case e.Kind == Operator && e.Text == "(":
		return args[0]
	case e.Kind == Operator && len(args) == 2 && e.Text != "IN":
		return "(" + args[0] + " " + e.Text + " " + args[1] + ")"
	case e.Kind == Call:
		return e.Text + "(" + strings.Join(args, ", ") + ")"
	default:
		return text[e.Span.Pos:e.Span.End]
	}
}

func (p *parser) defaultValue(d *catalog.ColumnDef) {
	switch word := p.choose("NULL", "CURRENT_TIMESTAMP", "CURRENT_DATE", "PI", "E", "BITMAP_EMPTY"); word {
	case "NULL":
		d.DefaultNull = true
	case "CURRENT_TIMESTAMP":
		if p.sees("(") {
			word += fmt.Sprintf("(%d)", parenthesized(p, p.integer)[0])
		}
		d.Default, d.DefaultFunc = &word, "now"
	case "PI":
		d.Default, d.DefaultFunc = new("3.141592653589793"), word
	case "E":
		d.Default, d.DefaultFunc = new("2.718281828459045"), word
	case "":
		d.Default = new(p.constant())
	default:
		d.Default, d.DefaultFunc = &word, word
	}
}

func (p *parser) constant() string {
	if p.peek().Kind == sqllex.String {
		return p.raw()
	}
	return p.choose("-") + p.take(sqllex.Number).Text
}

// indexRest reads what follows a secondary index's name.
func (p *parser) indexRest(name string) catalog.SecondaryIndex {
	ix := catalog.SecondaryIndex{Name: name, Columns: p.names(), Type: catalog.Inverted}
	if p.accept("USING") && p.expect("INVERTED", "BITMAP", "NGRAM_BF") == "NGRAM_BF" {
		ix.Type = catalog.NgramBloom
	}
	if ix.Props = p.properties(); p.accept("COMMENT") {
		ix.Comment = p.unescaped()
	}
	return ix
}

func (p *parser) createTable(s *Statement, temporary bool) {
	s.Verb, s.IfExists, s.Name = "CREATE TABLE", p.accept("IF NOT EXISTS"), p.tableName()
	def := &catalog.TableDef{Name: s.Name.Table, Temporary: temporary}
	s.Table = def
	if p.accept("LIKE") {
		s.Like, s.WithRollup = new(p.tableName()), p.accept("WITH ROLLUP")
		return
	}
	if p.accept("(") {
		list(p, func() bool {
			switch {
			case p.accept("INDEX"):
				p.accept("IF NOT EXISTS")
				def.Secondary = append(def.Secondary, p.indexRest(p.name()))
			case !p.sees(")") || def.Columns == nil:
				def.Columns = append(def.Columns, p.column())
			}
			return true
		})
		p.expect(")")
	}
	p.tableOptions(def)
	if def.Columns == nil {
		p.accept("AS")
		s.Query = p.query()
	}
}

func (p *parser) tableOptions(def *catalog.TableDef) {
	if p.accept("ENGINE =") {
		p.expect("OLAP")
	}
	models := map[string]catalog.KeysType{"DUPLICATE KEY": catalog.DupKeys, "UNIQUE KEY": catalog.UniqueKeys, "AGGREGATE KEY": catalog.AggKeys}
	if def.Keys = models[p.choose("DUPLICATE KEY", "UNIQUE KEY", "AGGREGATE KEY")]; def.Keys != "" {
		if def.KeyNames = p.names(); p.accept("CLUSTER BY") {
			def.ClusterKeys = p.names()
		}
	}
	if p.accept("COMMENT") {
		def.Comment = p.unescaped()
	}
	if by := p.choose("AUTO PARTITION BY", "PARTITION BY"); by != "" {
		def.Partitioning = p.partitioning(by != "PARTITION BY")
		def.Partitions = p.partitionList()
	}
	if def.Distribution = p.distribution(); p.accept("ROLLUP") {
		def.Rollups = parenthesized(p, p.rollup)
	}
	def.Props = p.properties()
	def.SequenceType = p.sequenceType(def.Props)
}

func (p *parser) partitioning(auto bool) catalog.Partitioning {
	by := catalog.Partitioning{Auto: auto, Kind: p.expect(catalog.Range, catalog.List)}
	if !p.accept("( date_trunc (") {
		by.Columns = p.names()
		return by
	}
	by.Auto, by.Columns = true, []string{p.name()}
	p.expect(",")
	by.Unit = p.raw()
	p.expect(") )")
	return by
}

func (p *parser) partitionList() (defs []catalog.PartitionDef) {
	if p.accept("( )") {
		return nil
	}
	parenthesized(p, func() bool {
		if p.sees("FROM") {
			defs = append(defs, p.partitionSeries()...)
		} else {
			p.expect("PARTITION")
			defs = append(defs, p.partition())
		}
		return true
	})
	return defs
}

func (p *parser) partition() catalog.PartitionDef {
	def := catalog.PartitionDef{IfNotExists: p.accept("IF NOT EXISTS"), Name: p.name()}
	switch p.choose("VALUES LESS THAN MAXVALUE", "VALUES LESS THAN", "VALUES [", "VALUES IN") {
	case "VALUES LESS THAN MAXVALUE":
		def.Upper = catalog.Key{{Max: true}}
	case "VALUES LESS THAN":
		def.Upper = p.key()
	case "VALUES [":
		def.Lower = p.key()
		p.expect(",")
		def.Upper = p.key()
		p.expect(")")
	case "VALUES IN":
		def.In = parenthesized(p, func() catalog.Key {
			if p.sees("(") {
				return p.key()
			}
			return catalog.Key{p.keyValue()}
		})
	}
	if p.sees("(") {
		def.Props = p.pairs()
	}
	return def
}

func (p *parser) key() catalog.Key { return parenthesized(p, p.keyValue) }

func (p *parser) keyValue() catalog.Value {
	if word := p.choose("MAXVALUE", "NULL"); word != "" {
		return catalog.Value{Max: word == "MAXVALUE", Null: word == "NULL"}
	}
	return catalog.Value{Text: p.constant()}
}

// partitionSeries reads FROM (a) TO (b) INTERVAL n [unit].
func (p *parser) partitionSeries() (defs []catalog.PartitionDef) {
	const most = 4096
	p.expect("FROM")
	from := p.key()[0].Text
	p.expect("TO")
	to := p.key()[0].Text
	p.expect("INTERVAL")
	step, unit := p.integer(), p.choose("YEAR", "MONTH", "WEEK", "DAY", "HOUR")
	add := func(name, lower, upper string) {
		if len(defs) == most {
			p.refuse("The number of Multi partitions too much, should not exceed:%d", most)
		}
		defs = append(defs, catalog.PartitionDef{Name: "p_" + name, Bounds: catalog.Bounds{Lower: catalog.Key{{Text: lower}}, Upper: catalog.Key{{Text: upper}}}})
	}
	low, _ := strconv.Atoi(from)
	high, _ := strconv.Atoi(to)
	for ; unit == "" && low < high; low += step {
		lower, upper := strconv.Itoa(low), strconv.Itoa(min(low+step, high))
		add(lower+"_"+upper, lower, upper)
	}
	at, _ := catalog.ParseTime(from)
	end, _ := catalog.ParseTime(to)
	layout := cmp.Or(map[string]string{"YEAR": "2006", "MONTH": "200601", "HOUR": "2006010215"}[unit], "20060102")
	for unit != "" && at.Before(end) {
		next := catalog.Advance(at, step, unit)
		add(at.Format(layout), at.Format(time.DateTime), min(next.Format(time.DateTime), end.Format(time.DateTime)))
		at = next
	}
	return defs
}

func (p *parser) distribution() *catalog.Distribution {
	if !p.accept("DISTRIBUTED BY") {
		return nil
	}
	d := &catalog.Distribution{Buckets: catalog.DefaultBuckets}
	if p.expect("HASH", "RANDOM") == "HASH" {
		d.Columns = p.names()
	}
	if d.Auto = p.accept("BUCKETS AUTO"); !d.Auto && p.accept("BUCKETS") {
		d.Buckets = p.integer()
	}
	return d
}

func (p *parser) rollup() catalog.RollupDef {
	def := catalog.RollupDef{Name: p.name(), Columns: p.names()}
	if p.accept("DUPLICATE KEY") {
		def.KeyNames = p.names()
	}
	if p.accept("FROM") {
		p.name()
	}
	p.properties()
	return def
}
