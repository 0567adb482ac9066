package cli

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/dorisync/dorisync/internal/job"
)

// sayOnce prints a line unless it has been printed before.
func (c *cutoverCommand) sayOnce(format string, args ...any) {
	if line := printable(fmt.Sprintf(format, args...)); !c.said[line] {
		c.said[line] = true
		fmt.Fprintln(c.prose(), line)
	}
}

func (c *cutoverCommand) printPlan(p job.Cutover) error {
	for _, blocker := range p.Blockers {
		c.sayOnce("Blocked: %s", blocker)
	}
	switch {
	case len(p.Blockers) > 0:
		return nil
	case p.Kind == job.Switchover:
		c.sayOnce("The switchover closes %s to writes, promotes %s, and starts the job %s the other way.", p.Source, p.Target, p.Reverse)
	case p.Kind == job.Failover:
		c.sayOnce("The failover stops the job for good, and promotes %s.", p.Target)
		c.printPosition(p)
	case len(p.Divergences) == 0:
		c.sayOnce("The failback starts the job %s from %s to %s. Nothing has diverged, so nothing is copied or discarded.", p.Reverse, p.Target, p.Source)
	default:
		c.sayOnce("The failback starts the job %s from %s to %s, and discards this from the latter:", p.Reverse, p.Target, p.Source)
		if err := printDivergences(c.prose(), p.Divergences); err != nil {
			return err
		}
	}
	c.printWarnings(p)
	return nil
}

func (c *cutoverCommand) printPosition(p job.Cutover) {
	c.sayOnce("The target holds the source as of %s, commit seq %d.", localTime(p.SourceTime), p.SourceSeq)
	for _, t := range p.Doubts {
		c.sayOnce("But not the table %s, which is %s: %s", t.Name, words(t.State), t.Cause)
	}
}

func (c *cutoverCommand) printWarnings(p job.Cutover) {
	for _, warning := range p.Warnings {
		c.sayOnce("Warning: %s", warning)
	}
}

func printDivergences(out io.Writer, divergences []job.Divergence) error {
	w := newTable(out)
	for _, d := range divergences {
		fmt.Fprintf(w, "\n%s\n", printable(fmt.Sprintf("%s: %s; %s", d.Table, d.Cause, describeRemedy(d))))
		for _, write := range d.Writes {
			when, rows := "-", ""
			if !write.Time.IsZero() {
				when = localTime(write.Time)
			}
			if write.Rows > 0 {
				rows = fmt.Sprint("rows: ", write.Rows)
			}
			fmt.Fprintf(w, "  %s\tcommit seq %d\t%s\t%s\t%s\n", when, write.Seq, write.Kind, printable(write.Label), rows)
		}
		if more := d.Total - len(d.Writes); more > 0 {
			fmt.Fprintf(w, "  and %d more\n", more)
		}
	}
	fmt.Fprintln(w)
	return w.Flush()
}

func describeRemedy(d job.Divergence) string {
	var parts []string
	if d.Partitions != nil {
		parts = append(parts, "recopy partition "+strings.Join(d.Partitions, ", "))
	}
	if d.Surplus != nil {
		parts = append(parts, "drop partition "+strings.Join(d.Surplus, ", "))
	}
	return cmp.Or(strings.Join(parts, "; "), map[job.Remedy]string{job.RecopyTable: "recopy the table", job.SetAside: "set the table aside"}[d.Remedy])
}

var stepWords = map[job.CutoverStep]string{
	job.StepVerifying: "Verifying.",
	job.StepPreparing: "Turning on the target's binlog, and checking the way back.",
	job.StepDraining:  "Closing the source to writes, and draining the job.",
	job.StepSettling:  "Settling the job's last step.",
	job.StepPromoting: "Handing the target's tables over.",
	job.StepDemoting:  "Marking the old source's tables as a standby's.",
	job.StepWaiting:   "Keeping the old source closed while the writers move; --reopen ends that.",
	job.StepReopening: "Reopening the old source.",
	job.StepReversing: "Starting the reverse job.",
	job.StepAborting:  "Aborting.",
	job.StepAborted:   "Aborted.",
}

func (c *cutoverCommand) printProgress(p job.Cutover) {
	switch {
	case p.Promoted.IsZero():
	case p.Kind == job.Switchover:
		c.sayOnce("Promoted: send the writes to %s now. They were paused for %s.", p.Target, p.Promoted.Sub(p.Closed).Round(time.Millisecond))
	default:
		c.printPosition(p)
		c.sayOnce("Promoted: send the writes to %s now.", p.Target)
	}
	if p.Step != job.StepDone {
		c.sayOnce("%s", stepWords[p.Step])
	}
	if p.Error != "" && !p.Over() {
		c.sayOnce("  %s", p.Error)
	}
	c.printWarnings(p)
	switch {
	case p.Step != job.StepDone:
	case p.Kind == job.Failover:
		c.sayOnce("Done. When the source is back, 'dorisync failback' makes it the standby.")
	case p.Kind == job.Failback:
		c.sayOnce("Done. Once the job %s is streaming, a switchover of it moves the writes back.", p.Reverse)
	default:
		for _, d := range p.Divergences {
			c.sayOnce("Changed on the old source after the promotion: %s", d.Table)
		}
		c.sayOnce("Done. The job %s replicates to %s.", p.Reverse, p.Source)
	}
}

// cutoverFact is a status's line about a cutover, or is empty.
func cutoverFact(s job.Status) string {
	switch {
	case s.Cutover != nil:
		return strings.TrimSuffix(fmt.Sprintf("%s, %s: %s", s.Cutover.Kind, s.Cutover.Step, s.Cutover.Error), ": ")
	case s.ReversedBy != "":
		return "the target is promoted, and the job " + s.ReversedBy + " replicates the other way"
	case s.Promoted:
		return "the target is promoted, and has no standby until a failback"
	}
	return ""
}
