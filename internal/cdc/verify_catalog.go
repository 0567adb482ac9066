package cdc

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/dorisync/dorisync/internal/cdc/plan"
	"github.com/dorisync/dorisync/internal/cdc/source"
	"github.com/dorisync/dorisync/internal/job"
	"github.com/dorisync/dorisync/internal/verify"
)

// compareCatalog holds the job's model of a table against the source, and against Doris.
func (c *comparer) compareCatalog(ctx context.Context, listed *plan.Table) (verify.Outcome, error) {
	t, err := c.reload(ctx, listed)
	if err != nil {
		return verify.Outcome{}, err
	}
	var found []string
	if c.drift(t, c.surveyed) != "" {
		if t, found, err = c.confirmDrift(ctx, t); err != nil {
			return verify.Outcome{}, err
		}
	}
	info, err := c.target.Describe(ctx, c.spec.Target.Database, t.Live.Name)
	if err != nil {
		return verify.Outcome{}, err
	} else if found = append(found, t.Live.Discrepancies(info)...); found == nil {
		return verify.Outcome{}, nil
	}
	// The job stores what it has to do before it sends a statement.
	return verify.Differs(job.DiffersInCatalog, strings.Join(found, "; ")), c.unchanged(ctx, t)
}

func (c *comparer) survey(ctx context.Context) ([]*source.Table, error) {
	ctx, cancel := context.WithTimeout(ctx, surveyTimeout)
	defer cancel()
	tables, _, err := c.source.Survey(ctx)
	if err == nil {
		c.surveyed = tables
	}
	return tables, err
}

// confirmDrift takes the job's model at a moment between two surveys. If these agree with each
// other and not with it, no statement on its way explains that.
func (c *comparer) confirmDrift(ctx context.Context, t *plan.Table) (_ *plan.Table, found []string, _ error) {
	before, err := c.survey(ctx)
	if err != nil {
		return nil, nil, err
	} else if err := c.catchUp(ctx, nil); err != nil {
		return nil, nil, err
	} else if t, err = c.reload(ctx, t); err != nil {
		return nil, nil, err
	}
	after, err := c.survey(ctx)
	if err != nil {
		return nil, nil, err
	}
	switch drift := c.drift(t, after); {
	case drift == "" || c.drift(t, before) == "":
		return t, nil, nil
	case !slices.EqualFunc(namesakes(t, before), namesakes(t, after), sameShape):
		return nil, nil, errAltered
	case c.spec.Kind() == job.Postgres && c.spec.CDC.Start.Streams(): // whose log holds no DDL
		return nil, nil, errors.New(drift + ", and the job follows that within its reconcile_interval")
	default:
		return t, []string{drift}, nil
	}
}

// drift is empty if a survey has a table as the job knows it, in all that its rows depend on.
func (c *comparer) drift(t *plan.Table, surveyed []*source.Table) string {
	for _, change := range c.source.Relate([]*source.Table{t.Source}, namesakes(t, surveyed)) {
		switch cause := cmp.Or(change.Recopy, change.Lost, change.Halt); {
		case change.Old == nil:
		case change.New == nil:
			return "the source no longer has the table"
		case cause != "":
			return "the table has changed on the source: " + cause
		case !sameShape(change.Old, change.New):
			return "the table has another name or other columns on the source"
		}
	}
	return ""
}

// namesakes returns the surveyed tables that may be t.
func namesakes(t *plan.Table, surveyed []*source.Table) []*source.Table {
	return slices.DeleteFunc(slices.Clone(surveyed), func(s *source.Table) bool { return s.Name != t.Source.Name && s.ID != t.Source.ID })
}

func sameShape(a, b *source.Table) bool {
	return a.Name == b.Name && slices.Equal(a.Key, b.Key) &&
		slices.EqualFunc(a.Columns, b.Columns, func(x, y source.Column) bool { return x.Name == y.Name && x.Type == y.Type })
}
