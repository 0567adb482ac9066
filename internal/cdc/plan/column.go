package plan

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/dorisync/dorisync/internal/cdc/source"
	"github.com/dorisync/dorisync/internal/doris"
)

// scalarText holds any number or date as text.
const scalarText = 64

// Column is a column in Doris.
type Column struct {
	// ID is the source column that feeds it. It is zero for one that the source has dropped,
	// and for one of the user's own.
	ID   int         `json:"id,omitempty"`
	Name string      `json:"name"`
	Type source.Type `json:"type"`
	// For is the source column's type, which Type was found to hold.
	For     source.Type `json:"for,omitzero"`
	Key     bool        `json:"key,omitempty"`
	Default *string     `json:"default,omitempty"`
	Comment string      `json:"comment,omitempty"`
}

// wanted returns the columns that a new table would get, the key first.
func (s *State) wanted(t *Table) ([]Column, error) {
	def, options := t.Source, s.spec.CDC.Of(t.Source.Name)
	order := slices.Clone(def.Key)
	for i, c := range def.Columns {
		if !c.Excluded && !slices.Contains(def.Key, i) {
			order = append(order, i)
		}
	}
	columns := make([]Column, len(order))
	taken := map[string]string{}
	for n, i := range order {
		c, key := def.Columns[i], n < len(def.Key)
		columns[n] = Column{ID: c.ID, Name: columnName(c.Name), Type: storedAs(c.Type, key, options.AsText(c.Name)), For: c.Type, Key: key, Comment: c.Comment}
		folded := strings.ToLower(columns[n].Name)
		if other, clash := taken[folded]; clash {
			return nil, fmt.Errorf("its columns %q and %q have one name in Doris; exclude or rename one", other, c.Name)
		}
		taken[folded] = c.Name
	}
	return columns, nil
}

// columnName adds an underscore to a name that Doris reserves or refuses.
func columnName(name string) string {
	if strings.HasPrefix(strings.ToUpper(name), "__DORIS_") {
		name = "_" + name
	}
	if strings.TrimRightFunc(name, unicode.IsSpace) != name {
		name += "_"
	}
	return name
}

// storedAs makes text of what the user wants as text, and of a key of a type that Doris forbids.
func storedAs(t source.Type, key, asText bool) source.Type {
	switch {
	case t.Kind == source.String || t.Kind == source.Vector:
		if key {
			return source.Type{Kind: source.Varchar, Size: source.MaxVarchar}
		} else if asText {
			return source.Type{Kind: source.String}
		}
	case t.Kind == source.Varchar:
		t.Size = max(t.Size, 1)
	case asText, key && (t.Kind == source.Float || t.Kind == source.Double):
		return source.Type{Kind: source.Varchar, Size: scalarText}
	}
	return t
}

func spell(t source.Type) string {
	switch t.Kind {
	case source.Varchar:
		return fmt.Sprintf("VARCHAR(%d)", t.Size)
	case source.Decimal:
		return fmt.Sprintf("DECIMAL(%d, %d)", t.Size, t.Scale)
	case source.DateTime:
		return fmt.Sprintf("DATETIME(%d)", t.Scale)
	}
	return string(t.Kind)
}

// definition allows NULL everywhere: a delete has only its key, and is checked like any row.
func (c Column) definition(altering bool) string {
	text := doris.Name(c.Name) + " " + spell(c.Type)
	if c.Key && altering {
		text += " KEY"
	}
	if text += " NULL"; c.Default != nil {
		value, _ := doris.Verbatim(*c.Default) // Doris has it, or it is plain
		text += " DEFAULT " + value
	}
	if c.Comment != "" {
		text += " COMMENT " + comment(c.Comment)
	}
	return text
}

// comment leaves out what Doris would not escape when it writes the definition itself.
func comment(text string) string {
	return doris.Escaped(strings.Map(func(r rune) rune {
		if r == '"' || r == '\'' {
			return '’'
		} else if r == '\\' || unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text))
}

// holds reports whether a column of one type stores every value of another, unchanged.
// Those are also the changes that Doris can make in place.
func holds(wide, narrow source.Type) bool {
	switch {
	case wide.IsInteger() && narrow.IsInteger():
		return wide.IntegerBits() >= narrow.IntegerBits()
	case wide.Kind == source.String:
		return narrow.IsText()
	case wide.Kind == source.DateTime && narrow.Kind == source.Date:
		return true
	}
	return wide.Kind == narrow.Kind && wide.Scale >= narrow.Scale && (wide.Kind == source.DateTime || wide.Size-wide.Scale >= narrow.Size-narrow.Scale)
}

// suits reports whether a column of the user's never changes a value in silence.
// One that is too large for it is refused.
func suits(theirs, ours source.Type) bool {
	switch {
	case theirs.IsText():
		return true
	case theirs.IsInteger():
		return ours.IsInteger() || ours.Kind == source.Boolean
	case theirs.Kind == source.Decimal:
		return ours.IsInteger() || ours.Kind == source.Decimal && theirs.Scale >= ours.Scale
	}
	return holds(theirs, ours)
}

func columnNamed(columns []Column, name string) int {
	return slices.IndexFunc(columns, func(c Column) bool { return strings.EqualFold(c.Name, name) })
}

func columnFedBy(columns []Column, id int) int {
	return slices.IndexFunc(columns, func(c Column) bool { return c.ID == id })
}
