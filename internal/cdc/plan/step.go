package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dorisync/dorisync/internal/doris"
	"github.com/dorisync/dorisync/internal/job"
)

// Step is one statement. It is stored before it is sent.
type Step struct {
	SQL    string `json:"sql"`
	Number int64  `json:"number"` // of its table
	// After is the table once the statement has taken effect, or nil to forget it.
	After *Table `json:"after"`
	// On is the Doris table that the statement acts on. Its Digest changes with the effect,
	// unless the statement is Repeatable.
	On         string `json:"on"`
	Repeatable bool   `json:"repeatable,omitempty"`
	// Partition is one that a swap moves into or out of On.
	Partition int64 `json:"partition,omitempty"`
	// Alters says that a recopy can do what Doris refuses to.
	Alters bool `json:"alters,omitempty"`

	// Makes and Uses name a staging table. Retires is a table for the recycler.
	Makes   string   `json:"makes,omitempty"`
	Uses    string   `json:"uses,omitempty"`
	Retires *Retired `json:"retires,omitempty"`
	Note    string   `json:"note,omitempty"`
}

// Retired is a table that has lost its place.
type Retired struct {
	Name  string `json:"name"`
	Was   string `json:"was"`
	Cause string `json:"cause"`
}

// Digest sums up what a step can change of its table, which is nil if it does not exist.
func (step *Step) Digest(info *doris.TableInfo) string {
	if info == nil {
		return "none"
	}
	var text strings.Builder
	fmt.Fprint(&text, info.Sequenced, slices.Contains(info.Partitions, step.Partition))
	for _, c := range info.Columns {
		fmt.Fprintf(&text, " %q %s %d %d", c.Name, c.Kind, c.Size, c.Scale)
	}
	return text.String()
}

// Done notes that a step has taken effect.
func (s *State) Done(step *Step) {
	t := s.Tables[step.Number]
	if step.Note != "" {
		s.Note("schema", t, "%s", step.Note)
	}
	if step.After == nil {
		s.forget(t)
		return
	}
	*t = *step.After
	s.touch(t)
}

// Refused notes that Doris will not take a step.
func (s *State) Refused(step *Step, why error) {
	switch t := s.Tables[step.Number]; {
	case !t.Followed():
		s.Note("warning", t, "table %s stays as it is, and is no longer the job's: %v", step.On, why)
		s.forget(t)
	case !t.Flowing(): // it was to make way, and is copied anew in any case
		s.Note("warning", t, "table %s stays as it is, and is no longer the job's: %v", step.On, why)
		t.Live = nil
		s.touch(t)
	case step.Alters:
		s.cannotAlter(t, why.Error())
	default:
		s.Halt(t, "%v; mend that, or give the table another target name or properties, and resume the job", why)
	}
}

// cannotAlter has a table copied into a new one. A copy of the user's own table is like the
// old one, and would need the same change.
func (s *State) cannotAlter(t *Table, why string) {
	if t.Written().Foreign {
		s.Halt(t, "%s; the job did not make table %s, so alter or drop that yourself, and resume the job", why, t.Live.Name)
	} else {
		s.Recopy(t, why)
	}
}

func (s *State) name(table string) string { return doris.Name(s.spec.Target.Database, table) }

func (s *State) targetName(t *Table) string { return s.spec.CDC.Of(t.Source.Name).Target }

// ownName returns a name for a table that is the job's own business.
func (s *State) ownName(purpose string) string {
	return "__dorisync_" + purpose + "_" + s.job.ID + "_" + s.Unique()
}

// asideName returns a name for a table or a column that has to give its own up.
func (s *State) asideName(name, why string) string {
	const longest = 64
	suffix := "_" + why + "_" + s.Unique()
	return cutText(name, longest-len(suffix)) + suffix
}

func (s *State) keepsDropped() bool { return s.spec.CDC.OnDrop == job.DropKeep }
