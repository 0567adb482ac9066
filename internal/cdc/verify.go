package cdc

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/dorisync/dorisync/internal/cdc/checksum"
	"github.com/dorisync/dorisync/internal/cdc/plan"
	"github.com/dorisync/dorisync/internal/cdc/source"
	"github.com/dorisync/dorisync/internal/doris"
	"github.com/dorisync/dorisync/internal/job"
	"github.com/dorisync/dorisync/internal/verify"
)

// unitRows is how many rows are compared at once, and so between two rests.
const unitRows = 500_000

// A comparer verifies a job. It knows of the job's worker only what that has stored.
type comparer struct {
	engine   *Engine
	job      job.Job
	spec     job.Spec
	source   source.Source
	querier  source.Querier
	target   *doris.Cluster
	unitRows int64

	scanners map[int]*doris.Scanner // by replica
	surveyed []*source.Table
	// missed is a position that the job has failed to reach in time. No unit waits for it again.
	missed source.Position
}

// A unit is a table's definition, or a part of its rows.
type unit struct {
	table *plan.Table // as it was when the units were listed; nil if only the source has it
	part  *checksum.Part
}

// Comparer returns what verifies a job.
func (e *Engine) Comparer(j job.Job) verify.Comparer {
	src, err := e.source(j)
	if err != nil {
		return verify.Unable(err)
	}
	querier, ok := src.(source.Querier)
	if !ok {
		src.Close()
		return verify.Unable(errors.New("the job's source cannot compute checksums"))
	}
	return &comparer{
		engine: e, job: j, spec: j.Spec.WithDefaults(), source: src, querier: querier, target: e.target(j.Spec.Target),
		unitRows: unitRows, scanners: map[int]*doris.Scanner{},
	}
}

func (c *comparer) Close() {
	c.hangUp()
	c.source.Close()
	c.target.Close()
}

func (c *comparer) Units(ctx context.Context, request job.VerifyRequest) (units []verify.Unit, err error) {
	state, err := c.engine.stored(ctx, c.job, intentItem)
	if err != nil {
		return nil, err
	} else if !state.Begun {
		return nil, errors.New("the job has yet to begin its copy")
	} else if _, err := c.survey(ctx); err != nil {
		return nil, err
	}
	known := map[string]bool{}
	for _, t := range state.Sorted() {
		if !t.Followed() || !request.Selects(t.Source.Name) {
			continue
		}
		own, err := c.unitsOf(ctx, t, request.Depth)
		if err != nil {
			return nil, err
		}
		units, known[t.Source.Name] = append(units, own...), true
	}
	for _, t := range c.surveyed {
		if !t.Shadow && !known[t.Name] && request.Selects(t.Name) {
			units = append(units, verify.Unit{Table: t.Name, Handle: unit{}})
		}
	}
	return units, nil
}

func (c *comparer) unitsOf(ctx context.Context, t *plan.Table, depth job.Depth) (units []verify.Unit, _ error) {
	whole := verify.Unit{Table: t.Source.Name, Handle: unit{table: t}}
	if t.Live != nil {
		info, err := c.target.Describe(ctx, c.spec.Target.Database, t.Live.Name)
		if err != nil {
			return nil, err
		} else if info != nil && len(info.Partitions) > 0 {
			whole.Copy = strconv.FormatInt(info.Partitions[0], 10)
		}
	}
	if depth != job.DepthKeys {
		units = append(units, whole)
	}
	if depth == job.DepthCatalog {
		return units, nil
	}
	for _, part := range c.cut(ctx, t) {
		whole.Part, whole.Handle = part.String(), unit{t, &part}
		units = append(units, whole)
	}
	return units, nil
}

// cut leaves a table in one part if anything is amiss with it. To compare that part tells what.
func (c *comparer) cut(ctx context.Context, t *plan.Table) []checksum.Part {
	if unready(t) == nil {
		if table, err := c.spell(ctx, t); err == nil {
			if parts, err := table.Cut(ctx, &sides{comparer: c, table: t}, c.unitRows); err == nil {
				return parts
			}
		}
	}
	return []checksum.Part{{}}
}

// An omitted is why a unit cannot be compared, where to try again at once would not help.
type omitted struct{ error }

func omit(format string, args ...any) error { return omitted{fmt.Errorf(format, args...)} }

func (c *comparer) Compare(ctx context.Context, u verify.Unit, depth job.Depth) (outcome verify.Outcome, err error) {
	switch own, _ := u.Handle.(unit); {
	case own.table == nil:
		err = omit("the job has yet to take the table up")
	case own.part == nil:
		outcome, err = c.compareCatalog(ctx, own.table)
	default:
		outcome, err = c.compareRows(ctx, own.table, *own.part, depth)
	}
	if reason, ok := errors.AsType[omitted](err); ok {
		outcome = verify.Omitted(reason.Error())
		outcome.OfTable, err = true, nil
	}
	return outcome, err
}

// Remedy copies the table again. Nothing tells a row that someone has written to Doris from one
// that the source has changed without logging it, so a job by itself only replaces what is missing or doubled.
func (c *comparer) Remedy(found []job.Difference, byOperator bool) (job.Order, bool) {
	overwrites := func(s job.Sample) bool { return s.Problem == job.RowExtra || s.Problem == job.RowChanged }
	if len(found) == 0 || !byOperator && slices.ContainsFunc(found, func(d job.Difference) bool {
		return len(d.Samples) == 0 || slices.ContainsFunc(d.Samples, overwrites)
	}) {
		return job.Order{}, false
	}
	return job.Order{Kind: job.CopyTable, Table: found[0].Table, Reason: job.ForVerify}, true
}
