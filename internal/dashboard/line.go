package dashboard

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dorisync/dorisync/internal/job"
)

// docs/dashboard.md states these.
const (
	tolerableLag = time.Minute // beyond a job's delay
	expiryAlarm  = time.Hour   // of binlog left for a job that is behind
)

// Level says how much a job needs its operator.
type Level string

// The levels. Only Good means that the target is known to be right and current.
const (
	Bad     Level = "bad"
	Warning Level = "warning"
	Busy    Level = "busy"    // on its way to Good
	Unknown Level = "unknown" // its source has not been asked yet
	Good    Level = "good"
	Idle    Level = "idle" // it is meant to replicate no more
)

var worstFirst = []Level{Bad, Warning, Busy, Unknown, Good, Idle}

// Line is a job at one glance: whether it is good, and if not, why and what to type.
type Line struct {
	job.Summary
	Level Level `json:"level"`
	// Word is the job's health, unless its lag says more.
	Word  string `json:"word"`
	Why   string `json:"why,omitempty"`
	Steps []Step `json:"steps,omitempty"`
	// LagAt is when the source was asked, and zero if it has not been of late.
	LagAt time.Time `json:"lag_at,omitzero"`
	// EqualAt is when a verify last found all of the job equal.
	EqualAt time.Time `json:"equal_at,omitzero"`
	// Stranded marks a job that a takeover has left, of which there is no more to see.
	Stranded bool `json:"stranded,omitempty"`
}

// lineOf judges a status whose lag is as of lagAt.
func lineOf(s job.Status, lagAt time.Time) Line {
	l := Line{Summary: s.Summary(), Word: strings.ReplaceAll(string(s.Health), "_", " "), LagAt: lagAt}
	if s.Error != nil {
		l.Why = s.Error.Message
	}
	if s.Verified != nil {
		l.EqualAt = s.Verified.EqualAt
	}
	switch s.Health {
	case job.HealthStalled, job.HealthDegraded:
		l.Level = Bad
		l.explainFault(s)
	case job.HealthPaused:
		l.Level, l.Why = Warning, "the target gets no changes until the job is resumed"
		l.advise("goes on where it stopped", "resume")
	case job.HealthStopped:
		l.Level, l.Why = Idle, "the job is desynced, and writes no more"
	case job.HealthCopying, job.HealthRepairing:
		l.Level, l.Why = Busy, cmp.Or(l.Why, describeCopy(s))
		if s.Has(job.TableHalted) { // a copy of other tables can take hours, and must not hide that
			l.Level = Bad
			l.explainFault(s)
		}
	case job.HealthFinished:
		l.Level, l.Why = Good, "the snapshot is complete, and no changes follow it"
	case job.HealthAtMark:
		l.Level, l.Why = Good, "the target stays at its mark, and gets no later changes"
	default:
		l.judgeLag(s)
	}
	l.judgeCutover(s)
	if left := s.BinlogExpiresIn; left != nil && l.Level != Idle && isBehind(s) && *left < expiryAlarm.Seconds() {
		l.Level, l.Why = Bad, strings.TrimSuffix(describeExpiry(*left)+"; "+l.Why, "; ")
		if len(l.Steps) == 0 {
			l.adviseCheck()
		}
	}
	return l
}

// judgeLag is for a job whose tables all stream, which does not yet make them current.
func (l *Line) judgeLag(s job.Status) {
	switch {
	case s.Error != nil:
		l.Level, l.Word = Warning, "retrying"
	case l.LagAt.IsZero():
		l.Level = Unknown
		return
	case s.LagSeconds == nil:
		l.Level, l.Word, l.Why = Warning, "lag unknown", "the source did not tell in time how far the job is behind"
	case isBehind(s):
		l.Level, l.Word, l.Why = Warning, "behind", "the oldest change that the target lacks has waited for "+spell(*s.LagSeconds)
	default:
		if l.Level = Good; s.Holdback != nil && s.Holdback.DelaySeconds > 0 {
			l.Why = "it is kept " + spell(s.Holdback.DelaySeconds) + " behind on purpose"
		}
		return
	}
	l.adviseCheck()
}

// judgeCutover overrules the rest, since a cutover stops its job on purpose.
func (l *Line) judgeCutover(s job.Status) {
	switch c := s.Cutover; {
	case c != nil:
		l.Level, l.Word, l.Why, l.Steps = Busy, string(c.Kind), describeCutover(*c), nil
		if c.Error != "" {
			l.Level, l.Why = Bad, l.Why+": "+c.Error
		}
		l.adviseOnCutover(*c)
	case s.ReversedBy != "":
		l.Level, l.Word, l.Why, l.Steps = Idle, "reversed", "its target takes the writes now, and job "+s.ReversedBy+" replicates them back", nil
	case s.Promoted:
		l.Level, l.Word, l.Why, l.Steps = Warning, "promoted", "its target takes the writes now, and has no standby", nil
		l.advise("makes the old source the standby, once it is back", "failback")
	}
}

func isBehind(s job.Status) bool {
	allowed := tolerableLag.Seconds()
	if s.Holdback != nil {
		allowed += s.Holdback.DelaySeconds
	}
	return s.LagSeconds != nil && *s.LagSeconds > allowed
}

func tablesIn(s job.Status, states ...job.TableState) (tables []job.TableStatus) {
	for _, t := range s.Tables {
		if slices.Contains(states, t.State) {
			tables = append(tables, t)
		}
	}
	return tables
}

// describeTables tells of the first, and counts the others.
func describeTables(tables []job.TableStatus) string {
	t := tables[0]
	text := strings.TrimSuffix(fmt.Sprintf("table %s is %s: %s", t.Name, strings.ReplaceAll(string(t.State), "_", " "), t.Cause), ": ")
	if len(tables) > 1 {
		text += fmt.Sprintf(" (and %d more)", len(tables)-1)
	}
	return text
}

func describeCopy(s job.Status) string {
	waiting := tablesIn(s, job.TableCopying, job.TableRepairing)
	switch {
	case len(waiting) == 0:
		return "the target is not complete yet"
	case s.Health == job.HealthRepairing:
		return describeTables(waiting)
	}
	return fmt.Sprintf("tables still to copy: %d of %d", len(waiting), len(s.Tables))
}

func describeCutover(c job.Cutover) string {
	text := fmt.Sprintf("the %s is %s", c.Kind, c.Step)
	switch {
	case !c.Promoted.IsZero():
		return text + ", and the target takes the writes now"
	case !c.Closed.IsZero():
		return text + ", and neither side takes writes"
	}
	return text
}

func describeExpiry(seconds float64) string {
	if seconds < 1 {
		return "the source may have removed log that the job still needs"
	}
	return "in " + spell(seconds) + " the source removes log that the job still needs"
}

// spell writes a duration as a flag takes it: 1h, not 1h0m0s.
func spell(seconds float64) string {
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace((time.Duration(seconds) * time.Second).String())
}

// StrandedLine is the line of a job that a takeover has left.
func StrandedLine(s job.Stranded) Line {
	return Line{Summary: job.Summary{Name: s.Name, Kind: job.Doris}, Level: Bad, Word: "not taken over", Why: s.Problem(), Stranded: true}
}

// compareLines sorts the worst first. Lag, which always moves, has no say: rows would jump under the pointer.
func compareLines(a, b Line) int {
	return cmp.Or(slices.Index(worstFirst, a.Level)-slices.Index(worstFirst, b.Level), strings.Compare(a.Name, b.Name))
}
