package value

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"regexp"
	"slices"
	"strconv"

	"github.com/dorisync/dorisync/internal/cdc/mysql/wire"
)

var errEdit = errors.New("a partial update does not fit the JSON value before it; set binlog_row_value_options=''")

// The operations of an edit.
const (
	replace = iota
	insert
	remove
)

// node is a JSON value, which is taken apart only if an edit leads into it.
type node struct {
	element
	key      []byte // in its parent, if that is an object
	opened   bool
	children []*node
}

// AppendEdited prints the JSON value that a partial update makes of the cell before it.
func AppendEdited(dst, before, edits []byte) ([]byte, error) {
	if before == nil {
		return dst, errEdit
	}
	root := &node{element: document(before)}
	for in := (wire.Cursor{Rest: edits}); len(in.Rest) > 0; {
		operation, path := in.Int(1), in.Counted()
		var value element
		if operation != remove {
			value = document(in.Counted())
		}
		path, rooted := bytes.CutPrefix(path, []byte("$"))
		if in.Short || !rooted || !root.edit(operation, path, value) {
			return dst, errEdit
		}
	}
	return root.append(dst, printer{end: len(dst) + textBytes(len(before)+len(edits))})
}

func (n *node) edit(operation int, path []byte, value element) bool {
	if len(path) == 0 {
		*n = node{element: value, key: n.key}
		return operation == replace
	}
	leg := legPattern.FindSubmatch(path)
	if leg == nil || !n.takeApart() {
		return false
	}
	path = path[len(leg[0]):]
	key, i, found := n.find(leg)
	switch last := len(path) == 0; {
	case i < 0:
		return false
	case last && operation == insert && (!found || !n.isObject()):
		n.children = slices.Insert(n.children, i, &node{element: value, key: key})
	case !found:
		return false
	case last && operation == remove:
		n.children = slices.Delete(n.children, i, i+1)
	default:
		return n.children[i].edit(operation, path, value)
	}
	return true
}

// legPattern matches a quoted key, a bare one, or an index, which may count from the last.
var legPattern = regexp.MustCompile(`^(?:\.("(?:[^"\\]|\\.)*")|\.([^.\[]+)|\[(last-?)?(\d*)\])`)

func (n *node) isObject() bool { return n.kind <= largeObject }

// find returns where a leg's child is or would be, or -1 if the leg does not suit the node.
func (n *node) find(leg [][]byte) (key []byte, i int, found bool) {
	quoted, key, fromLast, index := leg[1], leg[2], leg[3], leg[4]
	if n.isObject() != (index == nil) {
		return nil, -1, false
	}
	if index != nil {
		if i, _ = strconv.Atoi(string(index)); fromLast != nil { // none is zero
			i = len(n.children) - 1 - i
		}
		return nil, min(max(i, 0), len(n.children)), i >= 0 && i < len(n.children)
	}
	if quoted != nil {
		var text string
		if json.Unmarshal(quoted, &text) != nil {
			return nil, -1, false
		}
		key = []byte(text)
	}
	i, found = slices.BinarySearchFunc(n.children, key, func(child *node, key []byte) int {
		return cmp.Or(cmp.Compare(len(child.key), len(key)), bytes.Compare(child.key, key))
	})
	return key, i, found
}

func (n *node) takeApart() bool {
	if n.opened {
		return true
	}
	c, ok := n.open()
	for i := 0; ok && i < c.count; i++ {
		child := &node{element: c.value(i)}
		if c.object {
			child.key, ok = c.key(i)
		}
		n.children = append(n.children, child)
	}
	n.opened = true
	return ok
}

func (n *node) append(dst []byte, p printer) (_ []byte, err error) {
	if !n.opened {
		return p.append(dst, n.element, 0)
	}
	dst = append(dst, brackets(n.isObject())[0])
	for i := 0; i < len(n.children) && err == nil; i++ {
		if i > 0 {
			dst = append(dst, ", "...)
		}
		if n.isObject() {
			dst = append(appendQuoted(dst, n.children[i].key), ": "...)
		}
		dst, err = n.children[i].append(dst, p)
	}
	return append(dst, brackets(n.isObject())[1]), err
}
