package cli

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/dorisync/dorisync/internal/job"
)

func progressOf(v job.Verification) string {
	switch {
	case v.Phase == job.PhaseRepairing:
		return "Copying " + english.Plural(len(v.Repaired), "place", "") + " again."
	case v.Total == 0:
		return "The verify has begun."
	case v.Phase == job.PhaseRechecking:
		return fmt.Sprintf("Checking the repairs: %d of %d.", v.Done, v.Total)
	}
	return fmt.Sprintf("Compared %d of %d, with %s.", v.Done, v.Total, english.Plural(len(v.Differences), "difference", ""))
}

func printVerification(out io.Writer, v job.Verification) error {
	if v.Phase != job.PhaseRepairing {
		printDifferences(out, "Repaired", v.Repaired)
	}
	printDifferences(out, "Different", v.Differences)
	for _, o := range v.NotVerified {
		fmt.Fprintln(out, "Not verified:", printable(o.String()))
	}
	for _, table := range v.Spared {
		fmt.Fprintf(out, "Not repaired: %s: it differs in more than was listed; run the repair again to be asked about that\n", printable(table))
	}
	_, err := fmt.Fprintln(out, printable(summaryOf(v)))
	return err
}

func printDifferences(out io.Writer, label string, found []job.Difference) {
	for _, d := range found {
		fmt.Fprintf(out, "%s: %s\n", label, printable(d.String()))
		for _, sample := range d.Samples {
			fmt.Fprintf(out, "  %-8s %s\n", sample.Problem, printable(sample.Key))
		}
	}
}

func summaryOf(v job.Verification) string {
	scope := "by " + string(v.Request.Depth)
	if len(v.Request.Tables) > 0 {
		scope += ", in " + job.Some(v.Request.Tables) + " alone"
	}
	if v.Rows > 0 {
		scope += ", over " + humanize.Comma(v.Rows) + " " + english.PluralWord(int(v.Rows), "row", "")
	}
	switch {
	case !v.Over():
		return progressOf(v)
	case v.Phase == job.PhaseCancelled:
		return fmt.Sprintf("Cancelled after %d of %d.", v.Done, v.Total)
	case v.Error != "":
		return "The verify failed: " + v.Error
	case v.Verdict == job.Different:
		return fmt.Sprintf("The target differs in %s, %s.", english.Plural(len(v.Differences), "place", ""), scope)
	case v.Verdict == job.Unknown:
		return fmt.Sprintf("No difference in what could be compared, %s.", scope)
	case v.Request.Depth == job.DepthKeys:
		return "No replica of the target has a unique key twice."
	}
	return fmt.Sprintf("The target equals the source, %s.", scope)
}

// verifiedOf is the line of a status.
func verifiedOf(v job.Verified) string {
	var notes []string
	if len(v.Differences) > 0 {
		notes = append(notes, "differs in "+english.Plural(len(v.Differences), "place", ""))
	}
	if verdict := string(v.Verdict); !v.At.IsZero() {
		if v.Verdict == job.Unknown {
			verdict = "not all could be compared"
		} else if v.Verdict == job.Different && len(v.Differences) > 0 {
			verdict = "last compared"
		}
		notes = append(notes, fmt.Sprintf("%s by %s at %s", verdict, v.Depth, localTime(v.At)))
	}
	if v.Phase != "" {
		notes = append(notes, fmt.Sprintf("%s, %d of %d", v.Phase, v.Done, v.Total))
	}
	return cmp.Or(strings.Join(notes, "; "), "never")
}
