package compare

import (
	"regexp"
	"strings"

	"github.com/dorisync/dorisync/internal/doris/sqllex"
)

var (
	propertyLine  = regexp.MustCompile(`^"([^"]+)" = "(.*)",?$`)
	partitionLine = regexp.MustCompile(`^(\(PARTITION |\(\)$)`)
	oldComment    = regexp.MustCompile(` COMMENT '(.*)'$`)
	viewColumns   = regexp.MustCompile("^(CREATE VIEW `.*?`) \\( .*? \\)( COMMENT | AS )")
)

// tableDefinition takes SHOW CREATE TABLE apart by lines, since Doris does not always escape what
// it prints there. It drops the name, and the list of partitions, whose order is arbitrary.
func tableDefinition(statement string) (lines []string, properties map[string]string) {
	properties = map[string]string{}
	var inPartitions, inProperties bool
	for _, line := range strings.Split(statement, "\n")[1:] {
		inPartitions = partitionLine.MatchString(line) || inPartitions && strings.HasPrefix(line, "PARTITION ")
		inProperties = inProperties || line == "PROPERTIES ("
		switch m := propertyLine.FindStringSubmatch(line); {
		case inProperties && m != nil:
			properties[m[1]] = m[2]
		case !inProperties && !inPartitions:
			lines = append(lines, strings.TrimSuffix(strings.TrimSpace(line), ","))
		}
	}
	return lines, properties
}

// viewDefinition returns a view's text with its own database masked. It drops the aliases of
// select items, which Doris adds each time that a view is made from another's text; the
// columns' names are compared apart from it.
func viewDefinition(statement, database string) []string {
	tokens, err := sqllex.Split(statement)
	if err != nil {
		return []string{strings.ReplaceAll(statement, "`internal`."+Quote(database)+".", "`internal`.(own).")}
	}
	var words []string
	for i := 0; i < len(tokens); i++ {
		switch t := tokens[i]; {
		case t.Is("AS") && i+2 < len(tokens) && tokens[i+1].Kind == sqllex.Name && endsSelectItem(tokens[i+2]):
			i++
		case t.Kind == sqllex.Name && t.Value() == database && i >= 2 && tokens[i-1].Is(".") && tokens[i-2].Value() == "internal":
			words = append(words, "(own)")
		default:
			words = append(words, t.Text)
		}
	}
	return []string{strings.Join(words, " ")}
}

// versionless evens out how versions write one definition: older ones put the comments of
// columns and indexes in single quotes, and do not list a view's columns.
func versionless(definition []string) (lines []string) {
	for _, line := range definition {
		lines = append(lines, viewColumns.ReplaceAllString(oldComment.ReplaceAllString(line, ` COMMENT "$1"`), "$1$2"))
	}
	return lines
}

func endsSelectItem(t sqllex.Token) bool { return t.Is(",") || t.Is("FROM") || t.Is(";") }
