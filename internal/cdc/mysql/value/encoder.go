// Package value writes the values of MySQL and MariaDB as the CDC engine wants them. The
// log and a query's result hold a value in different bytes, which lead to the same text.
package value

import (
	"encoding/base64"
	"errors"
	"fmt"
	"math/bits"
	"slices"
	"strconv"

	"github.com/dorisync/dorisync/internal/cdc/mysql/binlog"
	"github.com/dorisync/dorisync/internal/cdc/mysql/charset"
	"github.com/dorisync/dorisync/internal/cdc/mysql/schema"
	"github.com/dorisync/dorisync/internal/cdc/mysql/wire"
)

var (
	// ErrInvalid says that bytes are no text in their character set. They are added as they are.
	ErrInvalid = errors.New("the bytes are no text in their character set")
	// ErrOldFormat is for MariaDB's own fractions of seconds, whose size the log does not tell.
	ErrOldFormat = errors.New("its format is that of MariaDB 5.3; set mysql56_temporal_format=ON, and run ALTER TABLE ... FORCE")
	// ErrMasked is for a label of which the server has told only a part.
	ErrMasked = errors.New("its label shows a question mark, which may stand for a character such as an emoji; " +
		"convert the column to VARCHAR or to utf8mb3, or set binlog_row_metadata=FULL if the server has it, and copy the table again")

	errMalformed = errors.New("the value does not fit its type")
)

// Encoder adds the text of a cell that is not NULL to dst.
type Encoder func(dst, cell []byte) ([]byte, error)

// storages has the forms that each type may have in the log.
var storages = map[schema.Type][]binlog.Storage{
	schema.TinyInt: {binlog.Tiny}, schema.SmallInt: {binlog.Short}, schema.MediumInt: {binlog.Int24},
	schema.Int: {binlog.Long}, schema.BigInt: {binlog.LongLong}, schema.Bit: {binlog.Bit},
	schema.Float: {binlog.Float}, schema.Double: {binlog.Double}, schema.Decimal: {binlog.Decimal},
	schema.Date: {binlog.Date}, schema.Year: {binlog.Year}, schema.Time: {binlog.Time, binlog.OldTime},
	schema.DateTime: {binlog.DateTime, binlog.OldDateTime}, schema.Timestamp: {binlog.Timestamp, binlog.OldTimestamp},
	schema.Char: {binlog.String}, schema.Varchar: {binlog.Varchar}, schema.Text: {binlog.Blob},
	schema.Binary: {binlog.String}, schema.Varbinary: {binlog.Varchar}, schema.Blob: {binlog.Blob},
	schema.Enum: {binlog.Enum}, schema.Set: {binlog.Set}, schema.JSON: {binlog.JSON}, schema.Geometry: {binlog.Geometry},
	schema.Vector: {binlog.Vector, binlog.Varchar}, // MySQL's, MariaDB's
	schema.UUID:   {binlog.String}, schema.Inet4: {binlog.String}, schema.Inet6: {binlog.String},
}

// Agree returns how a table map contradicts the definition of a column, if it does.
func Agree(c *schema.Column, logged *binlog.Column) error {
	if forms, known := storages[c.Type]; known && !slices.Contains(forms, logged.Storage) {
		return fmt.Errorf("it is known as %s, and logged as type %d", c.Type, logged.Storage)
	}
	switch logged.Storage {
	case binlog.OldTime, binlog.OldDateTime, binlog.OldTimestamp:
		if c.Scale > 0 {
			return ErrOldFormat
		}
	case binlog.Decimal, binlog.Time, binlog.DateTime, binlog.Timestamp:
		if logged.Precision != c.Precision || logged.Scale != c.Scale {
			return errors.New("it is logged with another number of digits")
		}
	}
	return nil
}

// Logged returns the encoder for a column's cells in the log. The two have to Agree.
func Logged(server schema.Server, c *schema.Column, logged *binlog.Column) (Encoder, error) {
	switch c.Type {
	case schema.Decimal:
		return func(dst, cell []byte) ([]byte, error) { return appendDecimal(dst, cell, c.Precision, c.Scale) }, nil
	case schema.Year:
		return loggedYear, nil
	case schema.Date, schema.DateTime, schema.Timestamp, schema.Time:
		return temporal(c, loggedMoments[logged.Storage]), nil
	case schema.Enum, schema.Set:
		encode, err := labelled(c, logged.Labels)
		if c.Masked && len(logged.Labels) == 0 {
			encode = refuseMasked(encode)
		}
		return encode, err
	case schema.JSON:
		return printer{old: server.Version < 80000}.appendCell, nil
	case schema.Binary:
		return padded(int(c.Length), appendBase64), nil
	case schema.UUID:
		return padded(16, appendUUID), nil
	case schema.Inet4:
		return padded(4, appendInet4), nil
	case schema.Inet6:
		return padded(16, appendInet6), nil
	}
	encode, err := Selected(c)
	if !logged.Compressed {
		return encode, err
	}
	var inflater binlog.Inflater
	return func(dst, cell []byte) ([]byte, error) {
		plain, err := inflater.Column(cell)
		if err != nil {
			return dst, err
		}
		return encode(dst, plain)
	}, err
}

// Selected returns the encoder for a column's cells in the binary protocol, from a session
// that is in UTC and converts no text.
func Selected(c *schema.Column) (Encoder, error) {
	switch c.Type {
	case schema.TinyInt, schema.SmallInt, schema.MediumInt, schema.Int, schema.BigInt, schema.Year:
		if c.Unsigned {
			return appendUnsigned, nil
		}
		return appendSigned, nil
	case schema.Bit:
		return appendBits, nil
	case schema.Float, schema.Double:
		return appendFloat, nil
	case schema.Decimal:
		return selectedDecimal, nil
	case schema.Date, schema.DateTime, schema.Timestamp:
		return temporal(c, selectedDate), nil
	case schema.Time:
		return temporal(c, selectedTime), nil
	case schema.Char, schema.Varchar, schema.Text, schema.Enum, schema.Set:
		return text(c.Charset)
	case schema.JSON:
		return selectedJSON, nil
	case schema.UUID, schema.Inet4, schema.Inet6:
		return text("utf8mb4")
	case schema.Binary, schema.Varbinary, schema.Blob, schema.Geometry:
		return appendBase64, nil
	case schema.Vector:
		return appendVector, nil
	}
	return nil, fmt.Errorf("the type %s is not supported; exclude the column", c.Type)
}

func text(name string) (Encoder, error) {
	decoder, ok := charset.Lookup(name)
	if !ok {
		return nil, fmt.Errorf("the character set %s is not supported; convert the column to utf8mb4, or exclude it", name)
	}
	return func(dst, cell []byte) ([]byte, error) {
		dst, ok := decoder.Append(dst, cell)
		if !ok {
			return dst, ErrInvalid
		}
		return dst, nil
	}, nil
}

func appendBase64(dst, cell []byte) ([]byte, error) {
	return base64.StdEncoding.AppendEncode(dst, cell), nil
}

// padded gives a value the trailing zeros that the log leaves out.
func padded(size int, encode Encoder) Encoder {
	whole := make([]byte, size)
	return func(dst, cell []byte) ([]byte, error) {
		if len(cell) > size {
			return dst, errMalformed
		}
		clear(whole[copy(whole, cell):])
		return encode(dst, whole)
	}
}

// labelled prefers the log's labels, as a definition cannot show every character.
func labelled(c *schema.Column, logged []string) (Encoder, error) {
	labels := c.Labels
	if decoder, ok := charset.Lookup(c.Charset); ok && len(logged) > 0 {
		labels = make([]string, len(logged))
		for i, raw := range logged {
			label, ok := decoder.Append(nil, []byte(raw))
			if labels[i] = string(label); !ok {
				return nil, fmt.Errorf("its label %s is no text in %s", strconv.Quote(raw), c.Charset)
			}
		}
	}
	if c.Type == schema.Set {
		return func(dst, cell []byte) ([]byte, error) { return appendSet(dst, wire.LittleEndian(cell), labels) }, nil
	}
	labels = slices.Concat([]string{""}, labels) // what a lax session stores for a wrong value
	return func(dst, cell []byte) ([]byte, error) {
		if i := wire.LittleEndian(cell); i < uint64(len(labels)) {
			return append(dst, labels[i]...), nil
		}
		return dst, errMalformed
	}, nil
}

func refuseMasked(encode Encoder) Encoder {
	return func(dst, cell []byte) ([]byte, error) {
		out, err := encode(dst, cell)
		if schema.Doubtful(string(out[len(dst):])) {
			return dst, ErrMasked
		}
		return out, err
	}
}

func appendSet(dst []byte, members uint64, labels []string) ([]byte, error) {
	if members>>len(labels) != 0 {
		return dst, errMalformed
	}
	for start := len(dst); members != 0; members &= members - 1 {
		if len(dst) > start {
			dst = append(dst, ',')
		}
		dst = append(dst, labels[bits.TrailingZeros64(members)]...)
	}
	return dst, nil
}
