package query

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dorisync/dorisync/internal/sandbox/fe/catalog"
	"github.com/dorisync/dorisync/internal/sandbox/value"
)

type function struct {
	arity int // the fewest arguments
	build func(args []term) term
}

// template calls SQLite by a format in which %[1]s is all the arguments, %[2]s the
// first, and so on. The result has the given type, or else the first argument's.
func template(arity int, format string, typ ...catalog.Type) function {
	return function{arity, func(args []term) term {
		parts, types := []any{join(args)}, slices.Clone(typ)
		for _, arg := range args {
			parts, types = append(parts, arg.sql), append(types, arg.typ)
		}
		if !strings.Contains(format, "%") {
			return term{sql: format, typ: types[0]}
		}
		return term{sql: fmt.Sprintf(format, parts...), typ: types[0]}
	}}
}

// choice calls a function that returns one of its arguments from the given one on.
func choice(name string, from int) function {
	return function{2*from + 1, func(args []term) term {
		t := term{sql: name + "(" + join(append(args, args[len(args)-1])[:max(len(args), 2)]) + ")"}
		for _, arg := range args[from:] {
			t.typ = wider(t.typ, arg.typ)
		}
		return t
	}}
}

func timePart(format string) function {
	return template(1, "CAST(strftime('%%"+format+"', %[1]s) AS INTEGER)", integer)
}

func clock(typ catalog.Type) function {
	return function{0, func(args []term) term {
		typ := typ
		if len(args) > 0 && args[0].constant != nil {
			typ.Scale, _ = strconv.Atoi(args[0].constant.Text)
			typ.Scale = min(max(typ.Scale, 0), 6)
		}
		return constant(value.Of(catalog.FormatTime(time.Now().UTC(), typ)), typ)
	}}
}

// compose builds the text of an array, a map or a struct, for a column's type to parse.
func compose(kind catalog.Kind) function {
	return function{0, func(args []term) term {
		return term{sql: "doris_compose(" + join(append([]term{{sql: sqlString(string(kind))}}, args...)) + ")", typ: varchar}
	}}
}

var (
	bitmap = catalog.Type{Kind: catalog.Bitmap}
	hll    = catalog.Type{Kind: catalog.HLL}
)

var functions = map[string]function{
	"count": {0, func(args []term) term { return term{sql: "count(" + join(args) + ")", typ: bigInt, notNull: true} }},
	"sum": {1, func(args []term) term {
		return term{sql: "sum(" + args[0].sql + ")", typ: wider(args[0].typ, bigInt)}
	}},
	"avg": template(1, "avg(%[1]s)", double), "min": template(1, "min(%[1]s)"), "max": template(1, "max(%[1]s)"),
	"any_value": template(1, "min(%[1]s)"), "ndv": template(1, "count(DISTINCT %[1]s)", bigInt),
	"group_concat": template(1, "group_concat(%[1]s)", varchar), "max_by": template(2, "doris_first(%[2]s, max(%[3]s))"),
	"row_number": template(0, "row_number()", bigInt), "rank": template(0, "rank()", bigInt),
	"dense_rank": template(0, "dense_rank()", bigInt),

	"if": choice("iif", 1), "coalesce": choice("coalesce", 0), "ifnull": choice("coalesce", 0), "nvl": choice("coalesce", 0),
	"nullif": template(2, "nullif(%[1]s)"), "greatest": choice("max", 0), "least": choice("min", 0),

	"abs": template(1, "abs(%[1]s)"), "mod": template(2, "(%[2]s %% %[3]s)"), "round": template(1, "round(%[1]s)", double),
	"floor": template(1, "floor(%[1]s)", double), "ceil": template(1, "ceil(%[1]s)", double),
	"pow": template(2, "pow(%[1]s)", double), "power": template(2, "pow(%[1]s)", double), "sqrt": template(1, "sqrt(%[1]s)", double),
	"rand": template(0, "(random() / 18446744073709551616.0 + 0.5)", double), "pi": template(0, "pi()", double),
	"ln": template(1, "ln(%[1]s)", double),

	"concat": {1, func(args []term) term {
		return term{sql: "('' || " + catalog.Join(args, " || ", func(t term) string { return t.sql }) + ")", typ: varchar}
	}},
	"concat_ws": template(2, "concat_ws(%[1]s)", varchar), "length": template(1, "octet_length(%[1]s)", integer),
	"char_length": template(1, "length(%[1]s)", integer), "lower": template(1, "lower(%[1]s)", varchar),
	"upper": template(1, "upper(%[1]s)", varchar), "trim": template(1, "trim(%[1]s)", varchar),
	"substr": template(2, "substr(%[1]s)", varchar), "substring": template(2, "substr(%[1]s)", varchar),
	"left": template(2, "substr(%[2]s, 1, %[3]s)", varchar), "right": template(2, "substr(%[2]s, - %[3]s)", varchar),
	"replace": template(3, "replace(%[1]s)", varchar), "instr": template(2, "instr(%[1]s)", integer),
	"repeat": template(2, "replace(hex(zeroblob(%[3]s)), '00', %[2]s)", varchar), "hex": template(1, "hex(%[1]s)", varchar),
	"md5": template(1, "doris_md5(%[1]s)", varchar), "crc32": template(1, "doris_crc32(%[1]s)", bigInt),
	"conv": template(3, "doris_conv(%[1]s)", varchar), "sha2": template(2, "doris_sha2(%[1]s)", varchar),

	"now": clock(dateTime), "current_timestamp": clock(dateTime), "curdate": clock(date), "current_date": clock(date),
	"date": template(1, "date(%[1]s)", date), "to_date": template(1, "date(%[1]s)", date),
	"year": timePart("Y"), "month": timePart("m"), "day": timePart("d"), "hour": timePart("H"), "minute": timePart("M"),
	"unix_timestamp": template(0, "unixepoch(%[1]s)", bigInt), "from_unixtime": template(1, "datetime(%[2]s, 'unixepoch')", varchar),
	"datediff": template(2, "CAST(julianday(date(%[2]s)) - julianday(date(%[3]s)) AS INTEGER)", integer),
	"date_add": {2, func(args []term) term { return shift(args[0], args[1], "+") }},
	"date_sub": {2, func(args []term) term { return shift(args[0], args[1], "-") }},

	"array": compose(catalog.Array), "map": compose(catalog.MapKind), "struct": compose(catalog.Struct), "named_struct": compose(catalog.MapKind),
	"element_at": template(2, "doris_element(%[1]s)", varchar), "json_extract": template(2, "(%[2]s -> %[3]s)", varchar),

	// The sandbox's sketches are exact: a list of their members.
	"to_bitmap": template(1, "%[2]s", bitmap), "bitmap_from_string": template(1, "%[2]s", bitmap), "bitmap_empty": template(0, "''", bitmap),
	"bitmap_hash": template(1, "doris_crc32(%[1]s)", bitmap), "bitmap_union": template(1, "group_concat(%[1]s)", bitmap),
	"bitmap_to_string": template(1, "doris_cast(%[1]s, 'bitmap')", varchar), "bitmap_count": template(1, "doris_members(%[1]s)", bigInt),
	"bitmap_union_count": template(1, "doris_members(group_concat(%[1]s))", bigInt),
	"hll_hash":           template(1, "doris_crc32(%[1]s)", hll), "hll_empty": template(0, "''", hll), "hll_union": template(1, "group_concat(%[1]s)", hll),
	"hll_cardinality": template(1, "doris_members(%[1]s)", bigInt), "hll_union_agg": template(1, "doris_members(group_concat(%[1]s))", bigInt),
	"hll_to_base64": template(1, "doris_base64(%[1]s)", varchar),
}
