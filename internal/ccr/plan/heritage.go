package plan

import (
	"cmp"
	"slices"
	"time"

	"github.com/dorisync/dorisync/internal/doris"
	"github.com/dorisync/dorisync/internal/job"
)

// Heritage is where a job stands, in the terms that ccr-syncer keeps. A job that was taken
// over has one until its first session has checked it against the clusters.
type Heritage struct {
	SourceDB int64 `json:"source_db"`
	TargetDB int64 `json:"target_db"`
	// Position is the last record that was applied.
	Position int64 `json:"position"`
	// Doubt is a record that was begun, and may have reached the target.
	Doubt int64 `json:"doubt,omitempty"`
	// Uncopied is why the job needs a full copy. Only Txns and what follows them count then.
	Uncopied string `json:"uncopied,omitempty"`

	Tables map[int64]*Heir `json:"tables,omitempty"` // by source id
	// PartitionSeqs gives the last record that the copy of a source partition held.
	PartitionSeqs map[int64]int64 `json:"partition_seqs,omitempty"`
	// Shadows are the source's indexes under construction.
	Shadows []int64 `json:"shadows,omitempty"`

	// Txns are the target's transactions that may not have ended, in order.
	Txns []LeftTxn `json:"txns,omitempty"`
	// LoadLabel is what a load's label has between its random start and its commit seq.
	LoadLabel string `json:"load_label,omitempty"`
	// Transfers starts the labels of the backup and the restore that may be running.
	Transfers string `json:"transfers,omitempty"`
	// Scraps are the target's tables that an unfinished copy was restoring into.
	Scraps []string `json:"scraps,omitempty"`

	SourceFrontends []doris.Frontend `json:"-"`
	TargetFrontends []doris.Frontend `json:"-"`
	// FullCopyAt, RepairAt, StreamingAt and LoadAt are as in Progress.
	FullCopyAt, RepairAt, StreamingAt, LoadAt time.Time `json:"-"`
}

// Heir is one table of a Heritage.
type Heir struct {
	// Name and TargetID may be missing, or out of date.
	Name     string `json:"name,omitempty"`
	TargetID int64  `json:"target_id,omitempty"`
	// Seq is the last record that the table holds, if that is after the Position.
	Seq int64 `json:"seq,omitempty"`
	// Staged names a finished copy on the target that may have yet to take the table's place.
	Staged string `json:"staged,omitempty"`
	// Recopy is why the table was about to be copied.
	Recopy string `json:"recopy,omitempty"`
	// Partitions restricts Recopy. Without one, they were just copied as of PartitionsSeq.
	Partitions    []string `json:"partitions,omitempty"`
	PartitionsSeq int64    `json:"partitions_seq,omitempty"`
}

// LeftTxn is a transaction on the target, and the record that it loads.
type LeftTxn struct {
	ID  int64 `json:"id"`
	Seq int64 `json:"seq,omitempty"`
	// Sent says that its commit may have been sent.
	Sent bool `json:"sent,omitempty"`
}

// Inherit returns the state of a job that is taken over.
func Inherit(j job.Job, h Heritage) *State {
	s := New(j)
	s.Heritage, s.SourceFrontends, s.TargetFrontends = &h, h.SourceFrontends, h.TargetFrontends
	if h.Uncopied != "" {
		s.Note("taken_over", "", "taken over from ccr-syncer; %s", h.Uncopied)
		return s
	}
	s.SourceDB, s.Position, s.Follows, s.Unverified = h.SourceDB, h.Position, s.spec.Source.Table, true
	s.TargetDB = h.TargetDB
	s.FullCopyAt, s.RepairAt, s.StreamingAt, s.LoadAt = h.FullCopyAt, h.RepairAt, h.StreamingAt, h.LoadAt
	s.Note("taken_over", "", "taken over from ccr-syncer at commit seq %d", h.Position)
	return s
}

// Inherited picks, from the target's tables, those that the Heritage speaks of.
func (s *State) Inherited(target *doris.Catalog) map[int64]string {
	names := map[int64]string{}
	for _, heir := range s.Heritage.Tables {
		meta := target.Tables[heir.TargetID]
		if meta == nil && s.Heritage.Uncopied == "" {
			meta = target.Named(cmp.Or(s.spec.Target.Table, heir.Name))
		}
		if meta != nil {
			names[meta.ID] = meta.Name
		}
	}
	return names
}

// heirStatuses lists the tables of a job that has yet to look at them.
func (s *State) heirStatuses() (statuses []job.TableStatus) {
	if s.Heritage == nil || s.Heritage.Uncopied != "" {
		return nil
	}
	for id, heir := range s.Heritage.Tables {
		if heir.Name != "" {
			statuses = append(statuses, job.TableStatus{
				Name: heir.Name, TargetName: cmp.Or(s.spec.Target.Table, heir.Name), SourceID: id, TargetID: heir.TargetID, Seq: heir.Seq,
				State: job.TableStreaming, Cause: "taken over from ccr-syncer, and not yet compared with the source",
			})
		}
	}
	return statuses
}

// Temporary lists the names that ccr-syncer has restored tables under for a while.
func (h *Heritage) Temporary() []string {
	names := slices.Clone(h.Scraps)
	for _, heir := range h.Tables {
		if heir.Staged != "" {
			names = append(names, heir.Staged)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Discard has a table that ccr-syncer made for itself set aside, and returns what the ledger
// has to know of it.
func (s *State) Discard(id int64, name string) Kept {
	k := kept(id, name, "left by a copy that ccr-syncer did not finish")
	if s.Displaced == nil {
		s.Displaced = map[string]string{}
	}
	s.Displaced[name], k.Names = k.Names[0], append(k.Names, name)
	s.Note("set_aside", name, "%s; the table is kept as %s until it is recycled", k.Cause, k.Names[0])
	return *k
}
