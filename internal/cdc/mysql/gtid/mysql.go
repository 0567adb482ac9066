package gtid

import (
	"cmp"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// MySQL is ranges of transactions, by their origin.
type MySQL struct{ origins []origin }

type origin struct {
	name  string
	spans []span // in order, with gaps between them
}

type span struct{ first, last uint64 }

var (
	uuidPattern = regexp.MustCompile(`^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)
	tagPattern  = regexp.MustCompile(`^[a-z_][a-z0-9_]{0,31}$`)
)

// parseMySQL reads items such as uuid:1-5:7:tag:1-3.
func parseMySQL(items []string) (Set, error) {
	s := new(MySQL)
	for _, item := range items {
		uuid, parts, _ := strings.Cut(item, ":")
		name, ok, bareTag := uuid, uuidPattern.MatchString(uuid), false
		for part := range strings.SplitSeq(parts, ":") {
			r, isSpan := parseSpan(part)
			if isSpan {
				s.add(name, r)
			} else {
				name, ok = uuid+":"+part, ok && !bareTag && tagPattern.MatchString(part)
			}
			bareTag = !isSpan
		}
		if !ok || bareTag {
			return nil, fmt.Errorf("%q is no GTID set of MySQL's, such as 3e11fa47-71ca-11e1-9e33-c80aa9429562:1-100", item)
		}
	}
	return s, nil
}

func parseSpan(text string) (span, bool) {
	from, to, isRange := strings.Cut(text, "-")
	if !isRange {
		to = from
	}
	first, errFirst := strconv.ParseUint(from, 10, 63)
	last, errLast := strconv.ParseUint(to, 10, 63)
	return span{first, last}, errFirst == nil && errLast == nil && 0 < first && first <= last
}

func (s *MySQL) find(name string) (int, bool) {
	return slices.BinarySearchFunc(s.origins, name, func(o origin, name string) int { return strings.Compare(o.name, name) })
}

// reaching returns the index of the first span that goes as far as n.
func (o *origin) reaching(n uint64) int {
	i, _ := slices.BinarySearchFunc(o.spans, n, func(r span, n uint64) int { return cmp.Compare(r.last, n) })
	return i
}

func (s *MySQL) add(name string, r span) {
	at, found := s.find(name)
	if !found {
		s.origins = slices.Insert(s.origins, at, origin{name: name})
	}
	o := &s.origins[at]
	from := o.reaching(r.first - 1)
	to := from
	for ; to < len(o.spans) && o.spans[to].first <= r.last+1; to++ {
		r = span{min(r.first, o.spans[to].first), max(r.last, o.spans[to].last)}
	}
	o.spans = slices.Replace(o.spans, from, to, r)
}

func (s *MySQL) has(name string, r span) bool {
	at, found := s.find(name)
	if !found {
		return false
	}
	o := &s.origins[at]
	i := o.reaching(r.last)
	return i < len(o.spans) && o.spans[i].first <= r.first
}

// Add implements Set.
func (s *MySQL) Add(id ID) { s.add(id.Origin, span{id.Number, id.Number}) }

// Has implements Set.
func (s *MySQL) Has(id ID) bool { return s.has(id.Origin, span{id.Number, id.Number}) }

// Covers implements Set.
func (s *MySQL) Covers(other Set) bool {
	o, ok := other.(*MySQL)
	return ok && !slices.ContainsFunc(o.origins, func(o origin) bool {
		return slices.ContainsFunc(o.spans, func(r span) bool { return !s.has(o.name, r) })
	})
}

// Append implements Set.
func (s *MySQL) Append(dst []byte) []byte {
	for i, o := range s.origins {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = append(dst, o.name...)
		for _, r := range o.spans {
			if dst = strconv.AppendUint(append(dst, ':'), r.first, 10); r.last > r.first {
				dst = strconv.AppendUint(append(dst, '-'), r.last, 10)
			}
		}
	}
	return dst
}

// Binary returns the set as a request for the binlog has it. The form with tags is used
// only where it is needed, as servers before 8.3 do not know it.
func (s *MySQL) Binary() []byte {
	tagged := slices.ContainsFunc(s.origins, func(o origin) bool { return strings.Contains(o.name, ":") })
	count := uint64(len(s.origins))
	if tagged {
		count = 1<<56 | count<<8 | 1
	}
	b := binary.LittleEndian.AppendUint64(nil, count)
	for _, o := range s.origins {
		uuid, tag, _ := strings.Cut(o.name, ":")
		b, _ = hex.AppendDecode(b, []byte(strings.ReplaceAll(uuid, "-", ""))) // it has matched uuidPattern
		if tagged {
			b = append(append(b, byte(len(tag)<<1)), tag...)
		}
		b = binary.LittleEndian.AppendUint64(b, uint64(len(o.spans)))
		for _, r := range o.spans {
			b = binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(b, r.first), r.last+1)
		}
	}
	return b
}

// AppendUUID adds 16 bytes in their usual text.
func AppendUUID(dst, uuid []byte) []byte {
	for _, size := range [...]int{4, 2, 2, 2} {
		dst, uuid = append(hex.AppendEncode(dst, uuid[:size]), '-'), uuid[size:]
	}
	return hex.AppendEncode(dst, uuid)
}
