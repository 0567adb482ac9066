package cutover

import (
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/dorisync/dorisync/internal/ccr/plan"
	"github.com/dorisync/dorisync/internal/doris"
	"github.com/dorisync/dorisync/internal/job"
)

// What a job's state says about a cutover, with no cluster asked.

var autoIncrement = regexp.MustCompile("^\\s*`[^`]+` \\w+(\\(\\d+\\))? (NOT )?NULL AUTO_INCREMENT")

// notePosition enters how far the target has come.
func notePosition(c *job.Cutover, state *plan.State) {
	c.SourceSeq, c.SourceTime, c.Doubts = state.Settled, doris.Time(state.SourceMillis).UTC(), state.Doubts()
	if c.SourceTime.IsZero() { // no record has come since the copy began
		c.SourceTime = state.FullCopyAt
	}
}

// blockers lists why a job cannot make a cutover of that kind.
func blockers(j job.Job, kind job.CutoverKind, state *plan.State) []string {
	if why := wrongMoment(j, kind, state); why != "" {
		return []string{why}
	} else if kind != job.Switchover {
		return nil
	}
	var list []string
	for _, t := range state.Doubts() {
		// What the job mends by itself in a moment, the drain waits for. A new table takes only a CREATE.
		table := state.Tables[t.SourceID]
		if waitsForOperator(j.Spec, t) || t.State == job.TableCopying && table.Create == "" || table.Altering {
			list = append(list, describe(t))
		}
	}
	if state.Warning != "" {
		list = append(list, state.Warning)
	}
	return list
}

func wrongMoment(j job.Job, kind job.CutoverKind, state *plan.State) string {
	other := j.Cutover != nil && j.Cutover.Kind != kind
	switch {
	case j.ReversedBy != "":
		return fmt.Sprintf("the job's target was promoted, and the job %s replicates the other way; switch with that one", j.ReversedBy)
	case other && (kind != job.Failover || j.Promoted):
		return fmt.Sprintf("a %s of the job is under way; wait for it, or abort it", j.Cutover.Kind)
	case kind == job.Failback && !j.Promoted:
		return "the job's target has not been promoted; a failback follows a failover"
	case kind == job.Failback:
		return ""
	case j.Promoted:
		return "the job's target is promoted already; a failback makes the old source its standby"
	case state.Heritage != nil:
		return "the job has not run since it was taken over from ccr-syncer; 'dorisync desync' hands its tables over as they are"
	case anyTable(state) == 0:
		return "the job has no table on the target yet"
	case kind == job.Switchover && j.Spec.HoldsBack():
		return "the job is behind on purpose, and cannot be drained; update it with --delay 0 --stop-at '' first"
	case kind == job.Switchover && j.State() != job.Running:
		return fmt.Sprintf("the job is %s, and has to run to be drained", j.State())
	}
	return ""
}

// waitsForOperator tells the doubts that time does not clear. A database job sets a table that is
// gone aside by itself.
func waitsForOperator(spec job.Spec, t job.TableStatus) bool {
	return t.State == job.TableHalted || t.State == job.TableAwaitingApproval || t.State == job.TableGone && spec.IsTableJob()
}

func describe(t job.TableStatus) string {
	return fmt.Sprintf("table %s is %s: %s", t.Name, strings.ReplaceAll(string(t.State), "_", " "), t.Cause)
}

// unsettled says what a job has yet to do for the records that it has read, or is empty.
func unsettled(state *plan.State) string {
	switch doubts := state.Doubts(); {
	case len(doubts) > 0:
		return "the job: " + describe(doubts[0])
	case !state.InStep():
		return "the job's copies and audits to end"
	case state.ViewsDue || state.Owing():
		return "the job to run its last statements"
	}
	return ""
}

func quotaIsOne(spec job.Spec) string {
	return "the source database's transaction quota is 1, as during another switchover; wait for that one, or run " +
		doris.SetTxnQuota(spec.Source.Database, 10000)
}

// warnings lists what the operator has to see to beside a cutover.
func warnings(spec job.Spec, c job.Cutover, state *plan.State) (list []string) {
	add := func(format string, args ...any) { list = append(list, fmt.Sprintf(format, args...)) }
	switch c.Kind {
	case job.Failback:
		return nil
	case job.Failover:
		add("whatever the source took after commit seq %d (%s) is not on the target; a failback lists it", c.SourceSeq, c.SourceTime.Format(time.RFC3339))
		add("the source is not told, and takes writes if it is up or comes back; keep the writers away from it")
	case job.Switchover:
		if spec.IsTableJob() || len(spec.Include)+len(spec.Exclude) > 0 {
			add("the transaction quota is the database's, so the source's other tables in %s refuse writes too until it is reopened", spec.Source.Database)
		}
	}
	add("users, roles and grants are not replicated, nor are routine loads, scheduled jobs and catalogs; the target needs its own")
	var absent, unparsed []string
	for _, t := range state.Status(nil).Tables {
		if t.State == job.TableNotReplicated && state.TargetName(t.Name) != "" {
			absent = append(absent, t.Name)
		} else if table := state.Tables[t.SourceID]; table != nil && table.Target != nil && table.Target.Unparsed {
			unparsed = append(unparsed, t.TargetName)
		}
	}
	if absent != nil {
		add("these are not replicated, and stay on the source alone: %s", job.Some(absent))
	}
	if unparsed != nil {
		add("the target refuses loads until the synchronous materialized views of these are dropped and created again: %s", job.Some(unparsed))
	}
	return list
}
