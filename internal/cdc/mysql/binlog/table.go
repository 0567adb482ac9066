package binlog

import (
	"fmt"

	"github.com/dorisync/dorisync/internal/cdc/mysql/wire"
)

// Storage is the form that a column's values have in the log.
type Storage uint8

// The forms. The old ones are from before MySQL 5.6.
const (
	Tiny              Storage = 1
	Short             Storage = 2
	Long              Storage = 3
	Float             Storage = 4
	Double            Storage = 5
	OldTimestamp      Storage = 7
	LongLong          Storage = 8
	Int24             Storage = 9
	Date              Storage = 10
	OldTime           Storage = 11
	OldDateTime       Storage = 12
	Year              Storage = 13
	Varchar           Storage = 15
	Bit               Storage = 16
	Timestamp         Storage = 17
	DateTime          Storage = 18
	Time              Storage = 19
	compressedBlob    Storage = 140
	compressedVarchar Storage = 141
	Vector            Storage = 242
	JSON              Storage = 245
	Decimal           Storage = 246
	Enum              Storage = 247
	Set               Storage = 248
	Blob              Storage = 252
	String            Storage = 254
	Geometry          Storage = 255
)

// Column is what a table map says of one.
type Column struct {
	Storage Storage
	// Precision is a Decimal's. Scale is that of a Decimal, or of a time.
	Precision, Scale int
	// Compressed values need Inflater.Column.
	Compressed bool
	// Name and Labels are there only under binlog_row_metadata=FULL. Labels are in the
	// column's character set.
	Name   string
	Labels []string

	// A value has size bytes, or else as many as the prefix bytes before it say.
	size, prefix int
}

// Cell takes one of the column's values.
func (c *Column) Cell(in *wire.Cursor) []byte {
	if c.prefix > 0 {
		return in.Bytes(in.Int(c.prefix))
	}
	return in.Bytes(c.size)
}

// Table is a TableMap, whose bytes are the event's.
type Table struct {
	// ID is what the rows of the same statement call the table.
	ID             uint64
	Database, Name []byte
	// Layout is the undecoded columns. It is the same for as long as they are.
	Layout []byte
}

// Table decodes a TableMap.
func (e Event) Table() (t Table, err error) {
	in := wire.Cursor{Rest: e.Body}
	t.ID = in.Uint(6)
	in.Bytes(2)
	t.Database = in.Counted()
	in.Bytes(1)
	t.Name = in.Counted()
	in.Bytes(1)
	t.Layout = in.Rest
	return t, check(&in, "table map")
}

// Columns decodes the layout.
func (t Table) Columns() ([]Column, error) {
	in := wire.Cursor{Rest: t.Layout}
	types := in.Counted()
	metadata := wire.Cursor{Rest: in.Counted()}
	columns := make([]Column, len(types))
	for i := range columns {
		if columns[i].Storage = Storage(types[i]); !columns[i].measure(&metadata) {
			return nil, fmt.Errorf("column %d has the unknown type %d", i+1, types[i])
		}
	}
	in.Bytes((len(columns) + 7) / 8) // which can be NULL
	const names, setLabels, enumLabels = 4, 5, 6
	for len(in.Rest) > 0 {
		switch kind, field := in.Int(1), (wire.Cursor{Rest: in.Counted()}); kind {
		case names:
			for i := range columns {
				columns[i].Name = string(field.Counted())
			}
		case setLabels:
			readLabels(field, columns, Set)
		case enumLabels:
			readLabels(field, columns, Enum)
		}
	}
	in.Short = in.Short || metadata.Short
	return columns, check(&in, "table map")
}

func readLabels(in wire.Cursor, columns []Column, of Storage) {
	for i := range columns {
		if c := &columns[i]; c.Storage == of {
			for n := in.Packed(); n > 0 && !in.Short; n-- {
				c.Labels = append(c.Labels, string(in.Counted()))
			}
		}
	}
}

var fixedSizes = map[Storage]int{
	Tiny: 1, Short: 2, Int24: 3, Long: 4, LongLong: 8, Year: 1, Date: 3,
	OldTime: 3, OldTimestamp: 4, OldDateTime: 8, Time: 3, Timestamp: 4, DateTime: 5,
}

// measure takes the column's share of the metadata, if its type is known.
func (c *Column) measure(metadata *wire.Cursor) bool {
	c.size = fixedSizes[c.Storage]
	switch c.Storage {
	case compressedBlob:
		c.Storage, c.Compressed = Blob, true
	case compressedVarchar:
		c.Storage, c.Compressed = Varchar, true
	}
	switch c.Storage {
	case Float, Double:
		c.size = metadata.Int(1)
	case Time, Timestamp, DateTime:
		c.Scale = metadata.Int(1)
		c.size += (c.Scale + 1) / 2
	case Decimal:
		c.Precision, c.Scale = metadata.Int(1), metadata.Int(1)
		c.size = DecimalBytes(c.Precision-c.Scale) + DecimalBytes(c.Scale)
	case Bit:
		c.size = (metadata.Int(1)+7)/8 + metadata.Int(1)
	case Blob, JSON, Geometry, Vector:
		c.prefix = metadata.Int(1)
	case Varchar:
		c.prefix = prefixBytes(metadata.Int(2))
	case String: // the real type, which lends two bits to the length
		actual, length := metadata.Int(1), metadata.Int(1)
		if c.Storage = Storage(actual | 0x30); c.Storage == String {
			c.prefix = prefixBytes(length | (^actual&0x30)<<4)
		} else {
			c.size = length
		}
	default:
		return c.size > 0
	}
	return true
}

func prefixBytes(longest int) int {
	if longest > 255 {
		return 2
	}
	return 1
}

// DecimalBytes is the room of that many digits, on one side of a decimal's point.
func DecimalBytes(digits int) int { return digits/9*4 + (digits%9+1)/2 }
