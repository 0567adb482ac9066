package job

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// Severity says what a finding means for a job.
type Severity string

// The severities.
const (
	SeverityError     Severity = "error"     // the job would be refused
	SeverityWarning   Severity = "warning"   // it would be accepted, but may stall, or leave something out
	SeverityUnchecked Severity = "unchecked" // the check could not tell
	SeverityFixed     Severity = "fixed"
	SeverityNote      Severity = "note"
)

// Finding is one thing that a check of a job's servers has to say.
type Finding struct {
	Severity Severity `json:"severity"`
	// Topic is one word for what was checked.
	Topic  string `json:"topic"`
	Found  string `json:"found"`
	Remedy string `json:"remedy,omitempty"`
}

func (f Finding) String() string {
	if f.Remedy == "" {
		return f.Found
	}
	return f.Found + "; " + f.Remedy
}

// Findings are in the order in which they were made.
type Findings []Finding

// Add makes a finding of a sentence whose format reads "what was found; the remedy".
// The arguments may hold semicolons of their own.
func (f *Findings) Add(severity Severity, topic, format string, args ...any) {
	const seam = "\x00;"
	found, remedy, _ := strings.Cut(fmt.Sprintf(strings.Replace(format, "; ", seam, 1), args...), seam)
	*f = append(*f, Finding{severity, topic, found, remedy})
}

// AddText is Add for a finished sentence.
func (f *Findings) AddText(severity Severity, topic, text string) {
	found, remedy, _ := strings.Cut(text, "; ")
	*f = append(*f, Finding{severity, topic, found, remedy})
}

// Warn adds a warning.
func (f *Findings) Warn(topic, format string, args ...any) {
	f.Add(SeverityWarning, topic, format, args...)
}

// Refuse adds an error.
func (f *Findings) Refuse(topic, format string, args ...any) {
	f.Add(SeverityError, topic, format, args...)
}

// Skip says what could not be checked.
func (f *Findings) Skip(topic, format string, args ...any) {
	f.Add(SeverityUnchecked, topic, format, args...)
}

// Has reports whether any finding is of that severity.
func (f Findings) Has(severity Severity) bool {
	return slices.ContainsFunc(f, func(finding Finding) bool { return finding.Severity == severity })
}

// Verdict returns the errors, a line each, or else the first events of a new job.
func (f Findings) Verdict() (events []Event, refusal error) {
	for _, finding := range f {
		kind := string(finding.Severity)
		switch finding.Severity {
		case SeverityError:
			refusal = errors.Join(refusal, errors.New(finding.String()))
		case SeverityNote:
			kind = finding.Topic
		}
		events = append(events, Event{Time: time.Now().UTC(), Kind: kind, Message: finding.String()})
	}
	if refusal != nil {
		return nil, refusal
	}
	return events, nil
}

// Checkup is the outcome of a check.
type Checkup struct {
	// OK says that no finding is an error.
	OK       bool     `json:"ok"`
	Findings Findings `json:"findings"`
}

// Checkup sorts the findings, the gravest first.
func (f Findings) Checkup() Checkup {
	order := []Severity{SeverityError, SeverityWarning, SeverityUnchecked, SeverityFixed, SeverityNote}
	sorted := append(Findings{}, f...)
	slices.SortStableFunc(sorted, func(a, b Finding) int { return slices.Index(order, a.Severity) - slices.Index(order, b.Severity) })
	return Checkup{OK: !f.Has(SeverityError), Findings: sorted}
}

// Some lists the first few of some names for a finding, and counts the others.
func Some(names []string) string {
	const shown = 10
	if names = slices.Sorted(slices.Values(names)); len(names) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
	}
	return strings.Join(names, ", ")
}
