package checksum

import (
	"context"
	"fmt"
	"math/big"
	"math/bits"
	"strconv"
	"strings"

	"github.com/dorisync/dorisync/internal/cdc/source"
)

// mostSlices bounds how often a range is read that can be cut only by the hash of its keys.
const mostSlices = 8

// Part is some of a table's keys. Its zero value is all of them.
type Part struct {
	// The key's first column is at least from, and less than to, unless these are nil.
	from, to *big.Int
	// The key's hash leaves slice when it is divided by slices, unless that is zero.
	slice, slices int64
	lead          string
}

func (p Part) String() string {
	var words []string
	if p.from != nil {
		words = append(words, fmt.Sprint(p.lead, " >= ", p.from))
	}
	if p.to != nil {
		words = append(words, fmt.Sprint(p.lead, " < ", p.to))
	}
	if p.slices > 0 {
		words = append(words, fmt.Sprintf("slice %d of %d", p.slice+1, p.slices))
	}
	if words == nil {
		return "all rows"
	}
	return strings.Join(words, " and ")
}

// Suits reports whether a part that was cut earlier still means something for the table.
func (t *Table) Suits(p Part) bool {
	return p.from == nil && p.to == nil || t.numbered && p.lead == t.keyNames[0]
}

// Cut returns parts of at most about that many rows, which cover every key that there could be.
// It asks only Doris, for which that is cheap. Its cuts are at round numbers, so writes seldom move them.
func (t *Table) Cut(ctx context.Context, sides Sides, rows int64) ([]Part, error) {
	return t.cut(ctx, sides, Part{lead: t.keyNames[0]}, rows)
}

func (t *Table) cut(ctx context.Context, sides Sides, p Part, rows int64) ([]Part, error) {
	q := source.Query{Select: []string{"COUNT(*)"}, Where: t.target.where(selection{Part: p})}
	if t.numbered {
		q.Select = append(q.Select, "MIN("+t.target.lead+")", "MAX("+t.target.lead+")")
	}
	answer, err := single(sides.Target(ctx, q))
	if err != nil {
		return nil, err
	}
	count, err := strconv.ParseInt(answer[0], 10, 64)
	if err != nil || count <= rows {
		return []Part{p}, err
	}
	lower, upper := p, p
	if t.numbered {
		lower.to = between(answer[1], answer[2])
		upper.from = lower.to
	}
	if !t.numbered || lower.to == nil {
		return p.sliced(min(mostSlices, int64(1)<<bits.Len64(uint64((count-1)/rows)))), nil
	}
	first, err := t.cut(ctx, sides, lower, rows)
	if err != nil {
		return nil, err
	}
	rest, err := t.cut(ctx, sides, upper, rows)
	return append(first, rest...), err
}

// between returns the roundest binary number above least and up to most, or nil if there is none.
func between(least, most string) *big.Int {
	a, okA := new(big.Int).SetString(least, 10)
	b, okB := new(big.Int).SetString(most, 10)
	switch {
	case !okA || !okB || a.Cmp(b) >= 0:
		return nil
	case a.Sign() < 0 && b.Sign() >= 0:
		return new(big.Int)
	}
	below := uint(a.Xor(a, b).BitLen() - 1)
	return b.Lsh(b.Rsh(b, below), below)
}

func (p Part) sliced(n int64) (parts []Part) {
	for p.slices = n; p.slice < n; p.slice++ {
		parts = append(parts, p)
	}
	return parts
}

func single(rows [][]string, err error) ([]string, error) {
	if err != nil {
		return nil, err
	} else if len(rows) != 1 {
		return nil, fmt.Errorf("a count has returned %d rows", len(rows))
	}
	return rows[0], nil
}
