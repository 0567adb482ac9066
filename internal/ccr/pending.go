package ccr

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dorisync/dorisync/internal/ccr/plan"
	"github.com/dorisync/dorisync/internal/doris"
	"github.com/dorisync/dorisync/internal/doris/binlog"
	"github.com/dorisync/dorisync/internal/job"
)

// pendingScan bounds one page's search through a long backlog.
const pendingScan = 20 * time.Second

// Pending lists records that a job has yet to apply.
func (e *Engine) Pending(ctx context.Context, j job.Job, live job.Report, q job.PendingQuery) (job.Pending, error) {
	page := job.Pending{Records: []job.PendingRecord{}}
	state, _, err := e.status(ctx, j, live)
	if err != nil {
		return page, err
	}
	source, release := e.cluster("source", j.Spec.Source)
	defer release()
	source.Remember(state.SourceFrontends)
	l := newLister(j.Spec, state)
	for after, began := max(q.After, state.Settled), time.Now(); ; {
		records, err := source.Binlogs(ctx, doris.Stream{Database: j.Spec.Source.Database}, after)
		if err != nil || len(records) == 0 {
			return page, err
		}
		for _, raw := range records {
			r := binlog.Decode(raw)
			if entry, ours := l.describe(r); ours && (!q.NoLoads || !plan.IsLoad(r)) {
				if len(page.Records) == q.Limit {
					page.Next = after
					return page, nil
				}
				page.Records = append(page.Records, entry)
			}
			after = r.Seq
		}
		if time.Since(began) > pendingScan {
			page.Next = after
			return page, nil
		}
	}
}

// A lister describes records in their order, and so learns the names that they give to tables.
type lister struct {
	spec   job.Spec
	state  *plan.State
	names  map[int64]string
	barred bool
}

func newLister(spec job.Spec, state *plan.State) *lister {
	l := &lister{spec: spec, state: state, names: map[int64]string{}}
	for id, t := range state.Tables {
		l.names[id] = t.Name
	}
	return l
}

// describe also reports whether the record may concern the job.
func (l *lister) describe(r binlog.Record) (_ job.PendingRecord, ours bool) {
	at := doris.Time(r.Millis).UTC()
	l.barred = l.barred || l.spec.StopAt.Bars(r.Seq, at)
	entry := job.PendingRecord{CommitSeq: r.Seq, Time: at, Type: r.Type.String(), Tables: []string{}, Detail: l.detail(r), Barred: l.barred}
	if !l.barred && !at.IsZero() && l.spec.Delay > 0 {
		entry.Due = at.Add(l.spec.Delay)
	}
	for _, id := range r.Tables {
		name, t := l.names[id], l.state.Tables[id]
		entry.Tables = append(entry.Tables, cmp.Or(name, fmt.Sprint("#", id)))
		ours = ours || t != nil && t.Wanted || l.state.TargetName(name) != "" || name == "" && !l.spec.IsTableJob()
	}
	slices.Sort(entry.Tables)
	return entry, ours || len(r.Tables) == 0
}

func (l *lister) detail(r binlog.Record) string {
	switch c := r.Change.(type) {
	case *binlog.Upsert:
		return c.Label
	case *binlog.CreateTable:
		l.names[c.TableID] = c.Name
	case *binlog.DropTable:
		l.names[c.TableID] = cmp.Or(c.Name, l.names[c.TableID])
	case *binlog.RenameTable:
		old := cmp.Or(c.Old, l.names[c.TableID])
		l.names[c.TableID] = c.Name
		return "from " + old
	case *binlog.ReplaceTable:
		l.names[c.OldID], l.names[c.NewID] = c.OldName, c.OldName
		return "with " + c.NewName
	case *binlog.AddPartition:
		return c.Partition.Name
	case *binlog.DropPartition:
		return c.Name
	case *binlog.ReplacePartitions:
		return strings.Join(c.Old, ", ")
	case *binlog.Truncate:
		if !c.Whole {
			return strings.Join(c.Partitions(), ", ")
		}
	}
	return ""
}
