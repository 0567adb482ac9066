package wire

import (
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"
)

// Name quotes an identifier.
func Name(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

// Ping finds out whether the connection is still good.
func (c *Conn) Ping() error {
	_, err := c.ask(mysql.COM_PING, nil)
	return err
}

func (c *Conn) ask(command byte, body []byte) ([]byte, error) {
	if err := c.Send(command, body); err != nil {
		return nil, err
	}
	return c.packet()
}

// Exec runs statements one by one.
func (c *Conn) Exec(statements ...string) error {
	for _, statement := range statements {
		if _, err := c.Query(statement); err != nil {
			return err
		}
	}
	return nil
}

// Query returns a small result as text, in which NULL is empty.
func (c *Conn) Query(statement string) (rows [][]string, err error) {
	reply, err := c.ask(mysql.COM_QUERY, []byte(statement))
	if err != nil || reply[0] == okHeader {
		return nil, err
	}
	types, err := c.columns()
	if err != nil {
		return nil, err
	}
	err = c.each(func(packet []byte) error {
		const null = 0xfb
		in, row := Cursor{Rest: packet}, make([]string, len(types))
		for i := range row {
			if len(in.Rest) > 0 && in.Rest[0] == null {
				in.Bytes(1)
			} else {
				row[i] = string(in.Counted())
			}
		}
		rows = append(rows, row)
		return in.fault()
	})
	return rows, err
}

// Row returns the first row of a result, which has to have one of at least that width.
func (c *Conn) Row(statement string, width int) ([]string, error) {
	rows, err := c.Query(statement)
	if err != nil {
		return nil, err
	}
	if len(rows) == 0 || len(rows[0]) < width {
		return nil, errors.New("the source has no answer to " + statement)
	}
	return rows[0], nil
}

// Value returns the first value of a result.
func (c *Conn) Value(statement string) (string, error) {
	row, err := c.Row(statement, 1)
	if err != nil {
		return "", err
	}
	return row[0], nil
}

func (c *Cursor) fault() error {
	if c.Short {
		return errMalformed
	}
	return nil
}

// each reads the packets of a list.
func (c *Conn) each(use func(packet []byte) error) error {
	for {
		packet, err := c.packet()
		if err == io.EOF { //nolint:errorlint // a wrapped one is a lost connection
			return nil
		} else if err != nil {
			return err
		}
		if err := use(packet); err != nil {
			return err
		}
	}
}

// columns reads a list of definitions, and returns their types.
func (c *Conn) columns() (types []byte, err error) {
	err = c.each(func(packet []byte) error {
		in := Cursor{Rest: packet}
		for range 6 { // the names
			in.Counted()
		}
		in.Bytes(1 + 2 + 4)
		types = append(types, byte(in.Uint(1)))
		return in.fault()
	})
	return types, err
}

// Select runs a query by the binary protocol, which keeps each bit of a float, and hands
// on the rows as they come. A cell is nil for NULL. After an error the connection is unusable.
func (c *Conn) Select(query string, use func(cells [][]byte) error) error {
	reply, err := c.ask(mysql.COM_STMT_PREPARE, []byte(query))
	if err != nil {
		return err
	}
	if len(reply) < 5 {
		return errMalformed
	}
	id := slices.Clone(reply[1:5])
	if _, err := c.columns(); err != nil {
		return err
	}
	if _, err := c.ask(mysql.COM_STMT_EXECUTE, slices.Concat(id, []byte{0, 1, 0, 0, 0})); err != nil { // no cursor, once
		return err
	}
	types, err := c.columns()
	if err != nil {
		return err
	}
	cells := make([][]byte, len(types))
	err = c.each(func(packet []byte) error {
		if err := splitRow(packet, types, cells); err != nil {
			return err
		}
		return use(cells)
	})
	if err != nil {
		return err
	}
	return c.Send(mysql.COM_STMT_CLOSE, id)
}

// widths are those of the types whose values do not start with their length.
var widths = [256]uint8{
	mysql.MYSQL_TYPE_TINY: 1, mysql.MYSQL_TYPE_SHORT: 2, mysql.MYSQL_TYPE_YEAR: 2,
	mysql.MYSQL_TYPE_INT24: 4, mysql.MYSQL_TYPE_LONG: 4, mysql.MYSQL_TYPE_FLOAT: 4,
	mysql.MYSQL_TYPE_LONGLONG: 8, mysql.MYSQL_TYPE_DOUBLE: 8,
}

func splitRow(packet, types []byte, cells [][]byte) error {
	const unusedBits = 2
	in := Cursor{Rest: packet[1:]}
	nulls := in.Bytes((len(types) + unusedBits + 7) / 8)
	for i, t := range types {
		switch {
		case Bit(nulls, i+unusedBits):
			cells[i] = nil
		case widths[t] > 0:
			cells[i] = in.Bytes(int(widths[t]))
		default:
			cells[i] = in.Counted()
		}
	}
	return in.fault()
}
