package cdc

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dorisync/dorisync/internal/cdc/checksum"
	"github.com/dorisync/dorisync/internal/cdc/plan"
	"github.com/dorisync/dorisync/internal/cdc/source"
	"github.com/dorisync/dorisync/internal/job"
	"github.com/dorisync/dorisync/internal/verify"
)

// samplesEach is how many keys are shown of each problem.
const samplesEach = 5

// spell goes by the types that Doris has now, which someone may have widened.
func (c *comparer) spell(ctx context.Context, t *plan.Table) (*checksum.Table, error) {
	info, err := c.target.Describe(ctx, c.spec.Target.Database, t.Live.Name)
	if err != nil {
		return nil, err
	} else if found := t.Live.Discrepancies(info); found != nil {
		return nil, errors.New(found[0])
	}
	config := checksum.Config{Dialect: checksum.MySQL, Source: t.Source, Held: t.Live.As(info), MaxStringBytes: c.spec.CDC.MaxStringBytes}
	if c.spec.Kind() == job.Postgres {
		config.Dialect = checksum.Postgres
	}
	if t.Unfit > 0 {
		config.Policy = c.spec.CDC.Of(t.Source.Name).OnUnfit
	}
	if config.Terms, err = c.querier.Terms(t.Source); err != nil {
		return nil, err
	}
	table, err := checksum.New(config)
	if err != nil {
		return nil, omitted{err}
	}
	return table, nil
}

func (c *comparer) compareRows(ctx context.Context, listed *plan.Table, part checksum.Part, depth job.Depth) (verify.Outcome, error) {
	t, err := c.reload(ctx, listed)
	if err != nil {
		return verify.Outcome{}, err
	}
	table, err := c.spell(ctx, t)
	if err != nil {
		return verify.Outcome{}, err
	} else if !table.Suits(part) {
		return verify.Outcome{}, omit("the table has got another key meanwhile")
	}
	result, err := table.Compare(ctx, &sides{comparer: c, table: t}, part, depth)
	if errors.Is(err, source.ErrReshaped) { // so that the next attempt knows more
		err = errors.Join(err, c.catchUp(ctx, nil))
	}
	if err == nil && result.Wrong == nil && depth.Covers(job.DepthKeys) {
		result.Wrong, err = c.doubledElsewhere(ctx, t, table, part)
	}
	outcome := outcomeOf(result)
	for _, column := range table.Opaque {
		if depth == job.DepthChecksums {
			outcome.Omissions = append(outcome.Omissions, job.Omission{Lasting: true, Reason: "column " + column + " has a type that the source cannot print exactly"})
		}
	}
	return outcome, err
}

// doubledElsewhere looks for keys that stand twice on a replica other than the first.
func (c *comparer) doubledElsewhere(ctx context.Context, t *plan.Table, table *checksum.Table, part checksum.Part) ([]job.Sample, error) {
	replicas, err := c.target.Replicas(ctx, c.spec.Target.Database, t.Live.Name)
	var result checksum.Result
	for replica := 1; replica < replicas && err == nil && result.Wrong == nil; replica++ {
		result, err = table.Compare(ctx, &sides{comparer: c, table: t, replica: replica}, part, job.DepthKeys)
	}
	return result.Wrong, err
}

func outcomeOf(result checksum.Result) verify.Outcome {
	outcome := verify.Outcome{Rows: result.Rows}
	if result.Wrong != nil {
		outcome.Differences = []job.Difference{differenceOf(result)}
	}
	if result.Restless != nil {
		outcome.Omissions = append(outcome.Omissions, job.Omission{
			Reason: "some rows change too fast to be compared, such as " + strings.Join(result.Restless, "; "),
		})
	}
	if result.Doubtful {
		outcome.Omissions = append(outcome.Omissions, job.Omission{
			Lasting: true, Reason: "some rows have a value that Doris cannot hold, and the source cannot work out what on_unfit has made of it",
		})
	}
	return outcome
}

func differenceOf(result checksum.Result) job.Difference {
	d := job.Difference{Kind: job.DuplicateKeys}
	var counts []string
	for _, problem := range []string{job.RowMissing, job.RowExtra, job.RowChanged, job.RowDoubled} {
		keys := slices.DeleteFunc(slices.Clone(result.Wrong), func(s job.Sample) bool { return s.Problem != problem })
		if len(keys) == 0 {
			continue
		} else if problem != job.RowDoubled {
			d.Kind = job.DiffersInRows
		}
		counts, d.Samples = append(counts, fmt.Sprint(len(keys), " ", problem)), append(d.Samples, keys[:min(len(keys), samplesEach)]...)
	}
	if d.Detail = "rows differ on the target: " + strings.Join(counts, ", "); result.More {
		d.Detail += ", and perhaps more"
	}
	return d
}
