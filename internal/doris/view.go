package doris

import (
	"errors"
	"regexp"
	"strings"

	"github.com/dorisync/dorisync/internal/doris/sqllex"
)

// View is a view's definition.
type View struct {
	Columns []ViewColumn
	Comment string
	Query   string // with every table named as `internal`.`db`.`table`
}

// ViewColumn is one column of a view.
type ViewColumn struct{ Name, Comment string }

// Doris writes a view's columns bare and its comments unescaped.
var (
	viewText   = regexp.MustCompile("(?s)^CREATE VIEW `.*?`(?:\\s?\\((.*?)\\)\n)?(?: COMMENT '(.*?)')? AS (.*?);?$")
	viewColumn = regexp.MustCompile(`(?s)(.+?)(?: comment '(.*?)')?(?:,|$)`)
)

// ParseView takes the answer to SHOW CREATE VIEW apart.
func ParseView(text string) (View, error) {
	m := viewText.FindStringSubmatch(text)
	if m == nil {
		return View{}, errors.New("the view's definition has an unknown form")
	}
	v := View{Comment: m[2], Query: m[3]}
	for _, column := range viewColumn.FindAllStringSubmatch(m[1], -1) {
		v.Columns = append(v.Columns, ViewColumn{Name: column[1], Comment: column[2]})
	}
	return v, nil
}

// Moved returns the view with its references to one database turned to another.
// Other databases, and strings that happen to hold the name, stay as they are.
func (v View) Moved(from, to string) (View, error) {
	tokens, err := sqllex.Split(v.Query)
	if err != nil {
		return View{}, err
	}
	var out strings.Builder
	done := 0
	for i := 2; i+1 < len(tokens); i++ {
		catalog, name := tokens[i-2], tokens[i]
		starts := i < 3 || !tokens[i-3].Is(".")
		if starts && catalog.Text == "`internal`" && tokens[i-1].Is(".") && name.Text == Name(from) && tokens[i+1].Is(".") {
			out.WriteString(v.Query[done:name.Pos] + Name(to))
			done = name.End()
		}
	}
	v.Query = out.String() + v.Query[done:]
	return v, nil
}

// CreateOrReplace renders the statement that gives a view this definition.
func (v View) CreateOrReplace(database, name string) string {
	statement := "CREATE OR REPLACE VIEW " + Name(database, name)
	var columns []string
	for _, c := range v.Columns {
		column := Name(c.Name)
		if c.Comment != "" {
			column += " COMMENT " + Escaped(c.Comment)
		}
		columns = append(columns, column)
	}
	if columns != nil {
		statement += " (" + strings.Join(columns, ", ") + ")"
	}
	if v.Comment != "" {
		statement += " COMMENT " + Escaped(v.Comment)
	}
	return statement + " AS " + v.Query
}
