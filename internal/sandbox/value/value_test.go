package value

import (
	"encoding/json"
	"slices"
	"testing"
)

func mustType(t *testing.T, name string) Type {
	t.Helper()
	parsed, err := ParseType(name)
	if err != nil {
		t.Fatal(err)
	}
	return parsed
}

func TestParse(t *testing.T) {
	const refused = "(refused)"
	for _, c := range []struct{ typ, text, want string }{
		{"boolean", "TRUE", "1"}, {"boolean", "0", "0"}, {"boolean", "maybe", refused},
		{"tinyint", "-128", "-128"}, {"tinyint", "128", refused}, {"int", " +007 ", "7"}, {"int", "1.9", "1"},
		{"int", "", refused}, {"int", "1/2", refused}, {"int", "0x10", refused},
		{"largeint", "-170141183460469231731687303715884105728", "-170141183460469231731687303715884105728"},
		{"largeint", "170141183460469231731687303715884105728", refused},
		{"decimal(5,2)", "1.005", "1.01"}, {"decimal(5,2)", "-0.001", "0.00"}, {"decimal(5,2)", "999.995", refused},
		{"float", "0.1", "0.1"}, {"double", "1e20", "1e+20"}, {"double", "100.50", "100.5"},
		{"date", "2024-2-9", "2024-02-09"}, {"date", "20240209", "2024-02-09"}, {"date", "2023-02-29", refused},
		{"datetime", "2024-01-01", "2024-01-01 00:00:00"}, {"datetime(3)", "2024-12-31 23:59:59.9996", "2025-01-01 00:00:00.000"},
		{"varchar(3)", " a ", " a "}, {"varchar(3)", "éé", refused}, {"string", "", ""},
		{"ipv4", "10.0.0.1", "10.0.0.1"}, {"ipv4", "::1", refused}, {"ipv6", "0:0::1", "::1"},
		{"json", `{ "a": [1, 2] }`, `{"a":[1,2]}`}, {"json", "{", refused}, {"variant", "plain", "plain"},
		{"bitmap", "10, 2,2", "2,10"}, {"bitmap", "x", refused},
		{"array<int>", "[1,null, 03]", "[1, null, 3]"}, {"array<int>", "1", refused}, {"array<int>", "[]", "[]"},
		{"array<string>", `['a,b', "c\"d"]`, `["a,b", "c\"d"]`}, {"array<array<int>>", "[[1,2],[]]", "[[1, 2], []]"},
		{"map<string,decimal(3,1)>", "{'a':1}", `{"a":1.0}`}, {"map<int,int>", "{1}", refused},
		{"struct<n:int,s:text>", "{1, 'x'}", `{"n":1, "s":"x"}`}, {"struct<n:int,s:text>", "{1}", refused},
	} {
		typ := mustType(t, c.typ)
		got, err := typ.Parse(c.text)
		if err != nil {
			got = Of(refused)
		} else if again, _ := typ.Convert(got); again != got {
			t.Errorf("%s %q: canonical %q parses to %q", c.typ, c.text, got, again)
		}
		if got.Text != c.want {
			t.Errorf("%s %q = %q, want %q", c.typ, c.text, got, c.want)
		}
	}
}

func TestParseTypeRefuses(t *testing.T) {
	for _, name := range []string{"", "blob", "array", "array<", "map<int>", "array<blob>"} {
		if parsed, err := ParseType(name); err == nil {
			t.Errorf("%q parsed as %v", name, parsed)
		}
	}
}

func TestCompare(t *testing.T) {
	for name, ascending := range map[string][]string{
		"largeint":    {"-99999999999999999999", "-2", "9", "10", "99999999999999999999"},
		"double":      {"-Infinity", "1e-07", "0.5", "2"},
		"datetime(3)": {"2024-01-01", "2024-01-01 00:00:00.001", "2024-01-02"},
		"ipv4":        {"9.0.0.1", "10.0.0.1"},
		"string":      {"", "10", "9", "B", "a"},
	} {
		values := Row{Null}
		for _, text := range ascending {
			values = append(values, Of(text))
		}
		typ := mustType(t, name)
		for i, a := range values[1:] {
			if b := values[i]; typ.Compare(b, a) != -1 || typ.Compare(a, b) != 1 {
				t.Errorf("%s: %q is not before %q", name, b, a)
			}
		}
	}
}

func TestAggregate(t *testing.T) {
	for _, c := range []struct {
		typ, how           string
		older, newer, want Value
	}{
		{"int", "sum", Of("1"), Of("2"), Of("3")},
		{"int", "sum", Of("1"), Null, Of("1")},
		{"tinyint", "sum", Of("127"), Of("1"), Of("-128")},
		{"decimal(9,2)", "sum", Of("0.10"), Of("0.20"), Of("0.30")},
		{"double", "sum", Of("0.5"), Of("0.25"), Of("0.75")},
		{"int", "max", Of("9"), Of("10"), Of("10")},
		{"int", "min", Null, Of("10"), Of("10")},
		{"int", "replace", Of("1"), Null, Null},
		{"int", "replace_if_not_null", Of("1"), Null, Of("1")},
		{"bitmap", "bitmap_union", Of("1,3"), Of("2,3"), Of("1,2,3")},
		{"hll", "hll_union", Of(""), Of("7"), Of("7")},
		{"agg_state", "generic", Of("b:1"), Of("a:2,b:1"), Of("a:2,b:1,b:1")},
		{"quantile_state", "quantile_union", Of("1,3"), Of("3"), Of("1,3,3")},
	} {
		if got := mustType(t, c.typ).Aggregate(ParseAggregation(c.how), c.older, c.newer); got != c.want {
			t.Errorf("%s %s of %v and %v = %v, want %v", c.typ, c.how, c.older, c.newer, got, c.want)
		}
	}
}

func TestJSONKeepsNullApart(t *testing.T) {
	row := Row{Null, Of(""), Of("null")}
	data, err := json.Marshal(row)
	if string(data) != `[null,"","null"]` {
		t.Fatalf("got %s, %v", data, err)
	}
	var back Row
	if err := json.Unmarshal(data, &back); err != nil || !slices.Equal(back, row) {
		t.Errorf("got back %v, %v", back, err)
	}
}
