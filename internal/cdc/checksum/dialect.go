package checksum

import (
	"fmt"
	"slices"
	"strings"
)

// Dialect is what the three servers spell differently. Each field is a format.
type Dialect struct {
	text, integer string // casts
	// hash is SHA-256 in hexadecimal, as MySQL 9.6 has no MD5. number reads ten such digits.
	hash, number string
	bytes        string
	// pipes joins texts by ||, as PostgreSQL's CONCAT passes over a NULL.
	pipes bool
}

// The dialects of the sources.
var (
	MySQL = Dialect{
		text: "CAST(%s AS CHAR)", integer: "CAST(%s AS SIGNED)", bytes: "LENGTH(%s)",
		hash: "SHA2(%s, 256)", number: "CAST(CONV(%s, 16, 10) AS SIGNED)",
	}
	Postgres = Dialect{
		text: "CAST(%s AS text)", integer: "CAST(%s AS int8)", bytes: "octet_length(" + postgresBytes + ")",
		hash: "encode(sha256(" + postgresBytes + "), 'hex')", number: "('x' || %s)::bit(40)::int8", pipes: true,
	}
)

// postgresBytes are those that the job's connections get.
const postgresBytes = "convert_to(%s, pg_client_encoding())"

var dorisSQL = Dialect{
	text: "CAST(%s AS STRING)", integer: "CAST(%s AS BIGINT)", bytes: "LENGTH(%s)",
	hash: "SHA2(%s, 256)", number: "CAST(CONV(%s, 16, 10) AS BIGINT)",
}

// hashBits leaves room in 64 bits for the sum of eight million hashes.
const hashBits = 40

// concat is NULL if any part is.
func (d Dialect) concat(parts ...string) string {
	if d.pipes {
		return "(" + strings.Join(parts, " || ") + ")"
	}
	return "CONCAT(" + strings.Join(parts, ", ") + ")"
}

// digest hashes some values, in their order. None has a comma or is a dash, so no two lists
// have one text.
func (d Dialect) digest(values []string) string {
	const mostArguments = 50
	var groups []string
	for group := range slices.Chunk(values, mostArguments) {
		groups = append(groups, "CONCAT_WS(',', COALESCE("+strings.Join(group, ", '-'), COALESCE(")+", '-'))")
	}
	text := groups[0]
	if len(groups) > 1 {
		text = "CONCAT_WS(',', " + strings.Join(groups, ", ") + ")"
	}
	return fmt.Sprintf(d.number, fmt.Sprintf("SUBSTRING(%s, 1, %d)", fmt.Sprintf(d.hash, text), hashBits/4))
}

// moment pads the text of a date or a time to microseconds, however many digits its server prints.
// The Z keeps SUBSTRING within its text, beyond which some versions of Doris return NULL.
func (d Dialect) moment(text string) string {
	return d.concat(text, "SUBSTRING('0000-00-00 00:00:00.000000Z', LENGTH("+text+") + 1)")
}

// float spells a double exactly, as a whole number and a power of two, since no two servers
// print one alike. Their logarithms may differ too, so one only proposes the nearest power, and a
// comparison decides. Zero has no sign here.
func (d Dialect) float(x string) string {
	nearest := "LEAST(GREATEST(FLOOR(LN(ABS(" + x + ")) / LN(2) + 0.5), -1021), 1023)"
	power := fmt.Sprintf("%[1]s - CASE WHEN ABS(%[2]s) < POWER(2, %[1]s) THEN 53 ELSE 52 END", nearest, x)
	whole := func(number string) string { return fmt.Sprintf(d.text, fmt.Sprintf(d.integer, number)) }
	return fmt.Sprintf("CASE WHEN %[1]s LIKE '%%nan' THEN 'nan' WHEN %[1]s LIKE 'inf%%' THEN 'inf' WHEN %[1]s LIKE '-inf%%' THEN '-inf' WHEN %[2]s = 0 THEN '0' ELSE %[3]s END",
		"LOWER("+fmt.Sprintf(d.text, x)+")", x, d.concat(whole(x+" / POWER(2, "+power+")"), "'p'", whole(power)))
}

// anyOf is empty if all the conditions are.
func anyOf(conditions ...string) string {
	conditions = slices.DeleteFunc(slices.Clone(conditions), func(c string) bool { return c == "" })
	if len(conditions) == 0 {
		return ""
	}
	return "((" + strings.Join(conditions, ") OR (") + "))"
}

// flag is 1 if a condition holds, and 0 if it is false, NULL or empty.
func flag(condition string) string {
	if condition == "" {
		return "0"
	}
	return "CASE WHEN " + condition + " THEN 1 ELSE 0 END"
}
