package checksum

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/dorisync/dorisync/internal/cdc/source"
)

// A selection is the keys of a part whose hash leaves one of the buckets when it is divided by
// the modulus. With no buckets it is the whole part.
type selection struct {
	Part
	modulus int64
	buckets []int64
	// leads, if any, are literals for the first column of each such key. They let an index find it.
	leads []string
}

func (s side) where(in selection) string {
	var all []string
	if in.from != nil {
		all = append(all, fmt.Sprint(s.lead, " >= ", in.from))
	}
	if in.to != nil {
		all = append(all, fmt.Sprint(s.lead, " < ", in.to))
	}
	if in.leads != nil {
		all = append(all, s.lead+" IN ("+strings.Join(in.leads, ", ")+")")
	}
	if in.buckets != nil {
		numbers := make([]string, len(in.buckets))
		for i, bucket := range in.buckets {
			numbers[i] = strconv.FormatInt(bucket, 10)
		}
		all = append(all, s.bucket(in.modulus)+" IN ("+strings.Join(numbers, ", ")+")")
	} else if in.slices > 0 {
		all = append(all, fmt.Sprint(s.bucket(in.slices), " = ", in.slice))
	}
	if s.skipped != nil {
		all = append(all, flag(anyOf(s.skipped...))+" = 0")
	}
	if all == nil {
		return "TRUE"
	}
	return strings.Join(all, " AND ")
}

func (s side) bucket(modulus int64) string { return fmt.Sprint(s.digest(s.key), " % ", modulus) }

// A sum stands for the rows of a bucket. Its zero value is none. Hashes are added, and so two
// rows that are alike do not cancel out.
type sum struct {
	rows   int64
	hashes string
}

// A tally is one side's answer for a bucket. Only that for a single key has more than a sum.
type tally struct {
	sum
	doubt bool
	key   []string
}

type tallies map[int64]tally

// everyKey is the modulus that gives each key a bucket of its own.
const everyKey = 1 << hashBits

// A reader asks one side.
type reader struct {
	side
	ask func(context.Context, source.Query) ([][]string, error)
}

func (r reader) count(ctx context.Context, p Part) (int64, error) {
	answer, err := single(r.ask(ctx, source.Query{Select: []string{"COUNT(*)"}, Where: r.where(selection{Part: p})}))
	if err != nil {
		return 0, err
	}
	return strconv.ParseInt(answer[0], 10, 64)
}

func (r reader) tally(ctx context.Context, in selection, modulus int64) (tallies, error) {
	q := source.Query{Where: r.where(in), Grouped: true}
	q.Select = []string{r.bucket(modulus), "COUNT(*)", "SUM(" + r.digest(slices.Concat(r.key, r.values)) + ")"}
	if modulus == everyKey {
		q.Select = append(q.Select, "MAX("+flag(anyOf(r.doubt...))+")")
		for _, column := range r.shown {
			q.Select = append(q.Select, "MIN("+column+")")
		}
	}
	rows, err := r.ask(ctx, q)
	if err != nil {
		return nil, err
	}
	found := make(tallies, len(rows))
	for _, row := range rows {
		bucket, badBucket := strconv.ParseInt(row[0], 10, 64)
		count, badCount := strconv.ParseInt(row[1], 10, 64)
		if badBucket != nil || badCount != nil || row[2] == "" {
			return nil, fmt.Errorf("a server has answered %q where it should have a checksum", row[:3])
		}
		t := tally{sum: sum{count, row[2]}}
		if modulus == everyKey {
			t.doubt, t.key = row[3] == "1", row[4:]
		}
		found[bucket] = t
	}
	return found, nil
}

// differing returns the buckets whose sums differ, in order.
func differing(a, b tallies) []int64 {
	buckets := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	buckets = slices.DeleteFunc(buckets, func(bucket int64) bool { return a[bucket].sum == b[bucket].sum })
	slices.Sort(buckets)
	return slices.Compact(buckets)
}

// doubles asks for keys that stand on several rows. They are grouped by their text, since Doris
// would drop a grouping by the columns of a unique key.
func (s side) doubles(p Part, most int) source.Query {
	q := source.Query{Where: s.where(selection{Part: p}), Grouped: true, Repeated: most}
	q.Select = []string{"CONCAT_WS(',', " + strings.Join(s.key, ", ") + ")"}
	for _, column := range s.shown {
		q.Select = append(q.Select, "MIN("+column+")")
	}
	return q
}
