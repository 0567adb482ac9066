package query

import (
	"crypto/md5"
	"database/sql/driver"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"math"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"modernc.org/sqlite"

	"github.com/dorisync/dorisync/internal/sandbox/fe/catalog"
	"github.com/dorisync/dorisync/internal/sandbox/value"
)

// SQLite has one table of functions for the whole process, hence the prefix.
func init() {
	sqlite.MustRegisterDeterministicScalarFunction("doris_compose", -1, composeText)
	register("cast", castText)
	register("print", printText)
	register("widen", func(a []string) (any, error) { return store(value.Widen(value.Of(a[0])), double), nil })
	register("sha2", func(a []string) (any, error) { return store(value.SHA2(a[0], a[1]), varchar), nil })
	register("matches", matches)
	register("shift", shiftText)
	register("element", element)
	register("first", func(a []string) (any, error) { return a[0], nil })
	register("md5", func(a []string) (any, error) { return fmt.Sprintf("%x", md5.Sum([]byte(a[0]))), nil })
	register("crc32", func(a []string) (any, error) { return int64(crc32.ChecksumIEEE([]byte(a[0]))), nil })
	register("conv", func(a []string) (any, error) { return store(value.Conv(a[0], a[1], a[2]), varchar), nil })
	register("base64", func(a []string) (any, error) { return base64.StdEncoding.EncodeToString([]byte(a[0])), nil })
	register("members", func(a []string) (any, error) {
		return int64(len(slices.Compact(slices.Sorted(slices.Values(words(a[0])))))), nil
	})
}

// register adds a function that takes its arguments as text, and gives NULL for a NULL.
func register(name string, f func(args []string) (any, error)) {
	sqlite.MustRegisterDeterministicScalarFunction("doris_"+name, -1, func(_ *sqlite.FunctionContext, cells []driver.Value) (driver.Value, error) {
		if slices.Contains(cells, nil) {
			return nil, nil
		}
		return f(catalog.Map(cells, func(c driver.Value) string { return load(c, varchar).Text }))
	})
}

func castText(a []string) (any, error) {
	typ, err := value.ParseType(a[1])
	if err != nil {
		return a[0], nil //nolint:nilerr // a type without a text form of its own
	}
	v, _ := typ.Parse(a[0]) // what does not convert is NULL
	if typ.Kind == value.Float || typ.Kind == value.Double {
		return store(v, double), nil
	} else if typ.Kind.IsNumber() {
		return store(v, catalog.Decimal(38, 0)), nil
	}
	return store(v, varchar), nil
}

// printText gives a decimal back the trailing zeros that SQLite has dropped.
func printText(a []string) (any, error) {
	typ, err := value.ParseType(a[1])
	if number := value.Number(a[0]); err == nil && number != nil {
		return number.FloatString(typ.Scale), nil
	}
	return a[0], err
}

func shiftText(a []string) (any, error) {
	at, ok := value.ParseTime(a[0])
	n, err := strconv.Atoi(a[1])
	if !ok || err != nil {
		return nil, nil //nolint:nilerr // what does not convert is NULL
	}
	shifted := catalog.Advance(at, n, a[2])
	if (a[2] == "month" || a[2] == "year") && shifted.Day() != at.Day() { // the month is too short, so its last day is taken
		shifted = shifted.AddDate(0, 0, -shifted.Day())
	}
	return shifted.Format(time.DateTime + ".000000"), nil
}

func words(text string) []string {
	return strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
}

// Like compiles the pattern of a LIKE.
func Like(pattern string) *regexp.Regexp {
	wildcards := strings.NewReplacer(`\\%`, "%", `\\_`, "_", `\\\\`, `\\`, "%", ".*", "_", ".")
	return regexp.MustCompile("(?s)^" + wildcards.Replace(regexp.QuoteMeta(strings.ToValidUTF8(pattern, "?"))) + "$")
}

func matches(a []string) (any, error) {
	has := func(word string) bool { return slices.Contains(words(a[0]), word) }
	switch a[2] {
	case "LIKE":
		return Like(a[1]).MatchString(a[0]), nil
	case "REGEXP":
		return regexp.MatchString(a[1], a[0])
	case "MATCH_ALL":
		return len(catalog.Filter(words(a[1]), has)) == len(words(a[1])), nil
	case "MATCH_PHRASE":
		return strings.Contains(" "+strings.Join(words(a[0]), " ")+" ", " "+strings.Join(words(a[1]), " ")+" "), nil
	default:
		return slices.ContainsFunc(words(a[1]), has), nil
	}
}

// element looks into an array, a map or a variant, whose texts are JSON or nearly so.
func element(a []string) (any, error) {
	var fields map[string]json.RawMessage
	var items []json.RawMessage
	if i, _ := strconv.Atoi(a[1]); json.Unmarshal([]byte(a[0]), &items) == nil && 0 < i && i <= len(items) {
		fields = map[string]json.RawMessage{a[1]: items[i-1]}
	} else {
		_ = json.Unmarshal([]byte(a[0]), &fields) // anything else has no elements
	}
	found := string(fields[a[1]])
	if found == "" || found == "null" {
		return nil, nil
	}
	if text, err := strconv.Unquote(found); err == nil {
		return text, nil
	}
	return found, nil
}

func composeText(_ *sqlite.FunctionContext, cells []driver.Value) (driver.Value, error) {
	items := catalog.Map(cells[1:], func(cell driver.Value) string {
		text, isText := cell.(string)
		switch {
		case cell == nil:
			return "null"
		case isText && !strings.HasPrefix(text, "[") && !strings.HasPrefix(text, "{"):
			return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(text) + `"`
		default:
			return load(cell, varchar).Text
		}
	})
	switch cells[0] {
	case string(catalog.Array):
		return "[" + strings.Join(items, ", ") + "]", nil
	case string(catalog.MapKind):
		items = catalog.Map(slices.Collect(slices.Chunk(items, 2)), func(pair []string) string { return strings.Join(pair, ":") })
	}
	return "{" + strings.Join(items, ", ") + "}", nil
}

// store returns a value as SQLite is to hold it. A number with more digits than SQLite
// keeps becomes a blob, which comes back unchanged.
func store(v value.Value, t catalog.Type) any {
	const exactDigits = 15
	if !v.Valid {
		return nil
	}
	if !t.IsNumber() && !t.Is(catalog.Boolean) {
		return v.Text
	}
	if n, err := strconv.ParseInt(v.Text, 10, 64); err == nil && v.Text != "-0" {
		return n
	}
	f, err := strconv.ParseFloat(v.Text, 64)
	digits := strings.ReplaceAll(strings.Trim(v.Text, "-0."), ".", "")
	if err != nil || math.IsNaN(f) || t.IsInteger() || t.IsDecimal() && len(digits) > exactDigits {
		return []byte(v.Text)
	}
	return f
}

// load is the reverse of store.
func load(cell any, t catalog.Type) value.Value {
	switch cell := cell.(type) {
	case nil:
		return value.Null
	case int64:
		if t.IsDecimal() {
			return value.Of(new(big.Rat).SetInt64(cell).FloatString(t.Scale))
		}
		return value.Of(strconv.FormatInt(cell, 10))
	case float64:
		if exact := value.Number(strconv.FormatFloat(cell, 'f', -1, 64)); exact != nil && t.IsDecimal() {
			return value.Of(exact.FloatString(t.Scale))
		}
		v, _ := value.Type{Kind: value.Double}.Parse(strconv.FormatFloat(cell, 'g', -1, 64))
		return v
	default:
		return value.Of(fmt.Sprintf("%s", cell))
	}
}
