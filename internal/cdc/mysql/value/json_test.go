package value

import (
	"slices"
	"testing"
)

// sampleDocument is {"b": [1, 2]}.
var sampleDocument = []byte{smallObject, 1, 0, 22, 0, 11, 0, 1, 0, smallArray, 12, 0, 'b', 2, 0, 10, 0, int16Kind, 1, 0, int16Kind, 2, 0}

func editOf(operation byte, path string) []byte {
	edit := append([]byte{operation, byte(len(path))}, path...)
	if operation != remove {
		edit = append(edit, 3, int16Kind, 9, 0)
	}
	return edit
}

// A server logs an insertion only where an earlier edit has left room, so they are tried here.
func TestEdits(t *testing.T) {
	for want, edits := range map[string][][]byte{
		`{"a": 9, "b": [1, 2], "aa": 9}`: {editOf(insert, "$.aa"), editOf(insert, `$."a"`)},
		`{"b": [9, 1, 2, 9]}`:            {editOf(insert, "$.b[7]"), editOf(insert, "$.b[0]")},
		`{"b": [9]}`:                     {editOf(remove, "$.b[0]"), editOf(replace, "$.b[last]")},
	} {
		if got, err := AppendEdited(nil, sampleDocument, slices.Concat(edits...)); err != nil || string(got) != want {
			t.Errorf("got %s, %v; want %s", got, err, want)
		}
	}
	for _, edit := range [][]byte{editOf(replace, "$.c"), editOf(remove, "$.b[2]"), editOf(insert, "$.b"), editOf(replace, "$.b.c"), editOf(remove, "$"), {replace}} {
		if got, err := AppendEdited(nil, sampleDocument, edit); err == nil {
			t.Errorf("%q: got %s", edit, got)
		}
	}
}

// doubling is arrays within arrays, each of which names the next one twice.
func doubling(depth int) []byte {
	level := []byte{2, 0, 0, 0, smallArray, 10, 0, smallArray, 10, 0}
	return slices.Concat([]byte{smallArray}, slices.Repeat(level, depth), []byte{0, 0, 4, 0})
}

func TestWhatNoServerStoresIsRefused(t *testing.T) {
	for name, cell := range map[string][]byte{
		"values that overlap": doubling(20),
		"NaN":                 {doubleKind, 1, 0, 0, 0, 0, 0, 0xf0, 0x7f},
		"infinity":            {doubleKind, 0, 0, 0, 0, 0, 0, 0xf0, 0xff},
	} {
		_, plain := printer{}.appendCell(nil, cell)
		if _, edited := AppendEdited(nil, cell, nil); plain == nil || edited == nil {
			t.Errorf("%s: got %v and %v", name, plain, edited)
		}
	}
}
