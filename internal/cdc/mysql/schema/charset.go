package schema

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

const (
	binary  = "binary"
	latin1  = "latin1"
	utf8mb3 = "utf8mb3"
	utf8mb4 = "utf8mb4"
	// inherited stands for the database's, as in CHARACTER SET DEFAULT.
	inherited = "default"
)

var charsetPhrases = []string{"CHARACTER SET", "CHAR SET", "CHARSET"}

// wideCharsets has the most bytes of a character, where that is more than one.
var wideCharsets = map[string]int64{
	"big5": 2, "cp932": 2, "euckr": 2, "gb2312": 2, "gbk": 2, "sjis": 2, "ucs2": 2,
	"eucjpms": 3, "ujis": 3, utf8mb3: 3,
	"gb18030": 4, "utf16": 4, "utf16le": 4, "utf32": 4, utf8mb4: 4,
}

func charBytes(charset string) int64 { return cmp.Or(wideCharsets[charset], 1) }

func charsetNamed(name string) string {
	if name == "utf8" {
		return utf8mb3
	}
	return name
}

// charsetOf returns a collation's character set, or nothing if it fits several.
func charsetOf(collation string) string {
	name, _, _ := strings.Cut(collation, "_")
	if name == "default" || name == "uca1400" {
		return ""
	}
	return charsetNamed(name)
}

// repertoires are character sets of which each holds all the characters of those before it.
var repertoires = [][]string{{"ascii"}, {latin1}, {utf8mb3, "ucs2"}, {utf8mb4, "utf16", "utf16le", "utf32"}}

func repertoire(charset string) int {
	return slices.IndexFunc(repertoires, func(names []string) bool { return slices.Contains(names, charset) })
}

// converts reports whether every text is the same after a change of character set.
func converts(from, to string) bool {
	return from == to || repertoire(from) >= 0 && repertoire(from) <= repertoire(to)
}

// holds reports whether a character set is sure to have each character of a text.
func holds(charset, text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool {
		switch {
		case r < 0x80:
			return charset == "swe7"
		case 0xa0 <= r && r <= 0xff:
			return !converts(latin1, charset)
		case r <= 0xffff:
			return !converts(utf8mb3, charset)
		}
		return !converts(utf8mb4, charset)
	})
}

func isASCII(text string) bool { return holds("ascii", text) }

func extendsASCII(charset string) bool {
	return !slices.Contains([]string{"swe7", "ucs2", "utf16", "utf16le", "utf32"}, charset)
}

var binaryTwins = map[Type]Type{Char: Binary, Varchar: Varbinary, Text: Blob}

// resolve returns the column that a declaration makes in a table.
func (d columnDef) resolve(t *Table) Column {
	c := d.Column
	if c.Charset == "" {
		c.Charset, c.Collation = t.Charset, cmp.Or(c.Collation, t.Collation)
	}
	if c.Type.character() && c.Charset == binary {
		c.Type = binaryTwins[c.Type]
	}
	if !c.Type.character() && !c.Type.labelled() {
		c.Charset, c.Collation = "", ""
	}
	if d.room > 0 {
		c.Length = sizeFor(d.room * charBytes(c.Charset))
	} else if c.Length == 0 && (c.Type == Text || c.Type == Blob) {
		c.Length = plainBytes
	}
	return c
}

// convert does to a column what CONVERT TO CHARACTER SET does.
func (c *Column) convert(charset, collation string) error {
	if c.Charset == "" {
		return nil
	}
	if c.Collation = collation; c.Charset == charset {
		return nil
	}
	// A server may keep the bytes of labels, and read them in the new character set.
	garbles := c.Type.labelled() && (c.Masked || !isASCII(strings.Join(c.Labels, "")) || !extendsASCII(c.Charset) || !extendsASCII(charset))
	if charset == binary || c.Charset == binary || garbles {
		return fmt.Errorf("servers differ in how they convert column %s to %s", c.Name, charset)
	}
	if c.Type == Text { // it grows to hold as many characters
		c.Length = sizeFor(c.Length / charBytes(c.Charset) * charBytes(charset))
	}
	c.Charset = charset
	return nil
}

// predictable fails for a column that the server may have made otherwise than declared.
func (c Column) predictable() error {
	switch {
	case !c.Type.known():
		return fmt.Errorf("type %s is not known", c.Type)
	case c.Charset == inherited:
		return fmt.Errorf("the character set of column %s is not known", c.Name)
	case (c.Type == Varchar || c.Type == Varbinary) && c.Length*charBytes(c.Charset) > plainBytes-3:
		return fmt.Errorf("column %s is too long to keep its type", c.Name)
	case !holds(c.Charset, strings.Join(c.Labels, "")):
		return fmt.Errorf("the labels of column %s may not fit into %s", c.Name, c.Charset)
	}
	return nil
}
