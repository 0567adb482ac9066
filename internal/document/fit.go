package document

import (
	"cmp"
	"encoding/json"
	"errors"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

const (
	nullTag, mergeTag = "!!null", "!!merge"
	// maxValues ends the reading of aliases that multiply, or hold themselves. A long text counts
	// as a value for each valueBytes, and a key counts even if it is passed over.
	maxValues, valueBytes = 200_000, 64
)

// Enum is a kind of text that is one of a few words.
type Enum interface{ Words() []string }

// A Field is a key of the JSON object that a struct stands for.
type Field struct {
	Key  string
	Type reflect.Type
	// Optional says that the key is left out when it has no value.
	Optional bool
}

// Fields lists the keys of a struct, with those of the structs that it embeds.
func Fields(t reflect.Type) (fields []Field) {
	for f := range t.Fields() {
		key, options, _ := strings.Cut(f.Tag.Get("json"), ",")
		if f.Anonymous && key == "" {
			fields = append(fields, Fields(f.Type)...)
		} else if f.IsExported() && key != "-" {
			fields = append(fields, Field{cmp.Or(key, f.Name), f.Type, strings.Contains(options, "omit")})
		}
	}
	return fields
}

// WordsOf returns the words of an Enum, and none for any other type.
func WordsOf(t reflect.Type) []string {
	if enum, ok := reflect.TypeAssert[Enum](reflect.New(t)); ok {
		return enum.Words()
	}
	return nil
}

// Fit decodes a value into what a pointer points to, by its JSON keys. It refuses unknown keys,
// but for those that start with "x-", under which a file can keep its anchors. Each scalar is read
// as the type asks, so "4" can be a number, and 007 keeps its zeros where it is text.
func Fit(v *Value, into any) error { return new(fitter).decode(v, into) }

// FitKnown is Fit, but it passes over unknown keys.
func FitKnown(v *Value, into any) error { return (&fitter{lax: true}).decode(v, into) }

// Misspelling returns the error for the first key of an object that is nearly one of a struct's, if any.
func Misspelling(v *Value, into any) error {
	for i := 0; v.Kind == yaml.MappingNode && i < len(v.Content); i += 2 {
		if _, err := fieldOf(reflect.TypeOf(into).Elem(), v.Content[i]); errors.As(err, new(nearMiss)) {
			return err
		}
	}
	return nil
}

type nearMiss struct{ error }

func (m nearMiss) Unwrap() error { return m.error }

type fitter struct {
	lax    bool
	values int
}

func (f *fitter) decode(v *Value, into any) error {
	plain, err := f.fit(v, reflect.TypeOf(into), "")
	if err != nil {
		return err
	}
	text, err := json.Marshal(plain)
	if err != nil {
		return err
	}
	return json.Unmarshal(text, into)
}

func (f *fitter) follow(v *Value) (*Value, error) {
	meant := cmp.Or(v.Alias, v)
	f.values += 1 + len(meant.Value)/valueBytes
	for i := 0; meant.Kind == yaml.MappingNode && i < len(meant.Content); i += 2 {
		f.values += 1 + len(meant.Content[i].Value)/valueBytes
	}
	if f.values > maxValues {
		return nil, faultAt(v.Line, "there are more values than the limit of %d", maxValues)
	}
	return meant, nil
}

func (f *fitter) fit(v *Value, t reflect.Type, path string) (_ any, err error) {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if v, err = f.follow(v); err != nil {
		return nil, err
	}
	words, wanted := WordsOf(t), "an object"
	word := slices.IndexFunc(words, func(w string) bool { return strings.EqualFold(w, strings.TrimSpace(v.Value)) })
	switch kind := t.Kind(); {
	case word >= 0: // also YAML's null, where that is one of the words
		return words[word], nil
	case v.Kind == yaml.ScalarNode && v.ShortTag() == nullTag:
		return nil, nil
	case kind == reflect.Struct || kind == reflect.Map:
		if v.Kind == yaml.MappingNode {
			object := map[string]any{}
			return object, f.fill(object, v, t, path)
		}
	case kind == reflect.Slice && t.Elem().Kind() != reflect.Uint8:
		if wanted = "a list"; v.Kind == yaml.SequenceNode {
			return f.list(v, t.Elem(), path)
		}
	default:
		var value any
		if value, wanted = scalar(v.Value, kind); value != nil && v.Kind == yaml.ScalarNode {
			return value, nil
		}
	}
	return nil, faultAt(v.Line, "%s must be %s", cmp.Or(path, "this"), wanted)
}

var switches = map[string]any{"true": true, "yes": true, "on": true, "false": false, "no": false, "off": false}

// scalar returns nil for a text that is not of the kind.
func scalar(text string, kind reflect.Kind) (_ any, wanted string) {
	switch kind {
	case reflect.Bool:
		return switches[strings.ToLower(strings.TrimSpace(text))], "true or false"
	case reflect.Int, reflect.Int64:
		n, err := strconv.ParseInt(strings.TrimSuffix(strings.ReplaceAll(strings.TrimSpace(text), "_", ""), ".0"), 10, 64)
		if err != nil {
			return nil, "a whole number"
		}
		return n, ""
	}
	return text, "text"
}

func (f *fitter) list(v *Value, element reflect.Type, path string) (_ []any, err error) {
	list := make([]any, len(v.Content))
	for i := 0; err == nil && i < len(list); i++ {
		if list[i], err = f.fit(v.Content[i], element, path); err == nil && list[i] == nil {
			err = faultAt(v.Content[i].Line, "an entry of %s is empty", cmp.Or(path, "the list"))
		}
	}
	return list, err
}

// fill takes what YAML's << merges first, so that an object's own keys win.
func (f *fitter) fill(object map[string]any, v *Value, t reflect.Type, path string) error {
	for pair := range slices.Chunk(v.Content, 2) {
		if pair[0].ShortTag() == mergeTag {
			if err := f.merge(object, pair[1], t, path); err != nil {
				return err
			}
		}
	}
	spelt := map[string]*Value{}
	for pair := range slices.Chunk(v.Content, 2) {
		if pair[0].ShortTag() == mergeTag || t.Kind() == reflect.Struct && strings.HasPrefix(pair[0].Value, "x-") {
			continue
		}
		field, err := fieldOf(t, pair[0])
		if err != nil && f.lax {
			continue
		} else if err != nil {
			return err
		} else if first := spelt[field.Key]; first != nil && first.Value != pair[0].Value {
			return givenTwice(pair[0], first.Line)
		}
		spelt[field.Key] = pair[0]
		if object[field.Key], err = f.fit(pair[1], field.Type, strings.TrimPrefix(path+"."+field.Key, ".")); err != nil {
			return err
		}
	}
	return nil
}

func (f *fitter) merge(object map[string]any, v *Value, t reflect.Type, path string) (err error) {
	if v, err = f.follow(v); err != nil {
		return err
	} else if v.Kind == yaml.MappingNode {
		return f.fill(object, v, t, path)
	} else if v.Kind != yaml.SequenceNode {
		return faultAt(v.Line, "<< takes an object, or a list of them")
	}
	for i := len(v.Content) - 1; err == nil && i >= 0; i-- { // the first wins
		err = f.merge(object, v.Content[i], t, path)
	}
	return err
}

func fieldOf(t reflect.Type, key *Value) (Field, error) {
	if t.Kind() == reflect.Map {
		return Field{Key: key.Value, Type: t.Elem()}, nil
	}
	var keys []string
	for _, field := range Fields(t) {
		if strings.EqualFold(field.Key, key.Value) {
			return field, nil
		}
		keys = append(keys, field.Key)
	}
	if nearest := Nearest(key.Value, keys); nearest != "" {
		return Field{}, nearMiss{faultAt(key.Line, "unknown key %s; did you mean %q?", quoteKey(key.Value), nearest)}
	}
	return Field{}, faultAt(key.Line, "unknown key %s; the keys here are %s", quoteKey(key.Value), strings.Join(keys, ", "))
}

var keyName = regexp.MustCompile(`^[\w -]{0,60}`)

// quoteKey leaves out what follows a name, as in {password:secret}, which is one key to YAML.
func quoteKey(key string) string {
	name := keyName.FindString(key)
	if name != key {
		name += "..."
	}
	return strconv.Quote(name)
}
