package value

import (
	"encoding/json"
	"strings"
)

// Compose builds an ARRAY from its elements, a STRUCT from its fields, or a MAP from
// keys and values in turn. The parts must be canonical.
func (t Type) Compose(parts []Value) Value {
	var items []string
	for i, part := range parts {
		item := t.elem(i).quote(part)
		switch {
		case t.Kind == Map && i%2 == 1:
			items[len(items)-1] += ":" + item
		case t.Kind == Struct && i < len(t.Names):
			items = append(items, `"`+t.Names[i]+`":`+item)
		default:
			items = append(items, item)
		}
	}
	if t.Kind == Array {
		return Of("[" + strings.Join(items, ", ") + "]")
	}
	return Of("{" + strings.Join(items, ", ") + "}")
}

func (t Type) elem(i int) Type {
	if len(t.Elems) == 0 {
		return Type{Kind: String}
	}
	return t.Elems[i%len(t.Elems)]
}

var escaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

func (t Type) quote(v Value) string {
	switch {
	case !v.Valid:
		return "null"
	case t.Kind.IsNumber() || len(t.Elems) > 0:
		return v.Text
	}
	return `"` + escaper.Replace(v.Text) + `"`
}

func (t Type) parseNested(s string) (string, bool) {
	brackets := "{}"
	if t.Kind == Array {
		brackets = "[]"
	}
	if len(s) < 2 || s[0] != brackets[0] || s[len(s)-1] != brackets[1] {
		return "", false
	}
	var parts []Value
	for _, item := range split(s[1:len(s)-1], ',', "[{", "]}") {
		texts := []string{item}
		if t.Kind != Array {
			texts = split(item, ':', "[{", "]}")
		}
		if len(texts) == 0 || t.Kind == Map && len(texts) != 2 {
			return "", false
		}
		if t.Kind == Struct {
			texts = texts[len(texts)-1:]
		}
		for _, text := range texts {
			// Doris makes NULL of an element that does not fit.
			part, _ := t.elem(len(parts)).Convert(unquote(text))
			parts = append(parts, part)
		}
	}
	return t.Compose(parts).Text, t.Kind != Struct || len(parts) == len(t.Elems)
}

var unescaper = strings.NewReplacer(`\\`, `\`, `\"`, `"`, `\'`, `'`)

func unquote(s string) Value {
	if strings.EqualFold(s, "null") {
		return Null
	}
	if len(s) < 2 || s[0] != s[len(s)-1] || s[0] != '"' && s[0] != '\'' {
		return Of(s)
	}
	var text string
	if json.Unmarshal([]byte(s), &text) == nil {
		return Of(text)
	}
	return Of(unescaper.Replace(s[1 : len(s)-1]))
}
