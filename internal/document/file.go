package document

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
)

var (
	opensJSON = regexp.MustCompile(`^\s*[{\[/]`)
	// An unquoted password that starts with * is taken for an alias, which the parser then quotes.
	quotedAlias = regexp.MustCompile(`unknown anchor '.*' referenced`)
)

// ParseFile reads JSON, or the documents of a YAML file. It refuses a key that is given twice.
func ParseFile(text []byte) (documents []*Value, err error) {
	if !opensJSON.Match(text) {
		documents, err = parseYAML(text)
	} else if value, notJSON := ParseJSON(text); notJSON == nil {
		documents = []*Value{value}
	} else if documents, err = parseYAML(text); err != nil || bytes.Contains(text, []byte(`":`)) && !bytes.Contains(text, []byte("#")) {
		return nil, notJSON // YAML would make something else of JSON with a slip in it
	}
	for i := 0; err == nil && i < len(documents); i++ {
		err = checkKeys(documents[i])
	}
	return documents, err
}

func parseYAML(text []byte) (documents []*Value, _ error) {
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document Value
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			if fault := misplacedLine(text, err); fault != nil {
				return nil, fault
			}
			problem := quotedAlias.ReplaceAllString(strings.TrimPrefix(err.Error(), "yaml: "), "an alias has no anchor")
			return nil, errors.New(problem + "; indent with spaces, and quote a value that holds ': ' or starts with any of * & ! % @ { [")
		}
		if root := document.Content[0]; root.ShortTag() != nullTag {
			documents = append(documents, root)
		}
	}
}

func checkKeys(v *Value) error {
	if v.Style&yaml.TaggedStyle != 0 && !strings.HasPrefix(v.Tag, "!!") {
		return faultAt(v.Line, "a value that starts with ! needs quotes")
	} else if v.Anchor != "" && v.ShortTag() == nullTag {
		return faultAt(v.Line, "a value that starts with & needs quotes")
	}
	lines := map[string]int{}
	for i, part := range v.Content {
		if v.Kind == yaml.MappingNode && i%2 == 0 {
			if first, twice := lines[part.Value]; twice {
				return givenTwice(part, first)
			}
			if lines[part.Value] = part.Line; losesPassword(part, v.Content[i+1]) {
				return faultAt(part.Line, "the password is read as no value; quote one that starts with # or is a word like null, and write '' for none")
			}
		}
		if err := checkKeys(part); err != nil {
			return err
		}
	}
	return nil
}

// losesPassword finds "password: #x1" and "password: Null", which would pass for a key that is left out.
func losesPassword(key, value *Value) bool {
	hasText := value.Value != "" || key.LineComment != "" || value.LineComment != ""
	return strings.EqualFold(key.Value, "password") && value.ShortTag() == nullTag && hasText
}

func givenTwice(key *Value, first int) error {
	return faultAt(key.Line, "the key %s is given on line %d already", quoteKey(key.Value), first)
}

// IsList reports whether a value is a list.
func IsList(v *Value) bool { return v.Kind == yaml.SequenceNode }

// Has reports whether a value is an object with that key.
func Has(v *Value, key string) bool {
	for i := 0; v.Kind == yaml.MappingNode && i < len(v.Content); i += 2 {
		if strings.EqualFold(v.Content[i].Value, key) {
			return true
		}
	}
	return false
}
