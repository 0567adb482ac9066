package plan

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dorisync/dorisync/internal/doris"
	"github.com/dorisync/dorisync/internal/doris/wire"
	"github.com/dorisync/dorisync/internal/job"
)

// Audit is a look at the source's catalog, for what Doris leaves out of its binlog.
//
// The catalog is ahead of the job, so the audit waits until the job has read up to Tip,
// and then ignores whatever a record has changed meanwhile. Doris changes its catalog a
// moment before it logs the change, so a finding counts only when two audits in a row make it.
type Audit struct {
	Catalog *doris.Catalog
	// Source and Target have the definitions of some of the tables, by source id.
	Source, Target map[int64]doris.Definition
	// Temp has the ids of the source's temporary partitions, in the tables that HasUnknownPartitions.
	Temp map[int64]bool
	// Tip is the source's newest record after all of that was read.
	Tip int64
	// Suspects are the findings of the audit before.
	Suspects map[string]bool

	taken     time.Time
	renamed   bool
	disturbed map[int64]bool
	versions  map[*Partition]int64 // ours, when the catalog was read
}

// HasUnknownPartitions reports whether the source's table has more partitions than its mirror.
func (t *Table) HasUnknownPartitions(source *wire.TableMeta) bool {
	return t.State == job.TableStreaming && source != nil && len(source.Partitions) > len(t.Target.Partitions)
}

// BeginAudit has an audit wait for the job to catch up with it.
func (s *State) BeginAudit(a *Audit) {
	a.taken = s.Now()
	a.disturbed, a.versions = map[int64]bool{}, map[*Partition]int64{}
	for _, t := range s.Tables {
		if t.State == job.TableStreaming {
			for _, p := range t.Target.Partitions {
				a.versions[p] = p.Version
			}
		}
	}
	s.audit = a
}

// Auditing reports whether an audit is waiting.
func (s *State) Auditing() bool { return s.audit != nil }

// disturb tells the waiting audit that what it saw of a table is out of date.
func (s *State) disturb(t *Table) {
	if s.audit != nil {
		s.audit.disturbed[t.ID] = true
	}
}

// A finding is a difference between the source and the state, with its remedy.
type finding struct {
	key    string
	remedy func()
}

// ConcludeAudit acts on the waiting audit, if the job has caught up with it. It returns
// the findings that the next audit has to confirm.
func (s *State) ConcludeAudit() (suspects map[string]bool, concluded bool) {
	a := s.audit
	if a == nil || s.Cursor() < a.Tip || !s.ripe(a.Tip, a.taken) {
		return nil, false
	}
	s.audit = nil
	var findings []finding
	if !a.renamed {
		findings = s.auditNames(a)
	}
	thorough := !a.renamed
	for _, t := range s.Sorted() {
		source := a.Catalog.Tables[t.ID]
		if source == nil || !t.Wanted {
			continue
		}
		if a.disturbed[t.ID] {
			thorough = thorough && t.State != job.TableStreaming
		} else if f := s.auditTable(a, t, source); f != nil {
			findings = append(findings, *f)
		}
	}
	suspects = map[string]bool{}
	for _, f := range findings {
		if a.Suspects[f.key] {
			f.remedy()
		} else {
			suspects[f.key] = true
		}
	}
	if s.Unverified && thorough && len(suspects) == 0 {
		s.Unverified = false
		s.Note("verified", "", "the tables were compared with the source after the hole in the binlog")
	}
	return suspects, true
}

func (s *State) auditNames(a *Audit) []finding {
	names := map[int64]string{}
	for id, t := range s.Tables {
		if a.Catalog.Tables[id] == nil && t.Name != "" {
			names[id] = ""
		}
	}
	for id, source := range a.Catalog.Tables {
		t := s.Tables[id]
		matters := s.TargetName(source.Name) != "" || source.Name == s.spec.Source.Table || !s.spec.IsTableJob() && !scaffolding(source.Name)
		if t == nil && matters || t != nil && t.Name != source.Name {
			names[id] = source.Name
		}
	}
	if len(names) == 0 {
		return nil
	}
	return []finding{{fmt.Sprint(names), func() {
		for id, name := range names {
			if name != "" {
				s.listed(a.Catalog.Tables[id])
			}
		}
		s.assign(names, "the name belongs to a table that the binlog never showed, as after a RESTORE or a REPLACE TABLE")
	}}}
}

func (s *State) auditTable(a *Audit, t *Table, source *wire.TableMeta) *finding {
	found := func(remedy func(), format string, args ...any) *finding {
		return &finding{key: fmt.Sprint(t.ID, " ") + fmt.Sprintf(format, args...), remedy: func() {
			if s.Tables[t.ID] == t && t.Wanted {
				remedy()
			}
		}}
	}
	recopy := func(cause string) *finding { return found(func() { s.heal(t, "%s", cause) }, "%s", cause) }
	definition, defined := a.Source[t.ID]
	if defined {
		s.NoteSuspended(t, definition)
	}
	switch {
	case t.State == job.TableGone:
		return recopy("the table is back at the source")
	case t.Hold == HoldBinlogOff && defined && definition.BinlogEnabled():
		return recopy("the source logs the table again, and changes meanwhile are in no binlog")
	case t.State != job.TableStreaming || t.Target.Barrier > a.Tip:
		return nil
	case defined && !definition.BinlogEnabled():
		return found(func() { s.stop(t, job.TableHalted, HoldBinlogOff, binlogOffCause) }, "binlog off")
	}

	if target, ok := a.Target[t.ID]; ok && defined && !t.Altering {
		sourceRollups := t.Target.Rollups
		if len(source.Partitions) > 0 {
			sourceRollups = rollups(source)
		}
		from, to := traits(definition, sourceRollups), traits(target, t.Target.Rollups)
		s.tolerate(t, from, to)
		differing := slices.DeleteFunc(differences(from, to), func(trait string) bool { return slices.Contains(t.Target.Tolerated, trait) })
		if len(differing) > 0 {
			return recopy("the two definitions differ, and no record explains it: " + differing[0])
		}
	}

	astray, cause := s.auditPartitions(a, t, source)
	if cause != "" {
		return recopy(cause)
	} else if astray == nil {
		return nil
	}
	var names []string
	for _, p := range astray {
		names = append(names, p.Name)
	}
	cause = "the binlog does not account for the source's versions of partition " + strings.Join(names, ", ")
	return found(func() { s.healPartitions(t, cause, astray...) }, "versions")
}

// auditPartitions returns the partitions that are out of lockstep, or why the table's
// partitions cannot even be paired.
func (s *State) auditPartitions(a *Audit, t *Table, source *wire.TableMeta) (astray []*Partition, cause string) {
	m := t.Target
	byID, unbound := map[int64]*Partition{}, map[string]*Partition{}
	for _, p := range m.Partitions {
		if byID[p.SourceID] = p; p.SourceID == 0 {
			unbound[p.Range] = p
		}
	}
	paired := 0
	for _, from := range source.Partitions {
		p := byID[from.ID]
		if p == nil && a.Temp[from.ID] {
			continue // older than the copy
		} else if p == nil {
			p = unbound[from.Range]
		}
		if p == nil || p.Range != from.Range || p.Range != "" && p.Name != from.Name {
			return nil, fmt.Sprintf("no record explains the source's partition %s", from.Name)
		}
		paired++
		if p.Barrier <= a.Tip && (p.Version < from.VisibleVersion || a.versions[p] > from.VisibleVersion) {
			p.SourceID, astray = from.ID, append(astray, p)
		}
	}
	if paired != len(m.Partitions) {
		return nil, "a partition is gone from the source with no record"
	}
	return astray, ""
}
