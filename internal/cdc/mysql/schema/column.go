package schema

import "slices"

// Column is a column as its server has it.
type Column struct {
	ID   int    `json:"id"`
	Name string `json:"name"`
	Type Type   `json:"type"`
	// Length is the characters of a Char or a Varchar; the bytes of a Binary or a Varbinary,
	// and the most of a Text or a Blob; the bits of a Bit; or the dimensions of a Vector.
	Length int64 `json:"length,omitempty"`
	// Precision is the digits of a Decimal, or of a Float or a Double that is declared with them.
	Precision int `json:"precision,omitempty"`
	// Scale is the digits after the point: of those, or of a DateTime, a Timestamp or a Time.
	Scale    int  `json:"scale,omitempty"`
	Unsigned bool `json:"unsigned,omitempty"`
	// Zerofill has the text protocol pad a number with zeros.
	Zerofill bool `json:"zerofill,omitempty"`
	// Charset is set for Char, Varchar, Text, Enum and Set. It is utf8mb3, never utf8,
	// and binary only for the last two.
	Charset string `json:"charset,omitempty"`
	// Collation is empty for the character set's own. As one collation can go by several
	// words, it tells only that the order of values has stayed, not that it has changed.
	Collation string `json:"collation,omitempty"`
	// Labels are an Enum's or a Set's, in UTF-8.
	Labels []string `json:"labels,omitempty"`
	// Masked says that a question mark in them may stand for another character.
	Masked   bool `json:"masked,omitempty"`
	Nullable bool `json:"nullable,omitempty"`
	// Generated columns are in the log like any other, also if they are virtual.
	Generated bool `json:"generated,omitempty"`
	Virtual   bool `json:"virtual,omitempty"`
	// Invisible ones are in the log too, but not in SELECT *.
	Invisible     bool `json:"invisible,omitempty"`
	AutoIncrement bool `json:"auto_increment,omitempty"`
	// Compressed is MariaDB's: the log has the value with a header, and perhaps deflated.
	Compressed bool   `json:"compressed,omitempty"`
	Comment    string `json:"comment,omitempty"`
	// Default is nil if none is declared.
	Default *Default `json:"default,omitempty"`
}

// sameType reports whether two columns hold the same values in the same way.
func (c Column) sameType(d Column) bool {
	return c.Type == d.Type && c.Length == d.Length && c.Precision == d.Precision && c.Scale == d.Scale &&
		c.Unsigned == d.Unsigned && c.Zerofill == d.Zerofill && c.Charset == d.Charset && slices.Equal(c.Labels, d.Labels)
}

// sortsAs reports whether a column is sure to compare its values as it did.
func (c Column) sortsAs(old Column) bool {
	return c.Charset == old.Charset && c.Collation == old.Collation && slices.Equal(c.Labels[:min(len(c.Labels), len(old.Labels))], old.Labels)
}

// Default is a column's default, as it was written.
type Default struct {
	Form Form   `json:"form"`
	Text string `json:"text,omitempty"`
}

// Form is how a default is written.
type Form string

// The forms of a default.
const (
	formNull       Form = "null"
	formNumber     Form = "number"
	formString     Form = "string"
	formBytes      Form = "bytes" // in hexadecimal
	formExpression Form = "expression"
)

// Type is a column's type without its arguments. One that is not listed here makes a
// Problem, unless its column is excluded.
type Type string

// The types.
const (
	TinyInt   Type = "tinyint"
	SmallInt  Type = "smallint"
	MediumInt Type = "mediumint"
	Int       Type = "int"
	BigInt    Type = "bigint"
	Float     Type = "float"
	Double    Type = "double"
	Decimal   Type = "decimal"
	Bit       Type = "bit"
	Date      Type = "date"
	DateTime  Type = "datetime"
	Timestamp Type = "timestamp"
	Time      Type = "time"
	Year      Type = "year"
	Char      Type = "char"
	Varchar   Type = "varchar"
	Text      Type = "text" // of any size; also MariaDB's JSON
	Binary    Type = "binary"
	Varbinary Type = "varbinary"
	Blob      Type = "blob" // of any size
	Enum      Type = "enum"
	Set       Type = "set"
	JSON      Type = "json"     // MySQL's
	Geometry  Type = "geometry" // and every other spatial type
	Vector    Type = "vector"
	UUID      Type = "uuid" // these three are MariaDB's
	Inet4     Type = "inet4"
	Inet6     Type = "inet6"
)

func (t Type) integer() bool   { return integerBits[t] > 0 }
func (t Type) character() bool { return t == Char || t == Varchar || t == Text }
func (t Type) binary() bool    { return t == Binary || t == Varbinary || t == Blob }
func (t Type) labelled() bool  { return t == Enum || t == Set }

var integerBits = map[Type]int{TinyInt: 8, SmallInt: 16, MediumInt: 24, Int: 32, BigInt: 64}
