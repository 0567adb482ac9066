package schema

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/dorisync/dorisync/internal/dbserver"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the first seed of TestRandomStatementsOnServers")
	seeds     = flag.Uint64("seeds", 40, "how many it tries")
)

// families hold types between which a change may keep the values, and defaults for them.
var families = []struct{ types, defaults string }{
	{"tinyint|bool|tinyint unsigned|smallint|int2 unsigned|mediumint|int(5) zerofill|integer|bigint|bigint unsigned", "0|7|'12'|-3|+4|true|1.5|007|0x10|1e1"},
	{"decimal|dec(5)|numeric(8,2)|decimal(12,4)|decimal(12,2) unsigned|decimal(40,2)|fixed(50,10)|decimal(9,2) zerofill", "0|1.5|'2.25'|-.5|1.23456|-0.0|3."},
	{"float|float(30)|float(7,2)|float(9,3)|double|real|double precision(10,3)|float unsigned", "0|0.1|'2.5'|-3|16777217|1e3|1.23456789"},
	{"bit|bit(3)|bit(12)|bit(64)", "0|1|b'1'|0b101|x'01'|'1'"},
	{"char|char(4)|char(9)|varchar(3)|varchar(9)|varchar(300)|nchar(5)|national varchar(9)|tinytext|text|text(70)|mediumtext|long", `''|'a'|'b '|'é'|'中'|'😀'|'a''b'|'\\n'|12|1.50|_utf8mb4'x'|'a' 'b'|x'41'|('c')`},
	{"binary|binary(4)|binary(6)|varbinary(4)|varbinary(300)|tinyblob|blob|blob(70000)|char(4) byte", "''|'a'|0x00ff|x'41'|b'1000001'|'é'|5"},
	{"enum('a','b')|enum('a','b','c ')|enum('c','b','a')|enum('A','b')|enum('b','')|enum('a','b','é','it''s')|enum('2','1')|enum('1','2')", "'a'|'b'|'B'|'1'|'é'"},
	{"set('a','b')|set('a','b','c')|set('b','a')|set('a')", "''|'a'|'b,a'|'a,a'|'A'"},
	{"date|datetime|datetime(3)|datetime(6)|timestamp|timestamp(3)", "'2020-02-03'|'2020-02-03 04:05:06'|'2020-02-03 04:05:06.5'|'2020-2-3'|0|current_timestamp|'0000-00-00'|20200203"},
	{"time|time(2)|year", "'01:02:03'|'100:00:00.5'|'-01:00:00'|2020|'1999'|0|'0'|70"},
	{"json|point|geometry|uuid|inet6|vector(2)", "null|('[]')|'::1'"},
}

// values are cut and clamped by each column, and so reach its limits.
var values = strings.Split("null|-1e30|1e30|0|1|2|3|1.23456789|'a  '|'é中😀'|repeat('é',300)|'2021-03-04 05:06:07.891234'|'a,b'", "|")

type generator struct {
	*rand.Rand
	columns []Column
	indexes []Index
	family  map[string]int
}

func (g *generator) pick(choices string) string {
	all := strings.Split(choices, "|")
	return all[g.IntN(len(all))]
}

func (g *generator) sometimes(choices string) string {
	if g.IntN(4) > 0 {
		return ""
	}
	return " " + g.pick(choices)
}

func (g *generator) anyName() string { return g.pick("a|b|c|d|e|f|g|h|A|`k l`|1m") }

func (g *generator) oldName() string {
	if len(g.columns) == 0 {
		return "a"
	}
	return quote(g.columns[g.IntN(len(g.columns))].Name)
}

func (g *generator) indexName() string {
	if len(g.indexes) == 0 {
		return "i"
	}
	return quote(g.indexes[g.IntN(len(g.indexes))].Name)
}

// definition mostly keeps to the family that a name has had.
func (g *generator) definition(name string) string {
	name = strings.Trim(name, "`")
	if _, ok := g.family[name]; !ok || g.IntN(8) == 0 {
		g.family[name] = g.IntN(len(families))
	}
	f := families[g.family[name]]
	text := " " + g.pick(f.types)
	if strings.Contains(f.types, "char(9)") {
		text += g.sometimes("charset latin1|character set utf8|collate utf8mb4_bin|charset utf16|binary|ascii|charset binary|charset gbk")
	} else if strings.Contains(f.types, "('a'") { // in utf16, CONVERT TO garbles the labels
		text += g.sometimes("charset latin1|character set utf8|collate utf8mb4_bin|ascii")
	}
	text += g.pick("||| null| not null")
	if g.IntN(2) == 0 {
		text += " default " + g.pick(f.defaults)
	}
	return text + g.sometimes("comment 'x'|invisible|unique|comment ''|/*M!100301 compressed*/")
}

func (g *generator) clause() string {
	old, name := g.oldName(), g.anyName()
	position := g.sometimes("first|after " + g.oldName() + "|after " + g.anyName())
	switch n := g.IntN(24); {
	case n < 6:
		return "add " + g.pick("|column |column |if not exists ") + name + g.definition(name) + position
	case n < 13:
		return "modify " + old + g.definition(old) + position
	case n < 15:
		return "change " + old + " " + name + g.definition(old) + position
	case n < 17:
		return g.pick("drop " + old + "|drop if exists " + name + "|rename column " + old + " to " + name + "|alter " + old + " drop default")
	case n < 20:
		return "add " + g.pick("unique|unique|unique key u|constraint v unique|index|key i|primary key") + " (" + old + g.sometimes("(2)|desc|, "+g.oldName()) + ")"
	case n < 22:
		return g.pick("drop primary key|drop index " + g.indexName() + "|drop constraint " + g.indexName() + "|rename index " + g.indexName() + " to r")
	}
	return g.pick("convert to character set |default charset = ") + g.pick("latin1|utf8|utf8mb4|utf8mb4 collate utf8mb4_bin|default")
}

func (w *twin) fill(g *generator) {
	t := nativeOf(w.table("t"))
	g.columns, g.indexes = t.Columns, t.Indexes
	var names, rows []string
	for _, c := range t.Columns {
		names = append(names, quote(c.Name))
	}
	for i := range values {
		row := []string{}
		for n, c := range t.Columns {
			switch {
			case c.Name == "id":
				row = append(row, fmt.Sprint(i))
			case c.Type == JSON || c.Type == Geometry || c.Type == Vector:
				row = append(row, "null")
			default:
				row = append(row, values[(i+n)%len(values)])
			}
		}
		rows = append(rows, "("+strings.Join(row, ",")+")")
	}
	// If the server refuses, the table keeps the rows that it has.
	_, _ = w.conn.ExecContext(w.t.Context(), "REPLACE INTO t ("+strings.Join(names, ",")+") VALUES "+strings.Join(rows, ","))
}

func (w *twin) createAny(g *generator) {
	var err error
	for range 200 {
		_, err = w.run(fmt.Sprintf("create table t (id int %s, a%s, b%s, c%s)%s", g.pick("primary key|primary key|not null unique"),
			g.definition("a"), g.definition("b"), g.definition("c"), g.sometimes("charset latin1|collate utf8_bin")))
		if err == nil {
			return
		}
	}
	w.t.Fatal(err)
}

func TestRandomStatementsOnServers(t *testing.T) {
	onServers(t, func(t *testing.T, server *dbserver.Server) {
		w, outcomes := newTwin(t, server), map[string]int{}
		for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
			g := &generator{Rand: rand.New(rand.NewPCG(seed, 0)), family: map[string]int{}}
			w.history = []string{fmt.Sprint("-- seed ", seed)}
			w.createAny(g)
			for range 20 {
				w.fill(g)
				clauses := []string{g.clause()}
				for g.IntN(3) == 0 {
					clauses = append(clauses, g.clause())
				}
				// MySQL 9.6 dies when it builds a unique index in place on TIME values that repeat.
				if slices.ContainsFunc(g.columns, func(c Column) bool { return c.Type == Time }) {
					clauses = append(clauses, "algorithm = copy")
				}
				if out, err := w.run("alter table t " + strings.Join(clauses, ", ")); err == nil {
					outcomes[summary(out)]++
				}
			}
			_, err := w.run("drop table t")
			must(t, err)
		}
		t.Log(outcomes)
		if followed := outcomes["alter t"]; followed < int(*seeds) || outcomes["lose t"] > followed/4 {
			t.Errorf("too few statements were followed with no recopy: %v", outcomes)
		}
	})
}
