package mysql

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/dorisync/dorisync/internal/cdc/source"
	"github.com/dorisync/dorisync/internal/dbserver"
	"github.com/dorisync/dorisync/internal/job"
)

// chunks returns the sizes of a table's chunks, having seen that each row is in one of them.
func (f *fixture) chunks(table string, rows int) (sizes []int) {
	f.t.Helper()
	var all []string
	for chunk := (source.Chunk{Seen: f.at}); len(sizes) < 100; chunk.After = chunk.Through {
		var err error
		chunk.Through, err = f.Split(f.ctx(), f.table(table), chunk.After, rows)
		must(f.t, err)
		part := f.copy(table, chunk)
		if all, sizes = append(all, part...), append(sizes, len(part)); chunk.Through == "" {
			break
		}
	}
	equal(f.t, slices.Sorted(slices.Values(f.copy(table, source.Chunk{}))), slices.Sorted(slices.Values(all)))
	return sizes
}

func TestChunksFollowTheServersOrder(t *testing.T) {
	on(t, func(t *testing.T, f *fixture) {
		keys := map[string]string{
			"VARCHAR(9)":                        `'a'; 'B'; 'c''\\'; '😀'`,
			"VARCHAR(9) COLLATE utf8mb4_bin":    `'a'; 'B'; 'A'; ''`,
			"CHAR(9) COLLATE latin1_swedish_ci": `'z'; 'å'; 'Ä'; 'a'`,
			"VARCHAR(9) CHARACTER SET utf16":    `'a'; 'B'; 'я'; '1'`,
			"VARBINARY(9)":                      `0xff; 0x00; 0x0000; ''`,
			"ENUM('z','a','2','1')":             `1; 2; 3; 4`,
			"SET(" + labels(64) + ")":           `''; 'l63'; 'l1'; 'l10,l63'`,
			"BIGINT UNSIGNED":                   `0; 18446744073709551613; 18446744073709551614; 18446744073709551615`,
			"DECIMAL(40,20)":                    `-1; 1.00000000000000000001; 1.00000000000000000002; 1`,
			"FLOAT":                             `0.1; 0.2; -1e30; 1.1`,
			"BIT(64)":                           `0; 1; 256; 0xffffffffffffffff`,
			"YEAR":                              `0; 1901; 2000; 2155`,
			"DATE":                              `'0000-00-00'; '2020-00-00'; '2021-02-31'; '2021-03-01'`,
			"TIMESTAMP(6)":                      `0; '2020-01-01 00:00:00.000001'; '2020-01-01'; '2030-01-01'`,
			"TIME(1)":                           `'-100:00:00'; '-00:00:00.1'; 0; '99:00:00'`,
		}
		if f.maria {
			keys["UUID"] = `'ffffffff-0000-1000-8000-000000000001'; '00000000-0000-1000-8000-000000000002'; 'f47ac10b-58cc-4372-a567-0e02b2c3d420'; '018f3c2a-7b00-7abc-8def-000000000000'`
			keys["INET6"] = `'::'; '::ffff:1.2.3.4'; '10::'; '9::'`
		}
		f.exec("SET sql_mode = 'ALLOW_INVALID_DATES'")
		for declared, values := range keys {
			f.exec("DROP TABLE IF EXISTS `t``?`", "CREATE TABLE `t``?` (n INT, `k``?` "+declared+" NOT NULL, PRIMARY KEY (`k``?`, n))")
			for v := range strings.SplitSeq(values, ";") {
				f.exec(fmt.Sprintf("INSERT INTO `t``?` VALUES (1, %s), (2, %[1]s), (-3, %[1]s)", v))
			}
			f.survey()
			if sizes := f.chunks("t`?", 2); !slices.Equal(sizes, []int{2, 2, 2, 2, 2, 2, 0}) {
				t.Errorf("%.30s: chunks of %v", declared, sizes)
			}
		}
	}, both...)
}

func TestNamedKeyWithNulls(t *testing.T) {
	on(t, func(t *testing.T, f *fixture) {
		f.config.Spec.CDC.Tables = map[string]job.TableOptions{"t": {Key: []string{"a", "b"}}}
		f.open()
		f.exec("CREATE TABLE t (a INT, b INT, UNIQUE (a, b))", "INSERT INTO t VALUES (NULL, NULL), (NULL, 1), (1, NULL), (1, 1), (2, NULL)")
		f.survey()
		equal(t, []int{1, 1, 1, 1, 1, 0}, f.chunks("t", 1))
		for _, bound := range []source.Bound{`["1"]`, `["1","1 OR 1"]`, `1`} {
			mentions(t, errOf(f.Split(f.ctx(), f.table("t"), bound, 1)), "does not suit the key")
		}
	}, both...)
}

func TestChunksUseTheIndex(t *testing.T) {
	on(t, func(t *testing.T, f *fixture) {
		f.exec("CREATE TABLE t (e ENUM('z','a'), s VARCHAR(9), n INT, v INT, PRIMARY KEY (e, s, n))", "INSERT INTO t SELECT n % 2 + 1, n % 3, n, 0 FROM "+numbers(4))
		f.survey()
		reads := func() (n int) {
			must(t, f.Source.(*database).with(f.ctx(), func(s *session) error {
				counts, err := s.pairs("SHOW SESSION STATUS LIKE 'Handler_read%next'")
				for _, count := range counts {
					i, _ := strconv.Atoi(count)
					n += i
				}
				return err
			}))
			return n
		}
		after, err := f.Split(f.ctx(), f.table("t"), "", 7000)
		must(t, err)
		before := reads()
		through, err := f.Split(f.ctx(), f.table("t"), after, 100)
		must(t, err)
		equal(t, 100, len(f.copy("t", source.Chunk{After: after, Through: through})))
		if n := reads() - before; n < 190 || n > 1000 {
			t.Errorf("a chunk of 100 rows took %d reads", n)
		}
	}, both...)
}

func TestCopyOfAChangedTable(t *testing.T) {
	on(t, func(t *testing.T, f *fixture) {
		f.exec(plainTable, "INSERT INTO t VALUES (1, 'a'), (2, 'b')")
		f.survey()
		copyWith := func(ctx context.Context, emit func(source.Row) error) error {
			return f.Copy(ctx, f.table("t"), source.Chunk{}, emit)
		}

		full := errors.New("full")
		refused(t, full, copyWith(f.ctx(), func(source.Row) error { return full }))
		must(t, copyWith(f.ctx(), func(source.Row) error { // writers do not wait
			f.exec("UPDATE t SET v = 'c'")
			return nil
		}))
		f.exec("ALTER TABLE t ADD INDEX (v(9))")
		equal(t, []string{"1|c", "2|c"}, f.copy("t", source.Chunk{}))

		for _, change := range []string{"ALTER TABLE t ADD n INT", "ALTER TABLE t DROP n, MODIFY id INT UNSIGNED", "DROP TABLE t"} {
			f.exec(change)
			refused(t, source.ErrReshaped, copyWith(f.ctx(), func(source.Row) error { return full }))
			refused(t, source.ErrReshaped, errOf(f.Split(f.ctx(), f.table("t"), "", 1)))
		}
	}, both...)
}

// A survey shows just those statements that the log has before its position.
func TestSurveyIsExactAmidDDL(t *testing.T) {
	on(t, func(t *testing.T, f *fixture) {
		f.start(plainTable)
		added := map[source.Position]int{}
		var alters []source.Position
		for round := range 8 {
			done := make(chan error, 1)
			go func() {
				done <- errOf(f.admin.ExecContext(t.Context(), fmt.Sprintf("ALTER TABLE t ADD c%d INT", round)))
			}()
			for len(done) == 0 {
				tables, at, err := f.Survey(f.ctx())
				must(t, err)
				added[at] = len(tables[0].Columns) - 2
			}
			must(t, <-done)
			f.readTo(source.Schema)
			alters = append(alters, f.at)
		}
		for at, columns := range added {
			equal(t, columns, len(slices.DeleteFunc(slices.Clone(alters), func(alter source.Position) bool { return !f.Reached(at, alter) })))
		}
	}, both...)
}

func TestRestlessTablesCostNoPassOverTheOthers(t *testing.T) {
	on(t, func(t *testing.T, f *fixture) {
		f.exec(plainTable, "CREATE TABLE calm LIKE t", "CREATE TABLE c0 LIKE t")
		must(t, f.Source.(*database).with(f.ctx(), func(s *session) error {
			c, err := s.catalog()
			must(t, err)
			const last = 2 * surveyPasses
			heads := 0
			at, err := c.pin(func() (source.Position, error) {
				if heads++; heads <= last {
					f.exec(fmt.Sprintf("ALTER TABLE t ADD c%d INT", heads), fmt.Sprintf("RENAME TABLE c%d TO c%d", heads-1, heads))
				}
				return source.Position(strconv.Itoa(heads)), nil
			})
			must(t, err)
			equal(t, source.Position(strconv.Itoa(heads)), at)
			equal(t, []string{fmt.Sprint("c", last), "calm", "t"}, slices.Sorted(maps.Keys(c.tables)))
			mentions(t, c.tables["t"].text, fmt.Sprint("c", last))

			refused(t, errRestless, errOf(c.pin(func() (source.Position, error) {
				heads++
				f.exec(fmt.Sprintf("ALTER TABLE t COMMENT '%d'", heads))
				return "", nil
			})))
			return nil
		}))
	}, dbserver.MariaDB)
}
