package cutover

import (
	"context"
	"errors"
	"slices"

	"github.com/dorisync/dorisync/internal/ccr/plan"
	"github.com/dorisync/dorisync/internal/doris"
	"github.com/dorisync/dorisync/internal/job"
)

// What an assessment has to look for apart, since no version shows it.

// knownDifferences tells of the rows that a verify has found wrong. A reverse job takes both sides
// to be equal, so this is the last that the operator hears of them.
func (a *assessment) knownDifferences(ctx context.Context) error {
	known, err := a.Differences(ctx, a.job)
	// Someone else's write halts its table, and after the promotion each write to the target is one.
	known = slices.DeleteFunc(known, func(d job.Difference) bool { return d.Kind == job.ForeignWrite })
	if len(known) == 0 {
		return err
	}
	const found = "a verify has found the target to differ, and no repair has followed (%d in all, such as %s); "
	switch depth := a.request.Verify; {
	case a.Kind != job.Switchover:
		a.warn(found+"a %s does not mend that", len(known), known[0], a.Kind)
	case depth == job.DepthCatalog || depth == job.DepthCounts:
		a.block(found+"repair the job first, or switch with a verify of checksums, or none", len(known), known[0])
	default:
		a.warn(found+"repair the job first", len(known), known[0])
	}
	return nil
}

// leftBehind names the tables of which the source has the only copy. If the target has one of its
// own by such a name, the reverse job halts, and offers a recopy that the operator may not want.
func (a *assessment) leftBehind(ctx context.Context) error {
	var ids []int64
	for _, t := range a.state.Tables {
		// A switchover waits for a copy that is on its way.
		if t.Wanted && t.Target == nil && !t.Async && (a.job.Promoted || t.State == job.TableNotReplicated) {
			ids = append(ids, t.ID)
		}
	}
	if ids == nil {
		return nil
	}
	catalog, err := a.source.TablesByID(ctx, a.job.Spec.Source.Database, ids...)
	if errors.Is(err, doris.ErrNoDatabase) {
		return nil
	} else if err != nil || catalog.DatabaseID != a.state.SourceDB {
		return err
	}
	objects, err := a.target.Objects(ctx, a.job.Spec.Target.Database)
	var alone, contested []string
	for _, meta := range catalog.Tables {
		if objects[a.state.TargetName(meta.Name)] == 0 {
			alone = append(alone, meta.Name)
		} else {
			contested = append(contested, meta.Name)
		}
	}
	if contested != nil {
		a.warn("only the source has the rows of %s, and the target has a table of its own by that name; the reverse job halts it, and a resync would displace those rows, so rename one of the two", job.Some(contested))
	}
	if alone != nil && a.Kind == job.Failback {
		a.warn("the promoted side never got these, which stay on the old source alone: %s", job.Some(alone))
	}
	return err
}

// changedViews names the views that the old source has redefined since the job last sent them.
func (a *assessment) changedViews(ctx context.Context) error {
	var changed []string
	for name, known := range a.state.Views {
		if !known.Created {
			continue
		}
		view, err := a.source.View(ctx, a.job.Spec.Source.Database, name)
		if doris.Passing(err) {
			return err
		} else if err == nil && plan.ViewDigest(view) != known.Source {
			changed = append(changed, name)
		}
	}
	if changed != nil {
		a.warn("the old source has redefined these views, and the failback gives them the promoted side's definitions: %s", job.Some(changed))
	}
	return nil
}
