package postgres

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"strings"
	"testing"

	"github.com/dorisync/dorisync/internal/cdc/source"
)

var typeCases = []struct {
	sql, literal, doris, text string
	since                     int
}{
	{sql: "bool", literal: "t", doris: "BOOLEAN 0 0", text: "1"},
	{sql: "bool", literal: "f", doris: "BOOLEAN 0 0", text: "0"},
	{sql: "bit(1)", literal: "1", doris: "BOOLEAN 0 0"},
	{sql: "bit(5)", literal: "01011", doris: "STRING 0 0"},
	{sql: "varbit", literal: "001", doris: "STRING 0 0"},
	{sql: "int2", literal: "-32768", doris: "SMALLINT 0 0"},
	{sql: "int4", literal: "2147483647", doris: "INT 0 0"},
	{sql: "int8", literal: "-9223372036854775808", doris: "BIGINT 0 0"},
	{sql: "oid", literal: "4294967295", doris: "BIGINT 0 0"},
	{sql: "float4", literal: "1.2345678", doris: "FLOAT 0 0"},
	{sql: "float4", literal: "NaN", doris: "FLOAT 0 0"},
	{sql: "float8", literal: "0.30000000000000004", doris: "DOUBLE 0 0"},
	{sql: "float8", literal: "-Infinity", doris: "DOUBLE 0 0"},
	{sql: "numeric(38,10)", literal: "1234567890123456789012345678.0123456789", doris: "DECIMAL 38 10"},
	{sql: "numeric(5,2)", literal: "NaN", doris: "DECIMAL 5 2"},
	{sql: "numeric(39,0)", literal: "1", doris: "STRING 0 0"},
	{sql: "numeric", literal: "1e30", doris: "STRING 0 0", text: "1000000000000000000000000000000"},
	{sql: "numeric", literal: "Infinity", doris: "STRING 0 0", since: 14},
	{sql: "numeric(2,-3)", literal: "99000", doris: "DECIMAL 5 0", since: 15},
	{sql: "numeric(30,-9)", literal: "0", doris: "STRING 0 0", since: 15},
	{sql: "numeric(3,5)", literal: "0.00999", doris: "DECIMAL 5 5", since: 15},
	{sql: "char(3)", literal: "😀", doris: "VARCHAR 12 0", text: "😀  "},
	{sql: "varchar(16383)", literal: "", doris: "VARCHAR 65532 0"},
	{sql: "varchar(16384)", literal: "é", doris: "STRING 0 0"},
	{sql: "varchar", literal: `\N`, doris: "STRING 0 0"},
	{sql: "text", literal: "a\t\"b\",\n{c}", doris: "STRING 0 0"},
	{sql: "date", literal: "2024-02-29", doris: "DATE 0 0"},
	{sql: "date", literal: "0044-03-15 BC", doris: "DATE 0 0"},
	{sql: "date", literal: "10000-01-01", doris: "DATE 0 0"},
	{sql: "date", literal: "-infinity", doris: "DATE 0 0"},
	{sql: "timestamp", literal: "2024-03-10 02:30:00.000001", doris: "DATETIME 0 6"},
	{sql: "timestamp(0)", literal: "infinity", doris: "DATETIME 0 0"},
	{sql: "timestamptz(3)", literal: "2024-01-01 00:00:00.5+05:30", doris: "DATETIME 0 3", text: "2023-12-31 18:30:00.5"},
	{sql: "timestamptz", literal: "0044-03-15 00:00:00+00 BC", doris: "DATETIME 0 6"},
	{sql: "time", literal: "24:00:00", doris: "STRING 0 0"},
	{sql: "timetz", literal: "01:02:03+04", doris: "STRING 0 0"},
	{sql: "interval", literal: "1 year 2 days 03:00:00", doris: "STRING 0 0"},
	{sql: "uuid", literal: "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11", doris: "VARCHAR 36 0"},
	{sql: "bytea", literal: `\x00ff5c27`, doris: "STRING 0 0", text: "AP9cJw=="},
	{sql: "json", literal: `{"b": 1,  "a": null}`, doris: "STRING 0 0"},
	{sql: "jsonb", literal: "null", doris: "STRING 0 0"},
	{sql: "inet", literal: "::1", doris: "STRING 0 0"},
	{sql: "cidr", literal: "10.0.0.0/8", doris: "STRING 0 0"},
	{sql: "macaddr", literal: "08:00:2b:01:02:03", doris: "STRING 0 0"},
	{sql: "point", literal: "(1.5,2)", doris: "STRING 0 0"},
	{sql: "xml", literal: "<a>b</a>", doris: "STRING 0 0"},
	{sql: "int[]", literal: "[0:1][1:2]={{1,2},{3,NULL}}", doris: "STRING 0 0"},
	{sql: "timestamptz[]", literal: `{"2024-01-01 00:00:00+00"}`, doris: "STRING 0 0"},
	{sql: "int4range", literal: "[1,5)", doris: "STRING 0 0"},
	{sql: "money", literal: "1234.5", doris: "STRING 0 0", text: "$1,234.50"},
	{sql: "tsvector", literal: "a", doris: "STRING 0 0", text: "'a'"},
	{sql: "hstore", literal: `"a"=>NULL`, doris: "STRING 0 0"},
	{sql: "mood", literal: "sad", doris: "STRING 0 0"},
	{sql: "pair", literal: "(1,ok)", doris: "STRING 0 0"},
	{sql: "price", literal: "1.5", doris: "DECIMAL 6 2", text: "1.50"},
	{sql: "flag", literal: "yes", doris: "BOOLEAN 0 0", text: "1"},
}

func TestEachTypeHasOneTextInCopyStreamAndBackfill(t *testing.T) {
	t.Parallel()
	r := newRig(t, "CREATE TABLE t (id int PRIMARY KEY)", "INSERT INTO t VALUES (1)", `
		DROP EXTENSION IF EXISTS hstore CASCADE; CREATE EXTENSION hstore;
		CREATE TYPE mood AS ENUM ('sad', 'ok'); CREATE TYPE pair AS (n int, m mood);
		CREATE DOMAIN amount AS numeric(6,2); CREATE DOMAIN price AS amount; CREATE DOMAIN flag AS bool`)
	m := r.mirror()
	cases := typeCases[:0:0]
	for _, c := range typeCases {
		if c.since <= majorVersion(r.conn) {
			r.exec(fmt.Sprintf("ALTER TABLE t ADD c%d %s DEFAULT '%s'", len(cases), c.sql, c.literal))
			cases = append(cases, c)
		}
	}
	r.exec("INSERT INTO t VALUES (2)", "INSERT INTO t VALUES (3"+strings.Repeat(", NULL", len(cases))+")")
	m.sync()
	m.wantRecopy("")
	table := m.known()[0]
	for i, c := range cases {
		got, want := table.Columns[i+1], c.text
		if want == "" {
			want = c.literal
		}
		if doris := fmt.Sprint(got.Type.Kind, " ", got.Type.Size, " ", got.Type.Scale); doris != c.doris {
			t.Errorf("%s is %s, want %s", c.sql, doris, c.doris)
		}
		if text, ok := m.rows[table.ID]["2"][got.ID]; !ok || text != want {
			t.Errorf("the %s %s is %q, want %q", c.sql, c.literal, text, want)
		}
	}
	if nulls := m.rows[table.ID]["3"]; len(nulls) != 1 {
		t.Errorf("NULLs have become %v", nulls)
	}
}

func TestOtherEncodings(t *testing.T) {
	t.Parallel()
	admin := newRig(t).admin()
	for encoding, want := range map[string]string{"LATIN1": "café", "SQL_ASCII": "invalid caf\xe9"} {
		name := strings.ToLower(encoding) + "_" + admin.config.JobID
		admin.exec("CREATE DATABASE " + name + " TEMPLATE template0 OWNER " + role + " ENCODING " + encoding)
		r := rigOn(t, admin.server, name, "CREATE TABLE t (id text PRIMARY KEY)")
		m := r.mirror()
		r.exec(`INSERT INTO t VALUES (E'caf\351'), ('z')`)
		m.sync()
		table := m.known()[0]
		if rows := m.copy(table, 1); rows[strings.TrimPrefix(want, "invalid ")][1] != want {
			t.Errorf("%s gives %v, want %q", encoding, rows, want)
		}
	}
}

func TestBytesOfAnyLengthAreOneBase64(t *testing.T) {
	for n := range 600 {
		data := bytes.Repeat([]byte{0xfb, 0, 7, 0x80, 1}, 120)[:n]
		if got := appendHexAsBase64(nil, hex.AppendEncode(nil, data)); string(got) != base64.StdEncoding.EncodeToString(data) {
			t.Fatalf("%d bytes give %s", n, got)
		}
	}
}

func TestHeadStaysBeforeAnEmptyPage(t *testing.T) {
	const page, segment = 8 << 10, 16 << 20
	for insert, want := range map[lsn]lsn{segment + 40: segment, page + 24: page, page + 40: page + 40, segment + 48: segment + 48} {
		if got := recordEnd(insert, page, segment); got != want {
			t.Errorf("%s gives %s, want %s", insert, got, want)
		}
	}
}

func TestPositionsCompareAsNumbers(t *testing.T) {
	for _, c := range []struct {
		at, goal source.Position
		want     bool
	}{{"0/10@7.1", "0/F@7.1+", true}, {"0/FFFFFFFF@7.1", "1/0@7.1", false}, {"1/0@7.2", "1/0@7.1+", true}, {"", "0/0@7.1", false}} {
		if got := new(database).Reached(c.at, c.goal); got != c.want {
			t.Errorf("Reached(%q, %q) = %v", c.at, c.goal, got)
		}
	}
}
