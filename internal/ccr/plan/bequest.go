package plan

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/dorisync/dorisync/internal/job"
)

// Bequest says where the job stands in ccr-syncer's terms, and what those cannot express.
// With any such obstacle, ccr-syncer could go on only from a full copy.
func (s *State) Bequest() (h Heritage, obstacles []string) {
	h = Heritage{
		SourceDB: s.SourceDB, Position: max(s.Position, 0), Tables: map[int64]*Heir{},
		SourceFrontends: s.SourceFrontends, TargetFrontends: s.TargetFrontends,
		FullCopyAt: s.FullCopyAt, RepairAt: s.RepairAt, StreamingAt: s.StreamingAt, LoadAt: s.LoadAt,
	}
	switch {
	case s.ordered(job.CopyAll) || s.ordered(job.CopyTable) || s.ordered(job.RetryCopy):
		return h, []string{"it has yet to make a copy that was ordered"}
	case s.Heritage != nil:
		return h, nil
	case s.SourceDB == 0:
		return h, []string{"it has yet to make its first copy"}
	case s.spec.IsTableJob() && s.Followed() == nil:
		return h, []string{"its table is gone from the source"}
	}
	for _, t := range s.Sorted() {
		if !t.Wanted || t.Async {
			continue
		}
		if why := s.obstacle(t); why != "" {
			obstacles = append(obstacles, fmt.Sprintf("table %s %s", t.Label(), why))
			continue
		}
		h.Tables[t.ID] = &Heir{Name: t.Name, TargetID: t.Target.ID}
		if t.Seq > s.Position {
			h.Tables[t.ID].Seq = t.Seq
		}
	}
	return h, obstacles
}

func (s *State) obstacle(t *Table) string {
	switch {
	case t.State != job.TableStreaming:
		return fmt.Sprintf("is %s (%s)", t.State, cmp.Or(t.Cause, "it is new"))
	case t.Behind:
		return "is catching up after a copy"
	case t.Altering:
		return "is being altered at the source"
	case t.Target.Gapped && s.Unverified:
		return "has not been compared with the source since a hole in the binlog"
	}
	for _, p := range t.Target.Partitions {
		if p.Temp {
			return fmt.Sprintf("has the temporary partition %s, as during an INSERT OVERWRITE", p.Name)
		} else if p.Barrier > s.Position {
			return fmt.Sprintf("is catching up with its copy of partition %s", p.Name)
		}
	}
	return ""
}

// Skips lists the records ahead that the operator has ordered skipped.
func (s *State) Skips() []int64 {
	seqs := slices.Clone(s.Skip)
	for _, o := range s.job.Orders {
		if o.Kind == job.SkipBinlog {
			seqs = append(seqs, o.Seq)
		}
	}
	slices.Sort(seqs)
	return slices.DeleteFunc(slices.Compact(seqs), func(seq int64) bool { return seq <= s.Position })
}
