package cdc

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/dorisync/dorisync/internal/dbserver"
	"github.com/dorisync/dorisync/internal/job"
)

// Each line has a type, and values of it. The first two are as near to each other as can be.
const (
	commonTypes = `SMALLINT; -32768; -32767; 0
		BIGINT; 9223372036854775807; 9223372036854775806; -9223372036854775808
		DECIMAL(38,10); 9999999999999999999999999999.9999999999; 9999999999999999999999999999.9999999998; -1.5; 0; 0.0000000001
		DECIMAL(5,0); 100; 10; -1
		DECIMAL(60,20); 1e30; 1; -0.5
		FLOAT4; 1.2345678; 1.2345679; -3.4028234e38; 1.1754944e-38; 0; 0.1; 0.00000095367431640625; 16777216
		FLOAT8; 0.30000000000000004; 0.3; 1.7976931348623157e308; 5e-324; -1024; 1023.9999999999999; 1.4142135623730951; 2.2250738585072014e-308
		DATE; '9999-12-31'; '9999-12-30'; '0001-01-01'
		TIME(3); '01:02:03.4'; '01:02:03.401'; '00:00:00'
		CHAR(3); 'a'; 'A'; ''; '😀 '
		VARCHAR(9); 'a '; 'a'; ''; '-'; 'a,b'; '"\\'
		TEXT; ''; ' '; REPEAT('é', 3000)
		JSON; '{"b": [1, 1.50], "a": "é"}'; '{"b": [1, 1.6], "a": "é"}'; 'null'`
	mySQLTypes = `TINYINT(1); 1; 2; -128
		BIGINT UNSIGNED; 18446744073709551615; 18446744073709551614; 0
		INT(5) ZEROFILL; 7; 70
		DECIMAL(6,2) ZEROFILL; 1.5; 1.51; 0
		FLOAT(7,2); 12345.67; 12345.68; 0; 0.01
		BIT(1); 0; 1
		BIT(64); 0xffffffffffffffff; 0xfffffffffffffffe; 0
		YEAR; 0; 1901
		DATETIME; '2024-03-10 02:30:00'; '2024-03-10 02:30:01'; '0000-01-01'
		DATETIME(6); '9999-12-31 23:59:59.999999'; '9999-12-31 23:59:59.999998'; '2020-01-01'
		TIMESTAMP(3) NULL; '2024-03-31 02:30:00.1'; '2024-03-31 02:30:00.101'
		TIME; '-838:59:59'; '838:59:59'
		VARCHAR(9) CHARACTER SET latin1; '€ÿ'; '€y'
		TEXT CHARACTER SET utf16; 'a😀'; 'a😁'; 'a\0b'
		BINARY(4); 0x61; 0x6120; ''
		BLOB; REPEAT(0xfe00, 99); REPEAT(0xfe01, 99); ''
		GEOMETRY; ST_GeomFromText('POINT(1 2)'); ST_GeomFromText('POINT(2 1)')
		ENUM('a','é'); 'a'; 'é'; 'wrong'
		SET('x','y'); 'x,y'; 'x'; ''`
	onlyMySQLTypes   = `JSON; JSON_ARRAY(CAST(REPEAT('a', 200) AS BINARY), DATE'2020-01-02'); '[1e15]'`
	onlyMariaDBTypes = `UUID; '123e4567-e89b-12d3-a456-426614174000'; '123e4567-e89b-12d3-a456-426614174001'
		INET4; '10.0.0.0'; '10.0.0.1'
		INET6; '::1'; '::ffff:1.2.3.4'`
	postgresTypes = `bool; true; false
		bit(1); '1'; '0'
		varbit; '001'; '01'
		oid; 4294967295; 1
		float4; 'NaN'; 'Infinity'; '-Infinity'; 1e-45
		float8; '-Infinity'; 'Infinity'; 'NaN'; '-0'
		numeric; 1.50; 1.5; 'NaN'
		numeric(2,-3); 99000; 98000
		timestamp; '2024-03-10 02:30:00.000001'; '2024-03-10 02:30:00'; '0001-01-01 00:00:00.5'
		timestamptz(3); '2024-01-01 00:00:00.5+05:30'; '2024-01-01 00:00:00.5+05'
		interval; '1 year'; '360 days'
		uuid; 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'; 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a12'
		bytea; REPEAT('a', 200)::bytea; '\x00ff'; ''
		jsonb; '{"a": 1.0}'; '{"a": 1}'
		inet; '::1'; '10.0.0.0/8'
		xml; '<a>b</a>'; '<a/>'
		int[]; '{1,NULL}'; '{1}'; '{}'
		money; 1234.5; 1234.51
		point; '(1.5,2)'; '(2,1.5)'
		mood; 'sad'; 'ok'
		pair; '(,)'; NULL; '(1,ok)'`
)

func (r *realRig) samples() (columns [][]string) {
	own := map[dbserver.Kind]string{
		dbserver.MySQL: mySQLTypes + "\n" + onlyMySQLTypes, dbserver.MariaDB: mySQLTypes + "\n" + onlyMariaDBTypes, dbserver.Postgres: postgresTypes,
	}
	for line := range strings.Lines(commonTypes + "\n" + own[r.kind]) {
		columns = append(columns, strings.Split(strings.TrimSpace(line), "; "))
	}
	return columns
}

// The job only takes a snapshot, so that no change on the source reaches Doris.
func TestVerifyTellsEachTypesValuesApart(t *testing.T) {
	onEachServer(t, func(r *realRig) {
		if r.postgres() {
			r.onSource("CREATE TYPE mood AS ENUM ('sad', 'ok')", "CREATE TYPE pair AS (n int, m mood)")
		} else {
			r.onSource("SET time_zone = '+05:00'")
		}
		columns, definition := r.samples(), "id INT PRIMARY KEY"
		var names []string
		for i, c := range columns {
			names, definition = append(names, fmt.Sprint("c", i)), definition+fmt.Sprint(", c", i, " ", c[0])
		}
		r.onSource("CREATE TABLE typed ("+definition+")", "CREATE TABLE texts ("+definition+")", "INSERT INTO typed (id) VALUES (0)")
		for i, c := range columns { // a row for each value, so that one's change hides no other's
			for n, value := range c[1:] {
				r.onSource(fmt.Sprintf("INSERT INTO typed (id, c%d) VALUES (%d, %s)", i, 100*(i+1)+n, value))
			}
		}
		r.onSource("INSERT INTO texts SELECT * FROM typed",
			"CREATE TABLE keyed (d DATE, f FLOAT8, n DECIMAL(5,2), b "+r.either("VARBINARY(9)", "bytea")+", PRIMARY KEY (d, f, n, b))",
			"INSERT INTO keyed VALUES ('2020-01-01', 1e21, 1.5, 'a'), ('2020-01-01', 0.1, 0, '')",
			"CREATE TABLE adopted (id INT PRIMARY KEY, n INT, de DECIMAL(5,1), da DATE, f FLOAT4)", "INSERT INTO adopted VALUES (1, 2, 3.4, '2020-01-02', 0.1)")
		r.onTarget(`CREATE TABLE db.adopted (id BIGINT, n DECIMAL(20,2), de DECIMAL(9,3), da DATETIME(3), f STRING, mine INT DEFAULT "7")
			UNIQUE KEY (id) DISTRIBUTED BY HASH (id) BUCKETS 1 PROPERTIES ("replication_num" = "1")`)
		r.begin(job.CDC{Start: job.StartSnapshot, Tables: map[string]job.TableOptions{"texts": {TextColumns: names}}})
		r.expect(job.DepthChecksums)

		for i, c := range columns {
			r.onSource(fmt.Sprintf("UPDATE typed SET c%d = %s WHERE id = %d", i, c[2], 100*(i+1)))
		}
		r.onSource("DELETE FROM texts", "INSERT INTO texts SELECT * FROM typed")
		c := r.comparer()
		defer c.Close()
		for _, u := range must(c.Units(r.Context(), job.VerifyRequest{Tables: []string{"t*"}}.WithDefaults())) {
			outcome, want := must(c.Compare(r.Context(), u, job.DepthChecksums)), fmt.Sprint(": ", len(columns), " changed")
			if u.Part != "" && !slices.ContainsFunc(outcome.Differences, func(d job.Difference) bool { return strings.HasSuffix(d.Detail, want) }) {
				r.Errorf("table %s has %+v, and not%s", u.Table, outcome, want)
			}
		}
	})
}

func TestVerifyRepeatsWhatOnUnfitDoes(t *testing.T) {
	onEachServer(t, func(r *realRig) {
		tables := map[string]job.TableOptions{"nulled": {OnUnfit: job.UnfitNull}, "clamped": {OnUnfit: job.UnfitClamp}, "skipped": {OnUnfit: job.UnfitSkip}, "stopped": {}}
		for name := range tables {
			r.onSource("CREATE TABLE "+name+" (id INT PRIMARY KEY, n INT, day DATE, at "+r.either("DATETIME(2)", "timestamptz(2)")+", de DECIMAL(5,2), note TEXT)",
				"INSERT INTO "+name+" VALUES (1, 0, '2020-02-29', '2020-01-31', 1, 'fits'), (2, 0, NULL, NULL, NULL, NULL), (3, 0, NULL, NULL, NULL, 'seven..é'), "+r.either(
					"(4, 0, '0000-00-00', '2021-02-31 01:02:03.4', 1, ''), (5, 0, '2020-02-30', '2020-00-07', 1, '')",
					"(4, 0, 'infinity', '0044-03-15 BC', 'NaN', ''), (5, 0, '-infinity', '10000-01-01', 1, '')"))
		}
		want := []string{
			"not verified: clamped: some rows have a value that Doris cannot hold",
			"not verified: stopped: the table is halted",
		}
		if r.kind == dbserver.MySQL {
			r.onSource("CREATE TABLE opaque (id INT PRIMARY KEY, v VECTOR(1), g VARCHAR(9) CHARACTER SET gbk)",
				"INSERT INTO opaque VALUES (1, STRING_TO_VECTOR('[1]'), _gbk x'41aaa1')")
			tables["opaque"], want = tables["nulled"], append(want, "not verified: opaque: column v", "not verified: opaque: some rows")
		}
		r.begin(job.CDC{Start: job.StartSnapshot, MaxStringBytes: 8, Tables: tables})
		r.expect(job.DepthChecksums, want...)
		r.onSource("UPDATE nulled SET n = 1 WHERE id = 4", "UPDATE clamped SET n = 1 WHERE id = 5", "UPDATE skipped SET note = 'fits' WHERE id = 3")
		r.expect(job.DepthChecksums, append(want, "nulled id=4 changed", "clamped id=5 changed", "skipped id=3 missing")...)
	})
}
