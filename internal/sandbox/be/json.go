package be

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/dorisync/dorisync/internal/sandbox/value"
)

func (f *fileFormat) readJSON(body []byte, names []string, defaults []evalFunc, b *batch) error {
	decoder := json.NewDecoder(bytes.NewReader(body))
	for {
		var document json.RawMessage
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return failure(dataQualityError, "Parse json data for JsonDoc failed: %v", err)
		}
		records := []json.RawMessage{follow(document, f.root)}
		if bytes.HasPrefix(records[0], []byte("[")) != f.outerArray {
			return failure(dataQualityError, "`strip_outer_array` must be TRUE if the JSON data is an array, and FALSE if it is not")
		}
		if f.outerArray {
			if err := json.Unmarshal(bytes.Clone(records[0]), &records); err != nil {
				return err
			}
		}
		for _, record := range records {
			if row := f.jsonRow(record, names, defaults); row != nil {
				b.rows = append(b.rows, row)
			} else {
				b.reject(fmt.Errorf("there is no column matching in the json record %.200s", record))
			}
		}
	}
}

// jsonRow returns nil if the record has none of the fields.
func (f *fileFormat) jsonRow(record json.RawMessage, names []string, defaults []evalFunc) value.Row {
	var members map[string]json.RawMessage
	_ = json.Unmarshal(record, &members) // what is not an object has no members
	row, found := make(value.Row, len(names)), false
	for i, name := range names {
		member := members[name]
		if f.paths != nil {
			if member = nil; i < len(f.paths) {
				member = follow(record, f.paths[i])
			}
		}
		if member != nil {
			row[i], found = jsonText(member), true
		} else if defaults[i] != nil {
			row[i] = defaults[i](nil)
		}
	}
	if !found {
		return nil
	}
	return row
}

// follow returns the part of a document at a path such as $.a.b[0], or nil.
func follow(document json.RawMessage, path string) json.RawMessage {
	steps := strings.FieldsFunc(strings.TrimPrefix(path, "$"), func(r rune) bool { return r == '.' || r == '[' })
	for _, step := range steps {
		var members map[string]json.RawMessage
		var items []json.RawMessage
		if i, err := strconv.Atoi(strings.TrimSuffix(step, "]")); err == nil && json.Unmarshal(document, &items) == nil && i >= 0 && i < len(items) {
			document = items[i]
		} else if json.Unmarshal(document, &members) == nil {
			document = members[step]
		} else {
			return nil
		}
	}
	return document
}

func jsonText(member json.RawMessage) value.Value {
	var v value.Value
	switch text := string(member); {
	case text == "true" || text == "false":
		return value.Bool(text == "true")
	case json.Unmarshal(member, &v) == nil:
		return v
	}
	var compact bytes.Buffer
	_ = json.Compact(&compact, member) // the decoder has checked it
	return value.Of(compact.String())
}
