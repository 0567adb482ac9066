package checksum

import (
	"context"
	"slices"

	"github.com/dorisync/dorisync/internal/job"
)

// These bound an answer, and with it the memory of a comparison.
const (
	// width is how many buckets a part has at first, and how many a query names.
	width = 1024
	// fan is how many buckets one is divided into if it has too many rows to list.
	fan      = 16
	listRows = width * fan
)

// Result is how a part has compared.
type Result struct {
	Rows int64 // on the source
	// Wrong are keys that are proved to differ. The search ends with the first that it finds, and
	// More says that it had not come to the end by then.
	Wrong []job.Sample
	More  bool
	// Restless are a few of the keys that never kept still for long enough.
	Restless []string
	// Doubtful says that some rows differ whose values the table's policy may have changed.
	Doubtful bool
}

type comparison struct {
	*Table
	Result
	sides    Sides
	from, to reader
}

// Compare compares a part at any depth but the catalog's.
func (t *Table) Compare(ctx context.Context, sides Sides, p Part, depth job.Depth) (Result, error) {
	c := &comparison{Table: t, sides: sides, from: reader{t.source, sides.Source}, to: reader{t.target, sides.Target}}
	if depth != job.DepthChecksums {
		c.from.values, c.to.values = nil, nil
	}
	var err error
	switch depth {
	case job.DepthKeys:
		err = c.findDoubles(ctx, p)
	case job.DepthCounts:
		err = c.compareCounts(ctx, p)
	default:
		err = c.narrow(ctx, selection{Part: p}, max(p.slices, 1)*width)
	}
	return c.Result, err
}

// compareCounts goes by the keys if the counts differ, as they do under most writes.
func (c *comparison) compareCounts(ctx context.Context, p Part) (err error) {
	if c.Rows, err = c.from.count(ctx, p); err != nil {
		return err
	}
	if held, err := c.to.count(ctx, p); err != nil || held == c.Rows {
		return err
	}
	return c.narrow(ctx, selection{Part: p}, max(p.slices, 1)*width)
}

// findDoubles needs no source, as no write explains a key that Doris has twice.
func (c *comparison) findDoubles(ctx context.Context, p Part) error {
	const most = 100
	q := c.to.doubles(p, most)
	rows, err := c.sides.Target(ctx, q)
	for _, row := range rows {
		c.Wrong = append(c.Wrong, job.Sample{Key: c.name(row[1:]), Problem: job.RowDoubled})
	}
	c.More = len(rows) == most
	return err
}

// narrow sums a selection up by a modulus, and follows the buckets that differ down to their keys.
// The first look does not wait for the job, so a table at rest costs two queries.
func (c *comparison) narrow(ctx context.Context, in selection, modulus int64) error {
	first := in.buckets == nil
	from, err := c.from.tally(ctx, in, modulus)
	if err == nil && !first {
		err = c.sides.CatchUp(ctx, nil)
	}
	if err != nil {
		return err
	}
	to, err := c.to.tally(ctx, in, modulus)
	if err != nil {
		return err
	}
	if first {
		c.Rows = 0
		for _, t := range from {
			c.Rows += t.rows
		}
	}
	for buckets := range slices.Chunk(differing(from, to), width) {
		if c.Wrong != nil {
			c.More = true
			break
		}
		var rows int64
		for _, bucket := range buckets {
			rows += max(from[bucket].rows, to[bucket].rows)
		}
		switch next := (selection{Part: in.Part, modulus: modulus, buckets: buckets}); {
		case modulus == everyKey:
			err = c.watch(ctx, next, from, to)
		case rows <= listRows:
			err = c.narrow(ctx, next, everyKey)
		default:
			err = c.narrow(ctx, next, min(modulus*fan, everyKey))
		}
		if err != nil {
			return err
		}
	}
	return nil
}
