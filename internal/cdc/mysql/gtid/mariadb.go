package gtid

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// MariaDB is the last transaction of each domain, which stands for all before it.
type MariaDB struct{ last []ID }

func parseMariaDB(items []string) (Set, error) {
	s := new(MariaDB)
	for _, item := range items {
		domain, rest, _ := strings.Cut(item, "-")
		server, number, _ := strings.Cut(rest, "-")
		d, errDomain := strconv.ParseUint(domain, 10, 32)
		v, errServer := strconv.ParseUint(server, 10, 32)
		n, errNumber := strconv.ParseUint(number, 10, 64)
		if cmp.Or(errDomain, errServer, errNumber) != nil {
			return nil, fmt.Errorf("%q is no GTID of MariaDB's, such as 0-1-100", item)
		}
		if id := (ID{Domain: uint32(d), Server: uint32(v), Number: n}); !s.Has(id) {
			s.Add(id)
		}
	}
	return s, nil
}

func (s *MariaDB) find(domain uint32) (int, bool) {
	return slices.BinarySearchFunc(s.last, domain, func(id ID, domain uint32) int { return cmp.Compare(id.Domain, domain) })
}

// Add makes a transaction the last of its domain.
func (s *MariaDB) Add(id ID) {
	if i, found := s.find(id.Domain); found {
		s.last[i] = id
	} else {
		s.last = slices.Insert(s.last, i, id)
	}
}

// Has reports whether the transaction's domain has come that far.
func (s *MariaDB) Has(id ID) bool {
	i, found := s.find(id.Domain)
	return found && s.last[i].Number >= id.Number
}

// Covers implements Set.
func (s *MariaDB) Covers(other Set) bool {
	o, ok := other.(*MariaDB)
	return ok && !slices.ContainsFunc(o.last, func(id ID) bool { return !s.Has(id) })
}

// Append implements Set.
func (s *MariaDB) Append(dst []byte) []byte {
	for i, id := range s.last {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = id.Append(dst)
	}
	return dst
}
