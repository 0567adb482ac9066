package mysql

import (
	"cmp"
	"encoding/hex"
	"fmt"
	"strings"
	"testing"
	"unicode"

	"github.com/dorisync/dorisync/internal/cdc/mysql/charset"
	"github.com/dorisync/dorisync/internal/cdc/mysql/schema"
	"github.com/dorisync/dorisync/internal/cdc/source"
	"github.com/dorisync/dorisync/internal/dbserver"
	"github.com/dorisync/dorisync/internal/job"
)

// A sample is a column, and values that are parted by semicolons. The server's own text for
// them, or for an expression of them, is what both paths have to yield.
type sample struct {
	declared, values, shown string
	only                    dbserver.Kind
}

const asBase64 = `REPLACE(TO_BASE64(%s), '\n', '')`

func labels(n int) string {
	list := make([]string, n)
	for i := range list {
		list[i] = fmt.Sprintf("'l%d'", i)
	}
	return strings.Join(list, ",")
}

var samples = []sample{
	{declared: "YEAR", values: "0; 1901; 2155", shown: "%s + 0"},
	{declared: "INT UNSIGNED", values: "4294967295; 0"}, // after a YEAR
	{declared: "INT", values: "-2147483648; 2147483647"},
	{declared: "TINYINT(1)", values: "-128; 127"},
	{declared: "TINYINT UNSIGNED", values: "255"},
	{declared: "SMALLINT", values: "-32768; 32767"},
	{declared: "SMALLINT UNSIGNED ZEROFILL", values: "65535; 7", shown: "%s + 0"},
	{declared: "MEDIUMINT", values: "-8388608; 8388607; -1"},
	{declared: "MEDIUMINT UNSIGNED", values: "16777215"},
	{declared: "BIGINT", values: "-9223372036854775808; 9223372036854775807"},
	{declared: "BIGINT UNSIGNED", values: "18446744073709551615"},
	{declared: "DECIMAL(65,30)", values: "-99999999999999999999999999999999999.999999999999999999999999999999; 0; 1e-30; 1000000000.000000001"},
	{declared: "DECIMAL(10,0)", values: "-1; 0; 9999999999"},
	{declared: "DECIMAL(5,5)", values: "-0.00001; 0.99999"},
	{declared: "DECIMAL(18,9) ZEROFILL", values: "1.5; 0; 0.25", shown: "%s + 0"},
	{declared: "BIT(1)", values: "0; 1", shown: "%s + 0"},
	{declared: "BIT(13)", values: "8191; 256", shown: "%s + 0"},
	{declared: "BIT(64)", values: "0xffffffffffffffff; 1", shown: "CAST(%s AS UNSIGNED)"},
	{declared: "DATE", values: "'0000-00-00'; '2020-00-01'; '2021-02-31'; '0001-01-01'; '9999-12-31'"},
	{declared: "DATETIME", values: "'0000-00-00'; '9999-12-31 23:59:59'; '2024-03-10 02:30:00'; '2024-01-01'"},
	{declared: "DATETIME(1)", values: "'2020-01-02 03:04:05.9'; '2020-01-00'"},
	{declared: "DATETIME(4)", values: "'2020-01-02 03:04:05.0001'"},
	{declared: "DATETIME(6)", values: "'1000-01-01 00:00:00.000001'; '9999-12-31 23:59:59.999999'"},
	{declared: "TIMESTAMP NULL", values: "'0000-00-00'; '1970-01-01 00:00:01'; '2038-01-19 03:14:07'"},
	{declared: "TIMESTAMP(3) NULL", values: "'2024-02-29 23:59:59.999'; 0"},
	{declared: "TIME", values: "'-838:59:59'; '838:59:59'; 0; '-00:00:01'; '24:00:00'"},
	{declared: "TIME(1)", values: "'-00:00:00.1'; '-01:00:01.9'; '100:00:00.5'; '-00:00:01'"},
	{declared: "TIME(4)", values: "'-00:00:00.0001'; '-838:59:58.9999'; '00:00:00.0001'"},
	{declared: "TIME(6)", values: "'-00:00:00.000001'; '-12:34:56.789012'; '838:59:58.999999'"},
	{declared: "CHAR(5)", values: "''; 'a  '; ' 😀'"},
	{declared: "CHAR(255)", values: "REPEAT('😀', 255); 'a'"},
	{declared: "CHAR(3) CHARACTER SET utf16", values: "'😀 '; '†'; ''"},
	{declared: "CHAR(3) CHARACTER SET utf32", values: "'😀 '; ''"},
	{declared: "VARCHAR(10)", values: `''; 'a  '; 'a\0\n"\\'`},
	{declared: "VARCHAR(300) CHARACTER SET latin1", values: "'€ÿ'; REPEAT('é', 300)"},
	{declared: "VARCHAR(9) CHARACTER SET gbk", values: "'中文'"},
	{declared: "VARCHAR(9) CHARACTER SET gb18030", values: "'中😀\ufffd'", only: dbserver.MySQL},
	{declared: "TINYTEXT CHARACTER SET utf16le", values: "'a😀'"},
	{declared: "TEXT CHARACTER SET ucs2", values: "'aя'"},
	{declared: "MEDIUMTEXT", values: "REPEAT('é', 200000); ''"},
	{declared: "LONGTEXT", values: "'long'"},
	{declared: "BINARY(4)", values: "''; 0x61; 0x00200020; 0x2000", shown: asBase64},
	{declared: "VARBINARY(4)", values: "''; 0xff00", shown: asBase64},
	{declared: "BLOB", values: "REPEAT(0xfe00, 999)", shown: asBase64},
	{declared: "GEOMETRY", values: "ST_GeomFromText('LINESTRING(0 0,1 1)'); ST_GeomFromText('POINT(1 2)', 4326)", shown: asBase64},
	{declared: "ENUM('a','it''s','é,') CHARACTER SET latin1", values: "'a'; 2; 3; 'wrong'"},
	{declared: "ENUM(" + labels(300) + ")", values: "1; 300"},
	{declared: "SET('x','y','é')", values: "''; 'é,x'; 7"},
	{declared: "SET(" + labels(64) + ")", values: "'l63'; 'l0,l32,l63'"},
	{declared: "JSON", values: `'null'; '{}'; '[]'; '"a"'; '{"bb": [1, -2, 70000, -70000, 5000000000, 18446744073709551615, true, false, null], "a": {"é\\n": "\\u0001\\u007f\\"\\\\/😀\\b"}}'`},
	{declared: "JSON", only: dbserver.MySQL, shown: `REPLACE(%s, '\n', '\\n')`, values: `'[0.0, -0.0, 1.0, 0.1, 1e14, 1e15, 1.5e15, 1234567890123456.5, 1e16, 1.2345678901234568e17, 1e-5, 1e-15, 1.2345678901234567e-15, 1e-16, -1.7976931348623157e308, 5e-324]';
		JSON_ARRAY(1.50, -0.001, 0.0, DATE'2020-01-02', TIME'-100:00:01.5', TIMESTAMP'2020-01-02 03:04:05.6', x'cafe', b'101', CAST(REPEAT('a', 57) AS BINARY), CAST(REPEAT('a', 200) AS BINARY), CAST(40000 AS UNSIGNED), CAST(3000000000 AS UNSIGNED));
		JSON_OBJECT('big', REPEAT('x', 70000), 'n', 70000, 'list', JSON_ARRAY(REPEAT('y', 70000), -70000, 1, NULL)); CAST(1.5 AS JSON); CAST(TRUE AS JSON)`},
	{declared: "UUID", only: dbserver.MariaDB, values: "'123e4567-e89b-12d3-a456-426614174000'; '00000000-0000-0000-0000-000000000000'; 'f47ac10b-58cc-4372-a567-0e02b2c3d420'; '018f3c2a-7b00-7abc-8def-000000000000'"},
	{declared: "INET4", only: dbserver.MariaDB, values: "'10.0.0.0'; '0.0.0.0'; '255.1.2.32'"},
	{declared: "INET6", only: dbserver.MariaDB, values: "'::'; '::1'; '1::'; '::ffff:1.2.3.4'; '::1.2.3.4'; '1:0:2:3:4:5:6:7'; '1:0:0:2:3:0:0:4'; '1:0:2:0:0:0:3:20'; '1:2:3:4:5:6:7:8'"},
	{declared: "VARCHAR(255) COMPRESSED CHARACTER SET latin1", only: dbserver.MariaDB, values: "''; 'é'; REPEAT('é', 255)"},
	{declared: "BLOB COMPRESSED", only: dbserver.MariaDB, values: "REPEAT('ab', 9999); 'a'", shown: asBase64},
	{declared: "BIGINT AS (id * 2) VIRTUAL", values: "DEFAULT"},
	{declared: "VARCHAR(9) AS (CONCAT('#', id)) STORED", values: "DEFAULT"},
	{declared: "INT /*!80023 INVISIBLE */ /*M! INVISIBLE */", values: "5"},
}

func TestEveryTypeOnBothPaths(t *testing.T) {
	on(t, func(t *testing.T, f *fixture) {
		const rows = 10 // the last has the NULLs
		declared, names, shown, tuples := []string{"id INT PRIMARY KEY"}, []string{"id"}, []string{"id"}, make([]string, rows)
		for i, s := range samples {
			if s.only != "" && s.only != f.server.Kind {
				continue
			}
			name, values := fmt.Sprint("c", i), strings.Split(s.values, ";")
			declared, names, shown = append(declared, name+" "+s.declared), append(names, name), append(shown, fmt.Sprintf(cmp.Or(s.shown, "%s"), name))
			for row := range rows - 1 {
				tuples[row] += ", " + values[row%len(values)]
			}
			tuples[rows-1] += ", DEFAULT"
		}
		f.start("SET sql_mode = 'ALLOW_INVALID_DATES'", "CREATE TABLE t ("+strings.Join(declared, ", ")+")")
		for row, tuple := range tuples {
			f.exec(fmt.Sprintf("INSERT INTO t (%s) VALUES (%d%s)", strings.Join(names, ", "), row, tuple))
		}
		want := f.query("SELECT " + strings.Join(shown, ", ") + " FROM t ORDER BY id")
		sameCells(t, "copy", declared, want, f.copy("t", source.Chunk{}))
		sameCells(t, "insert", declared, want, f.written())

		f.exec("UPDATE t SET id = id - 100 ORDER BY id")
		sameCells(t, "update", declared, f.query("SELECT "+strings.Join(shown, ", ")+" FROM t ORDER BY id"), f.written())
	}, both...)
}

func sameCells(t *testing.T, path string, columns, want, got []string) {
	t.Helper()
	equal(t, len(want), len(got))
	for row := range min(len(want), len(got)) {
		cells := strings.Split(got[row], "|")
		for i, cell := range strings.Split(want[row], "|") {
			if cell != cells[i] {
				t.Errorf("%s, row %d, %.40s:\nwant %.500q\n got %.500q", path, row, columns[i], cell, cells[i])
			}
		}
	}
}

func (f *fixture) bothPaths(table string, want ...string) {
	f.t.Helper()
	equal(f.t, want, f.copy(table, source.Chunk{}))
	equal(f.t, want, f.written())
}

func TestLabelsThatADefinitionMasks(t *testing.T) {
	on(t, func(t *testing.T, f *fixture) {
		f.start("CREATE TABLE t (id INT PRIMARY KEY, e ENUM('😀', 'why?', '😢', '1', " + labels(300) + ", 'z😀') COLLATE utf8mb4_bin NOT NULL, s SET(" + labels(63) + ", 'a😀'))")
		f.exec("INSERT INTO t VALUES (1, 1, 'l0,a😀'), (2, 2, ''), (3, 305, NULL)")
		want := []string{"1|😀|l0,a😀", "2|why?|", "3|z😀|NULL"}
		f.bothPaths("t", want...)
		known := f.tables
		f.survey()
		equal(t, nil, f.Relate(known, f.tables))

		f.exec("CREATE TABLE u (PRIMARY KEY (id)) SELECT * FROM t") // which is logged with question marks
		mentions(t, f.log(), "unknown")

		// So a table is known to a server that does not tell its labels.
		scope := schema.Scope{Spec: f.config.Spec}
		f.tables = []*source.Table{scope.Describe("t", strings.TrimPrefix(f.query("SHOW CREATE TABLE t")[0], "t|"), "")}
		f.resume()
		f.exec("INSERT INTO t VALUES (4, 4, 'l1'), (5, 1, '')")
		f.expect("begin", "t >4|1|l1", "halt t: column e: its label shows a question mark", "commit")
	}, both...)
}

func TestFloatsKeepEachBit(t *testing.T) {
	on(t, func(_ *testing.T, f *fixture) {
		f.start("CREATE TABLE t (id INT PRIMARY KEY, f FLOAT, d DOUBLE, s FLOAT(7,2))")
		f.exec("INSERT INTO t VALUES (1, 1.2345678, 0.1e0 + 0.2e0, 12345.67), (2, -3.4028234e38, 5e-324, 0)")
		f.bothPaths("t", "1|1.2345678|0.30000000000000004|12345.67", "2|-3.4028235e+38|5e-324|0")
	}, both...)
}

func TestVector(t *testing.T) {
	on(t, func(_ *testing.T, f *fixture) {
		f.needs(90000)
		f.start("CREATE TABLE t (id INT PRIMARY KEY, v VECTOR(3))")
		f.exec("INSERT INTO t VALUES (1, STRING_TO_VECTOR('[1, 2.5, -0.1]')), (2, STRING_TO_VECTOR('[7]'))")
		f.bothPaths("t", "1|[1,2.5,-0.1]", "2|[7]")
	}, dbserver.MySQL)
}

func TestHiddenAndExcludedColumns(t *testing.T) {
	on(t, func(_ *testing.T, f *fixture) {
		f.config.Spec.CDC.Tables = map[string]job.TableOptions{"t": {ExcludeColumns: []string{"secret"}}}
		f.open()
		index := map[bool]string{false: "INDEX ((id + 1))", true: "UNIQUE (note)"}[f.maria]
		f.start("CREATE TABLE t (id INT PRIMARY KEY, secret TEXT CHARACTER SET swe7, note TEXT, "+index+")", "ALTER TABLE t ADD last INT")
		f.exec("INSERT INTO t VALUES (1, 'x', 'y', 2)")
		f.bothPaths("t", "1|NULL|y|2")
	}, both...)
}

func TestBytesThatAreNoText(t *testing.T) {
	on(t, func(_ *testing.T, f *fixture) {
		f.start("CREATE TABLE t (id INT PRIMARY KEY, u VARCHAR(9) CHARACTER SET ucs2, g VARCHAR(9) CHARACTER SET gbk)")
		f.exec("INSERT INTO t VALUES (1, _ucs2 x'd800', _gbk x'41aaa1')")
		f.bothPaths("t", "1|invalid d800|invalid 41aaa1")
	}, both...)
}

func TestOutsizeRow(t *testing.T) {
	alone(t, func(t *testing.T, f *fixture) {
		f.global("max_allowed_packet", "64 << 20")
		f.start("CREATE TABLE t (id INT PRIMARY KEY, a LONGTEXT)")
		f.execOn(f.connect(f.name), "INSERT INTO t VALUES (1, REPEAT('abcdefg', 2500000)), (2, 'small')")
		want := "1|" + strings.Repeat("abcdefg", 2500000) + "2|small"
		equal(t, true, want == strings.Join(f.copy("t", source.Chunk{}), ""))
		equal(t, true, want == strings.Join(f.written(), ""))
	}, dbserver.MariaDB)
}

// A server's other defaults must not show either.
func TestServerSettingsChangeNoValue(t *testing.T) {
	alone(t, func(_ *testing.T, f *fixture) {
		f.global("time_zone", "'-07:00'")
		f.global("sql_mode", "'ANSI_QUOTES,PAD_CHAR_TO_FULL_LENGTH,NO_BACKSLASH_ESCAPES'")
		f.global("sql_select_limit", "1")
		f.global("autocommit", "0")
		f.global("binlog_checksum", "'NONE'")
		f.start("CREATE TABLE t (id INT PRIMARY KEY, at TIMESTAMP NULL, wall DATETIME, c CHAR(3))")
		f.exec("SET time_zone = '+02:00'", "INSERT INTO t VALUES (1, '2024-01-01 12:00', '2024-01-01 12:00', 'a'), (2, NULL, NULL, '')")
		f.bothPaths("t", "1|2024-01-01 10:00:00|2024-01-01 12:00:00|a", "2|NULL|NULL|")
	}, both...)
}

func TestOldTemporalFormats(t *testing.T) {
	alone(t, func(_ *testing.T, f *fixture) {
		f.global("mysql56_temporal_format", "OFF")
		f.start("CREATE TABLE t (id INT PRIMARY KEY, a TIME, b DATETIME, c TIMESTAMP NULL)", "CREATE TABLE fine (id INT PRIMARY KEY, a DATETIME(3))")
		f.exec("INSERT INTO t VALUES (1, '-838:59:58', '2024-02-29 01:02:03', '2024-02-29 01:02:03')")
		f.bothPaths("t", "1|-838:59:58|2024-02-29 01:02:03|2024-02-29 01:02:03")
		f.exec("INSERT INTO fine VALUES (1, NOW())")
		f.expect("begin", "halt fine: mysql56_temporal_format=ON", "commit")
	}, dbserver.MariaDB)
}

// Each character of up to three bytes that the server can convert is converted in the same
// way. Only some for private use, and eucjpms's IBM extensions, may be refused.
func TestCharsetsAgreeWithTheServer(t *testing.T) {
	on(t, func(t *testing.T, f *fixture) {
		f.exec("CREATE TEMPORARY TABLE codes (n INT PRIMARY KEY, b VARBINARY(3)) SELECT n, UNHEX(HEX(n)) b FROM (SELECT IF(n > 0xffff, n - 0x10000 + 0x8fa1a1, n) n FROM " +
			numbers(5) + " WHERE n BETWEEN 0x20 AND 0xff OR n > 0x8100) every WHERE n <= 0x8ffefe AND (n <= 0xff OR n % 256 >= 0x40)")
		for _, line := range f.query("SELECT character_set_name, IF(maxlen = 4, 2, maxlen) FROM information_schema.character_sets WHERE character_set_name NOT RLIKE '^(utf|ucs|binary)'") {
			name, width, _ := strings.Cut(line, "|")
			decoder, ok := charset.Lookup(name)
			if !ok {
				continue
			}
			var wrong []string
			pairs := f.query("SELECT HEX(b), CONVERT(CONVERT(b USING " + name + ") USING utf8mb4) c FROM codes WHERE n < 1 << 8 * " + width +
				" HAVING CHAR_LENGTH(c) = 1 AND HEX(c) NOT IN ('3F', 'EFBFBD')")
			for _, pair := range pairs {
				code, want, _ := strings.Cut(pair, "|")
				raw, _ := hex.DecodeString(code)
				excused := unicode.Is(unicode.Co, []rune(want)[0]) || name == "eucjpms" && len(raw) == 3 && raw[1] >= 0xf3
				if got, ok := decoder.Append(nil, raw); string(got) != want && (ok || !excused) {
					wrong = append(wrong, fmt.Sprintf("%s is %+q, not %+q", code, want, got))
				}
			}
			if len(wrong) > 0 || len(pairs) < 90 {
				t.Errorf("%s: %d of %d are wrong: %.900s", name, len(wrong), len(pairs), strings.Join(wrong, "; "))
			}
		}
	}, dbserver.MySQL)
}
