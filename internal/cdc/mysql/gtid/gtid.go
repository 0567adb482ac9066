// Package gtid has the sets of transactions that MySQL and MariaDB tell their place by.
package gtid

import (
	"strconv"
	"strings"
)

// ID names a transaction.
type ID struct {
	// Origin is MySQL's uuid or uuid:tag, in lower case.
	Origin string
	// Domain and Server are MariaDB's.
	Domain, Server uint32
	// Number is zero for a transaction that has no GTID.
	Number uint64
}

// Append adds the ID as its server prints it.
func (id ID) Append(dst []byte) []byte {
	if id.Origin != "" {
		dst = append(append(dst, id.Origin...), ':')
	} else {
		dst = append(strconv.AppendUint(dst, uint64(id.Domain), 10), '-')
		dst = append(strconv.AppendUint(dst, uint64(id.Server), 10), '-')
	}
	return strconv.AppendUint(dst, id.Number, 10)
}

// Set is a *MySQL or a *MariaDB.
type Set interface {
	Add(ID)
	Has(ID) bool
	// Covers reports whether the set holds all of another.
	Covers(Set) bool
	// Append adds the set's text, which has no spaces.
	Append(dst []byte) []byte
}

// Parse reads a set as a server prints it.
func Parse(text string, mariaDB bool) (Set, error) {
	items := strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return strings.ContainsRune(", \t\r\n", r) })
	if mariaDB {
		return parseMariaDB(items)
	}
	return parseMySQL(items)
}

// Text returns a set as its server would print it.
func Text(s Set) string { return string(s.Append(nil)) }
