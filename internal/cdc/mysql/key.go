package mysql

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/dorisync/dorisync/internal/cdc/mysql/schema"
	"github.com/dorisync/dorisync/internal/cdc/mysql/value"
	"github.com/dorisync/dorisync/internal/cdc/mysql/wire"
	"github.com/dorisync/dorisync/internal/cdc/source"
)

// key is the columns by which a table is cut into chunks. Only the server compares their values.
//
// A bound is a JSON array of these: strings in hexadecimal, an ENUM or a SET as the number
// that it sorts by, and all else in its usual text.
type key []*schema.Column

func keyOf(t *schema.Table) (k key) {
	for _, i := range t.Source.Key {
		k = append(k, &t.Columns[i])
	}
	return k
}

func quoted(c *schema.Column) string { return wire.Name(c.Name) }

func selector(c *schema.Column) string {
	if len(c.Labels) > 0 {
		return "CAST(" + quoted(c) + " AS UNSIGNED)"
	}
	return quoted(c)
}

func (k key) list(name func(*schema.Column) string) string {
	names := make([]string, len(k))
	for i, c := range k {
		names[i] = name(c)
	}
	return strings.Join(names, ", ")
}

// bound takes the cells of the selectors.
func (k key) bound(cells [][]byte) (source.Bound, error) {
	parts := make([]*string, len(k))
	for i, c := range k {
		if cells[i] != nil {
			part, err := boundPart(c, cells[i])
			if err != nil {
				return "", fmt.Errorf("column %s: %w", c.Name, err)
			}
			parts[i] = &part
		}
	}
	text, err := json.Marshal(parts)
	return source.Bound(text), err
}

func isString(c *schema.Column) bool {
	switch c.Type {
	case schema.Char, schema.Varchar, schema.Text, schema.Binary, schema.Varbinary, schema.Blob:
		return true
	}
	return false
}

func boundPart(c *schema.Column, cell []byte) (string, error) {
	switch {
	case isString(c):
		return hex.EncodeToString(cell), nil
	case len(c.Labels) > 0:
		return strconv.FormatUint(wire.LittleEndian(cell), 10), nil
	case c.Type == schema.Float || c.Type == schema.Double: // a FLOAT is compared as a DOUBLE
		return strconv.FormatFloat(value.Float(cell), 'e', -1, 64), nil
	}
	encode, err := value.Selected(c)
	if err != nil {
		return "", err
	}
	text, err := encode(nil, cell)
	return string(text), err
}

var (
	hexPattern    = regexp.MustCompile(`^([0-9a-f]{2})*$`)
	numberPattern = regexp.MustCompile(`^-?\d+(\.\d+)?(e[-+]\d+)?$`)
	plainPattern  = regexp.MustCompile(`^[-0-9a-f:. ]+$`)
)

// literal returns false for a part that boundPart cannot have made.
func literal(c *schema.Column, part string) (string, bool) {
	switch c.Type {
	case schema.Char, schema.Varchar, schema.Text: // it takes on the column's collation
		return "_" + c.Charset + " x'" + part + "'", hexPattern.MatchString(part)
	case schema.Binary, schema.Varbinary, schema.Blob:
		return "_binary x'" + part + "'", hexPattern.MatchString(part)
	case schema.Date, schema.DateTime, schema.Timestamp, schema.Time, schema.UUID, schema.Inet4, schema.Inet6:
		return "'" + part + "'", plainPattern.MatchString(part)
	}
	return part, numberPattern.MatchString(part)
}

// literals returns none for the open end.
func (k key) literals(bound source.Bound) ([]string, error) {
	if bound == "" {
		return nil, nil
	}
	var parts []*string
	ok := json.Unmarshal([]byte(bound), &parts) == nil && len(parts) == len(k)
	texts := make([]string, len(k))
	for i := 0; ok && i < len(k); i++ {
		if texts[i] = "NULL"; parts[i] != nil {
			texts[i], ok = literal(k[i], *parts[i])
		}
	}
	if !ok {
		return nil, fmt.Errorf("the bound %s does not suit the key %s; copy the table again", bound, k.list(quoted))
	}
	return texts, nil
}

// between returns the condition for a chunk, and what to order its rows by.
func (k key) between(after, through source.Bound) (where, order string, err error) {
	lower, err := k.literals(after)
	if err != nil {
		return "", "", err
	}
	upper, err := k.literals(through)
	// Only one value of an ENUM is left at its last label. To order by it then costs a sort.
	fixed := 0
	for fixed < len(lower)-1 && k[fixed].Type == schema.Enum && lower[fixed] == strconv.Itoa(len(k[fixed].Labels)) {
		fixed++
	}
	return k.beyond(lower, ">", ">") + " AND " + k.beyond(upper, "<", "<="), k[fixed:].list(quoted), err
}

// beyond spells a comparison out column by column, since the servers use no index for one of
// whole rows. The last column has an operator of its own.
func (k key) beyond(literals []string, operator, lastOperator string) string {
	if literals == nil {
		return "TRUE"
	}
	var cases []string
	var same string
	for i, text := range literals {
		if i == len(k)-1 {
			operator = lastOperator
		}
		cases = append(cases, same+compare(k[i], operator, text))
		same += compare(k[i], "=", text) + " AND "
	}
	return "(" + strings.Join(cases, " OR ") + ")"
}

// compare puts NULL before all values, as an index does. A key that the job names can have it.
func compare(c *schema.Column, operator, text string) string {
	name := quoted(c)
	if text == "NULL" {
		return map[string]string{">": name + " IS NOT NULL", "=": name + " IS NULL", "<=": name + " IS NULL", "<": "FALSE"}[operator]
	}
	condition := name + " " + operator + " " + text
	switch {
	case c.Type == schema.Enum && operator != "=":
		condition = amongLabels(c, operator, text)
	case c.Type == schema.Set: // or its last bit would be a sign
		condition = selector(c) + " " + operator + " " + text
	}
	if c.Nullable && operator[0] == '<' {
		return "(" + condition + " OR " + name + " IS NULL)"
	}
	return condition
}

// amongLabels lists the numbers that pass, since an index on an ENUM serves only equality.
func amongLabels(c *schema.Column, operator, text string) string {
	limit, _ := strconv.Atoi(text) // it has matched numberPattern
	var numbers []string
	for n := range len(c.Labels) + 1 {
		if operator == ">" && n > limit || operator != ">" && n < limit || operator == "<=" && n == limit {
			numbers = append(numbers, strconv.Itoa(n))
		}
	}
	if numbers == nil {
		return "FALSE"
	}
	return quoted(c) + " IN (" + strings.Join(numbers, ", ") + ")"
}
