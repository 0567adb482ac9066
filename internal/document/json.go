package document

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/tailscale/hujson"
	"go.yaml.in/yaml/v3"
)

// maxBrackets bounds the depth of a parser that has no bound of its own.
const maxBrackets = 50_000

// A Value is a part of a document, which knows its line.
type Value = yaml.Node

// Standard returns JSON with blanks in the place of its comments and trailing commas. Any other
// text is returned as it is, for its decoder to refuse.
func Standard(text []byte) []byte {
	value, err := parseJSON(text)
	if err != nil {
		return text
	}
	value.Standardize()
	return value.Pack()
}

// ParseJSON reads one value, which may have comments and trailing commas.
func ParseJSON(text []byte) (*Value, error) {
	value, err := parseJSON(text)
	if err != nil {
		return nil, err
	}
	var ends lineEnds
	for at, c := range text {
		if c == '\n' {
			ends = append(ends, at)
		}
	}
	return ends.convert(value), nil
}

func parseJSON(text []byte) (hujson.Value, error) {
	if bytes.Count(text, []byte("["))+bytes.Count(text, []byte("{")) > maxBrackets {
		return hujson.Value{}, fmt.Errorf("it has more lists and objects than the limit of %d", maxBrackets)
	}
	value, err := hujson.Parse(append(slices.Clip(text), '\n')) // which ends a last comment
	if err == nil {
		return value, nil
	} else if errors.Is(err, io.ErrUnexpectedEOF) {
		return value, errors.New("the JSON is empty or cut short")
	}
	var line, column int
	_, _ = fmt.Sscanf(err.Error(), "hujson: line %d, column %d", &line, &column) // the rest quotes the text
	if strings.HasSuffix(err.Error(), "after top-level value") {
		return value, faultAt(line, "the text goes on after its JSON object")
	}
	return value, faultAt(line, "this is not JSON: it goes wrong at column %d", column)
}

// lineEnds are the offsets of a text's line feeds.
type lineEnds []int

func (ends lineEnds) convert(from hujson.Value) *Value {
	before, _ := slices.BinarySearch(ends, from.StartOffset)
	to := &Value{Line: before + 1}
	switch v := from.Value.(type) {
	case *hujson.Object:
		to.Kind = yaml.MappingNode
		for _, member := range v.Members {
			to.Content = append(to.Content, ends.convert(member.Name), ends.convert(member.Value))
		}
	case *hujson.Array:
		to.Kind = yaml.SequenceNode
		for _, element := range v.Elements {
			to.Content = append(to.Content, ends.convert(element))
		}
	case hujson.Literal:
		if to.Kind, to.Tag = yaml.ScalarNode, nullTag; v.Kind() != 'n' {
			to.Tag, to.Value = "!!str", v.String() // Fit reads it as what it has to be
		}
	}
	return to
}
