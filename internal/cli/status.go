package cli

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/dorisync/dorisync/internal/job"
)

// shownEvents is how many of the newest events a status in words ends with.
const shownEvents = 5

func statusCommand() *cobra.Command {
	c := newJobCommand(&cobra.Command{
		Use:     "status JOB",
		Short:   "Show how a job and each of its tables are doing",
		Example: "  dorisync status shop\n  dorisync status shop --watch\n  dorisync status shop --json\n  dorisync status shop --settings",
	}, 1, 1)
	settings := c.Flags().Bool("settings", false, "print the job's settings instead, as JSON and without its secrets")
	watch := c.Flags().BoolP("watch", "w", false, "show each change, until interrupted")
	c.MarkFlagsMutuallyExclusive("settings", "watch")
	c.RunE = func(_ *cobra.Command, args []string) error {
		path := jobPath(args[0])
		if *watch {
			return watchStatus(c, args[0])
		} else if *settings {
			path, c.asJSON = jobPath(args[0], "settings"), true
		}
		return ask(c, http.MethodGet, path, nil, c.printStatus)
	}
	return c.Command
}

func (c *jobCommand) printStatus(out io.Writer, s job.Status) error {
	return cmp.Or(printStatusWith(out, s, new(gauge).drawCopy(s, time.Now())), c.printAdvice(out, s))
}

// printStatusWith takes the bar of the job's copy, if it is copying.
func printStatusWith(out io.Writer, s job.Status, bar string) error {
	w := newTable(out)
	for _, fact := range factsOf(s) {
		fmt.Fprintf(w, "%s\t%s\n", fact[0], printable(fact[1]))
	}
	if bar != "" {
		fmt.Fprintf(w, "Copy\t%s\n", bar)
	}
	if len(s.Tables) > 0 {
		fmt.Fprintln(w, "\nTABLE\tTARGET\tSTATE\tNOTE")
	}
	for _, t := range s.Tables {
		fmt.Fprintf(w, "%s\t%s\t%s\t%s\n", printable(t.Name), cmp.Or(printable(t.TargetName), "-"), words(t.State), printable(noteOn(t, s.Verified)))
	}
	if len(s.Events) > 0 {
		fmt.Fprintln(w, "\nTIME\tEVENT\tMESSAGE")
	}
	for _, e := range s.Events[max(0, len(s.Events)-shownEvents):] {
		fmt.Fprintf(w, "%s\t%s\t%s\n", localTime(e.Time), e.Kind, describeEvent(e))
	}
	return w.Flush()
}

// factsOf returns the lines above the tables, as a label and a text each.
func factsOf(s job.Status) (facts [][2]string) {
	add := func(label, format string, args ...any) {
		facts = append(facts, [2]string{label, fmt.Sprintf(format, args...)})
	}
	add("Job", "%s, from %s", s.Name, s.Kind)
	add("Health", "%s", s.Health)
	if s.Error != nil {
		add("Error", "%s (since %s)", s.Error.Message, localTime(s.Error.Since))
	}
	if t := s.Throttled; t.Cause != "" {
		add("Throttled", "%s (since %s)", t.Message, localTime(t.Since))
	}
	facts = append(facts, holdbackFacts(s.Holdback)...)
	if fact := cutoverFact(s); fact != "" {
		add("Cutover", "%s", fact)
	}
	if s.LagSeconds == nil && s.State == job.Running && s.Health == job.HealthStreaming {
		add("Lag", "unknown: the source did not tell it in time")
	} else {
		add("Lag", "%s", seconds(s.LagSeconds))
	}
	if !s.SourceTime.IsZero() {
		add("Reached", "%s", localTime(s.SourceTime))
	}
	if s.BinlogExpiresIn != nil {
		add("Log expires in", "%s", seconds(s.BinlogExpiresIn))
	}
	if stream := s.Stream; stream == nil {
		add("Commit seq", "%d", s.CommitSeq)
	} else {
		add("Position", "%s", cmp.Or(stream.Position, "-"))
		add("Loaded", "%s changes in %s batches", humanize.Comma(stream.Rows), humanize.Comma(stream.Batches))
		if stream.RetainedBytes != nil {
			add("WAL held", "%s", byteSize(*stream.RetainedBytes))
		}
		if stream.OnePhase {
			add("Loads", "one-phase, since this Doris refuses two; the fence against a displaced node is weaker")
		}
	}
	if s.Verified != nil {
		add("Verified", "%s", verifiedOf(*s.Verified))
	}
	if s.Held.Count > 0 {
		add("Recycler", "%s, %s", english.Plural(s.Held.Count, "entry", ""), byteSize(s.Held.Bytes))
	}
	add("Node", "%s", cmp.Or(s.Node, "-"))
	return facts
}

func noteOn(t job.TableStatus, v *job.Verified) string {
	var notes []string
	if t.Cause != "" {
		notes = append(notes, t.Cause)
	} else if v != nil && slices.ContainsFunc(v.Differences, func(d job.Difference) bool { return d.Table == t.Name }) {
		notes = append(notes, "differs from the source")
	}
	if copying := t.State == job.TableCopying || t.State == job.TableRepairing; copying && t.CopiedRows+t.EstimatedRows > 0 {
		notes = append(notes, fmt.Sprintf("%s of about %s rows", humanize.Comma(t.CopiedRows), humanize.Comma(max(t.CopiedRows, t.EstimatedRows))))
	}
	if t.UnfitValues > 0 {
		notes = append(notes, "unfit values: "+humanize.Comma(t.UnfitValues))
	}
	return strings.Join(notes, "; ")
}

func describeEvent(e job.Event) string {
	if strings.Contains(e.Message, e.Table) {
		return printable(e.Message)
	}
	return printable(e.Table + ": " + e.Message)
}
