package eval

import (
	"strings"
	"testing"

	"github.com/dorisync/dorisync/internal/sandbox/value"
)

func evaluate(sql string) (value.Value, error) {
	fields := Fields{{Name: "n"}, {Name: "s", Type: value.Type{Kind: value.String}}, {Name: "nothing"}}
	parsed, err := Parse(sql)
	if err != nil {
		return value.Null, err
	}
	e, err := fields.Compile(parsed)
	if err != nil {
		return value.Null, err
	}
	return e.Eval(value.Row{value.Of("10"), value.Of("10"), value.Null}), nil
}

func TestEvaluate(t *testing.T) {
	for sql, want := range map[string]string{
		"1 + n * 2 - -1": "22", "(1 + n) % 4": "3", "n / 4": "2.5", "n div 4": "2", "n / 0": "NULL", "nothing + 1": "NULL",
		"n > 9": "1", "s > '9'": "0", "n <= 10 and n <> 11": "1", "not n = 10 or true": "1", "nothing <=> null": "1",
		"nothing and false": "0", "nothing or false": "NULL", "nothing is null": "1", "`N` is not null": "1",
		"n in (1, 10)": "1", "n not in (1, null)": "NULL", "s like '1_'": "1", "s like '1.'": "0",
		"if(nothing, 1, 2)": "2", "ifnull(nothing, '')": "", "nullif(n, 10)": "NULL",
		"upper(concat('a', s))": "A10", "substr('héllo', 2, 2)": "él", "substr('abc', -1)": "c",
		"date_trunc('2024-05-09', 'quarter')": "2024-04-01 00:00:00", "date_trunc('2024-05-05', 'week')": "2024-04-29 00:00:00",
		"year('2024-05-09')": "2024", "year('never')": "NULL", "max_by_state('a,b', n)": "a%2Cb:10",
	} {
		if got, err := evaluate(sql); err != nil || got.String() != want {
			t.Errorf("%s = %v, %v; want %s", sql, got, err, want)
		}
	}
}

func TestRefusals(t *testing.T) {
	for sql, want := range map[string]string{
		"": "syntax error", "1 +": "syntax error", "(1": "syntax error", "1 2": `syntax error at "2"`, "* 2": "syntax error",
		"missing": `unknown column "missing"`, "sqrt(2)": "no function sqrt", "if(1)": "at least 2 arguments",
		strings.Repeat("(", 1000) + "1" + strings.Repeat(")", 1000): "syntax error",
	} {
		if _, err := evaluate(sql); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.20s: got %v, want %s", sql, err, want)
		}
	}
}
