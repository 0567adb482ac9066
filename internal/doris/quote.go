package doris

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dorisync/dorisync/internal/doris/sqllex"
)

// Name quotes an identifier. Several parts make a qualified one.
func Name(parts ...string) string { return joinNames(parts, ".") }

// Names quotes a list of identifiers.
func Names(names []string) string { return joinNames(names, ", ") }

func joinNames(names []string, separator string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = "`" + strings.ReplaceAll(name, "`", "``") + "`"
	}
	return strings.Join(quoted, separator)
}

var escaper = strings.NewReplacer(`\`, `\\`, `'`, `\'`, `"`, `\"`)

// Escaped quotes text for a clause that resolves backslashes, as conditions, properties
// and the comment of CREATE VIEW do.
func Escaped(text string) string { return `"` + escaper.Replace(text) + `"` }

// Verbatim quotes text for a clause that stores whatever stands between the quotes, as
// MODIFY COMMENT does. Some texts fit between neither kind of quote.
func Verbatim(text string) (string, error) {
	for _, quote := range []string{`"`, `'`} {
		literal := quote + text + quote
		if tokens, err := sqllex.Split(literal); err == nil && len(tokens) == 1 && tokens[0].Text == literal {
			return literal, nil
		}
	}
	return "", fmt.Errorf("no SQL literal can hold %q", text)
}

// Properties renders a property list, in parentheses and sorted by key.
func Properties(properties map[string]string) string {
	var items []string
	for _, key := range slices.Sorted(maps.Keys(properties)) {
		items = append(items, Escaped(key)+" = "+Escaped(properties[key]))
	}
	return "(" + strings.Join(items, ", ") + ")"
}

// CheckStatement makes sure that sql is a single statement. Doris leaves users' text
// unescaped in the DDL that it logs, so a comment or a default value could otherwise
// end that statement and start another, under our account.
func CheckStatement(sql string) error {
	tokens, err := sqllex.Split(sql)
	if err != nil {
		return err
	}
	for i, t := range tokens {
		switch {
		case t.Is(";"):
			return errors.New("the text holds more than one statement")
		case i > 0 && t.Kind == sqllex.String && tokens[i-1].Is("R") && tokens[i-1].End() == t.Pos && strings.Contains(t.Text, `\`+t.Text[:1]):
			return errors.New("the text holds a raw string, which versions of Doris end at different quotes")
		}
	}
	return nil
}
