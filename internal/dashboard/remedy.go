package dashboard

import (
	"slices"
	"strings"

	"github.com/dorisync/dorisync/internal/job"
)

// A remedy is the command for a message that no retry will end. A status keeps only the text of
// a failure, so it is known as in docs/troubleshooting.md, to which a test holds these.
type remedy struct {
	message, does, verb string
	flags               []string
}

const (
	copiesAll = "copies every table again, after asking"
	lacksKey  = "it has no primary key" // a remedy too, but its command names the table
)

var remedies = []remedy{
	{"the source's log no longer continues from the job's position", copiesAll, "resync", nil},
	{"was replaced by another of that name", "if that was meant, " + copiesAll, "resync", nil},
	{"the source does not log this table", "turns the binlog on, and the table is copied again", "check", []string{"--fix"}},
	{"and it names no table; upgrade dorisync", "lists the record, and those behind it", "pending", []string{"--no-loads"}},
	{"before the job reached its mark", "tells how to clear the mark", "update", []string{"--help"}},
}

// adviseOn reports whether the message has a remedy.
func (l *Line) adviseOn(message string) bool {
	i := slices.IndexFunc(remedies, func(r remedy) bool { return strings.Contains(message, r.message) })
	if i >= 0 {
		l.advise(remedies[i].does, remedies[i].verb, remedies[i].flags...)
	}
	return i >= 0
}

func (l *Line) adviseCheck() {
	l.adviseOnLogin()
	l.advise("tests both sides, and names each problem with its remedy", "check")
}

// explainFault puts first the step that most needs taking.
func (l *Line) explainFault(s job.Status) {
	if !l.adviseOn(l.Why) && s.Health == job.HealthStalled {
		l.adviseCheck()
		if s.Kind == job.Doris && s.LagSeconds == nil && !l.LagAt.IsZero() && !refusedLogin.MatchString(l.Why) {
			l.advise("if the source is lost, shows what the target holds, and changes nothing", "failover", "--dry-run")
		}
	}
	if v := s.Verified; v != nil && len(v.Differences) > 0 {
		l.advise("copies again what differs, after asking", "repair")
	}
	if blocked := s.Blocked(); len(blocked) > 0 {
		l.Why = strings.TrimPrefix(l.Why+"; "+describeTables(blocked), "; ")
		l.adviseOnTable(blocked[0])
	}
	if len(l.Steps) == 0 {
		l.adviseCheck()
	}
}

func (l *Line) adviseOnTable(t job.TableStatus) {
	if strings.Contains(t.Cause, lacksKey) {
		l.advise("names a key: put a unique column for COLUMN", "update", "--key", job.ShellWord(t.Name+".COLUMN"))
	}
	switch known := l.adviseOn(t.Cause); {
	case t.Retryable:
		l.advise("tries the table again, once the cause is gone", "resume")
	case !known && t.State != job.TableGone:
		l.add("replaces the target's table with a new copy, after asking", "resync", nil, l.Name, t.Name)
	}
}

func (l *Line) adviseOnCutover(c job.Cutover) {
	l.advise("follows it", string(c.Kind), "--watch")
	switch {
	case c.Step == job.StepWaiting:
		l.advise("lets the old source take writes again now, once its writers have moved", string(c.Kind), "--reopen")
	case c.Error != "" && c.Promoted.IsZero() && c.Step != job.StepAborting:
		l.advise("calls it off, if that is still possible", string(c.Kind), "--abort")
	}
}
