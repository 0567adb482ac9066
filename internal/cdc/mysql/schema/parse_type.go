package schema

import (
	"strings"
	"unicode/utf8"
)

// The most bytes of each size of Text and Blob.
const (
	tinyBytes   = 1<<8 - 1
	plainBytes  = 1<<16 - 1
	mediumBytes = 1<<24 - 1
	longBytes   = 1<<32 - 1
)

// spellings are the names of types, with what they mean without arguments.
// Of two that start alike, the longer comes first.
var spellings = []struct {
	names  string
	column Column
}{
	{"TINYINT,INT1,BOOL,BOOLEAN", Column{Type: TinyInt}},
	{"SMALLINT,INT2", Column{Type: SmallInt}},
	{"MEDIUMINT,MIDDLEINT,INT3", Column{Type: MediumInt}},
	{"INT,INTEGER,INT4", Column{Type: Int}},
	{"BIGINT,INT8", Column{Type: BigInt}},
	{"FLOAT,FLOAT4", Column{Type: Float}},
	{"DOUBLE PRECISION,DOUBLE,FLOAT8,REAL", Column{Type: Double}},
	{"DECIMAL,DEC,NUMERIC,FIXED", Column{Type: Decimal, Precision: 10}},
	{"BIT", Column{Type: Bit, Length: 1}},
	{"YEAR,SQL_TSI_YEAR", Column{Type: Year}},
	{"VARCHAR,VARCHARACTER,CHAR VARYING,CHARACTER VARYING", Column{Type: Varchar}},
	{"CHAR,CHARACTER", Column{Type: Char, Length: 1}},
	{"NVARCHAR,NCHAR VARCHAR,NCHAR VARYING,NATIONAL VARCHAR,NATIONAL CHAR VARYING,NATIONAL CHARACTER VARYING", Column{Type: Varchar, Charset: utf8mb3}},
	{"NCHAR,NATIONAL CHAR,NATIONAL CHARACTER", Column{Type: Char, Length: 1, Charset: utf8mb3}},
	{"BINARY", Column{Type: Binary, Length: 1}},
	{"TINYBLOB", Column{Type: Blob, Length: tinyBytes}},
	{"MEDIUMBLOB,LONG VARBINARY", Column{Type: Blob, Length: mediumBytes}},
	{"LONGBLOB", Column{Type: Blob, Length: longBytes}},
	{"TINYTEXT", Column{Type: Text, Length: tinyBytes}},
	{"MEDIUMTEXT,LONG VARCHAR,LONG CHAR VARYING,LONG CHARACTER VARYING,LONG", Column{Type: Text, Length: mediumBytes}},
	{"LONGTEXT", Column{Type: Text, Length: longBytes}},
	{"POINT,LINESTRING,POLYGON,MULTIPOINT,MULTILINESTRING,MULTIPOLYGON,GEOMETRYCOLLECTION,GEOMCOLLECTION", Column{Type: Geometry}},
	{"VECTOR", Column{Type: Vector, Length: 2048}},
}

func (p *parser) typeName() Column {
	if p.mode&modeRealAsFloat != 0 && p.accept("REAL") {
		return Column{Type: Float}
	}
	if p.server.MariaDB && p.accept("JSON") {
		return Column{Type: Text, Length: longBytes, Charset: utf8mb4}
	}
	for _, s := range spellings {
		for name := range strings.SplitSeq(s.names, ",") {
			if p.accept(name) {
				return s.column
			}
		}
	}
	return Column{Type: Type(strings.ToLower(p.name()))}
}

// columnType reads a type with its arguments.
func (p *parser) columnType(d *columnDef) {
	if p.mode&(modeOracle|modeMaxDB) != 0 {
		p.fail("types have other meanings under its sql_mode")
	}
	d.Column = p.typeName()
	switch {
	case d.Type.labelled():
		p.group(plainBytes, func() { d.Labels = append(d.Labels, p.label()) })
	case !p.at("("):
	case !d.Type.known():
		p.skip()
	default:
		var args []int64
		p.group(2, func() { args = append(args, p.integer()) })
		d.setArguments(args)
	}
}

func (p *parser) label() string {
	label := strings.TrimRight(p.text(), " ")
	if !utf8.ValidString(label) {
		p.fail("a label is not valid text")
	}
	return label
}

func (d *columnDef) setArguments(args []int64) {
	switch d.Type {
	case Float, Double, Decimal:
		switch {
		case len(args) == 2 && args[0] > 0:
			d.Precision, d.Scale = int(min(args[0], 255)), int(min(args[1], 255))
		case d.Type == Decimal && args[0] > 0:
			d.Precision = int(args[0])
		case d.Type == Float && args[0] > 24: // bits
			d.Type = Double
		}
	case DateTime, Timestamp, Time:
		d.Scale = int(min(args[0], 6))
	case Bit:
		d.Length = max(args[0], 1)
	case Char, Varchar, Binary, Varbinary, Vector:
		d.Length = args[0]
	case Text, Blob:
		d.room = args[0]
	}
}

// sizeFor returns the least size of Text or Blob that holds so many bytes.
func sizeFor(bytes int64) int64 {
	for _, size := range []int64{tinyBytes, plainBytes, mediumBytes} {
		if bytes <= size {
			return size
		}
	}
	return longBytes
}
