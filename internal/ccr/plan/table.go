package plan

import (
	"maps"
	"time"

	"github.com/dorisync/dorisync/internal/doris"
	"github.com/dorisync/dorisync/internal/doris/wire"
	"github.com/dorisync/dorisync/internal/job"
)

// Table is a source table, followed by its id.
type Table struct {
	ID int64 `json:"id"`
	// Name is the table's name at the job's position. It is empty once the table is dropped.
	Name   string         `json:"name"`
	Was    string         `json:"was,omitempty"`    // on the target, when it was dropped
	Wanted bool           `json:"wanted,omitempty"` // the job takes a table of this name
	State  job.TableState `json:"state"`
	Cause  string         `json:"cause,omitempty"`
	// Async marks an asynchronous materialized view, which is never replicated.
	Async bool `json:"async,omitempty"`
	Hold  Hold `json:"hold,omitempty"`

	// Seq is a record that the target holds along with all before it. For a table that is
	// Behind or not streaming it is the last one; others move with the job's position.
	Seq    int64 `json:"seq,omitempty"`
	Behind bool  `json:"behind,omitempty"`

	Target *Mirror `json:"target,omitempty"`
	// Staged is a finished copy that has yet to take Target's place.
	Staged *Mirror `json:"staged,omitempty"`
	// Create is the record's SQL for a table that has yet to be created.
	Create string `json:"create,omitempty"`

	// Altering is set while the source builds a rollup or rewrites the table, and Shadows
	// lists the indexes that a rewrite is filling.
	Altering bool    `json:"altering,omitempty"`
	Shadows  []int64 `json:"shadows,omitempty"`
	// Dynamic is the source's dynamic_partition.enable, if it changed since the copy.
	Dynamic string `json:"dynamic,omitempty"`
	// Suspended are the source's properties that the target goes without until it is promoted.
	Suspended map[string]string `json:"suspended,omitempty"`

	Repair Repair `json:"repair,omitzero"`
	// Heals counts the unplanned repairs in a row, the last of them at HealedAt.
	Heals    int       `json:"heals,omitempty"`
	HealedAt time.Time `json:"healed_at,omitzero"`
}

// Hold says what a table that is halted or not replicated is waiting for.
type Hold string

// The reasons to hold a table.
const (
	HoldForeign     Hold = "foreign"     // the operator's word, since someone else changed the target
	HoldBinlogOff   Hold = "binlog_off"  // the source to log the table's changes
	HoldCopyFailed  Hold = "copy_failed" // the operator's word to try again
	HoldUnsupported Hold = "unsupported"
)

// Repair is a table's pending copy, its first one included.
type Repair struct {
	Ordered bool `json:"ordered,omitempty"` // by the operator, so it may displace foreign rows
	// Approved says that the operator wants the copy, though not over foreign rows.
	Approved bool `json:"approved,omitempty"`
	// Partial restricts the copy to the partitions that are Stale.
	Partial    bool         `json:"partial,omitempty"`
	Copy       int64        `json:"copy,omitempty"` // the Copy that is at work on it
	NotBefore  time.Time    `json:"not_before,omitzero"`
	Attempts   int          `json:"attempts,omitempty"`
	BatchLimit int          `json:"batch_limit,omitempty"`
	Failure    *job.Failure `json:"failure,omitempty"`
}

// Mirror is a table on the target, as we last left it.
type Mirror struct {
	ID   int64  `json:"id"`
	Name string `json:"name"`
	// Barrier is the last record that the copy held when it was made.
	Barrier int64 `json:"barrier,omitempty"`
	Bytes   int64 `json:"bytes,omitempty"` // its size then
	// Fingerprint sums up the definition, so that foreign DDL shows.
	Fingerprint string `json:"fingerprint,omitempty"`
	// Tolerated are the traits in which a fresh copy differed from its source, as they do
	// between versions of Doris.
	Tolerated []string `json:"tolerated,omitempty"`
	// Indexes names the target's index for each source index id, and the base index "".
	// Doris does not log the ids of a new table's indexes, so they are learnt from its first load.
	Indexes map[int64]string `json:"indexes,omitempty"`
	Rollups []string         `json:"rollups,omitempty"`

	// Missed has, by partition id, the first load that was passed over because its rows were gone.
	Missed map[int64]int64 `json:"missed,omitempty"`

	// Inherited says that ccr-syncer made the table, and that Tolerated has yet to be found out.
	Inherited bool `json:"inherited,omitempty"`
	// Foreign says that somebody else has changed the table.
	Foreign bool `json:"foreign,omitempty"`
	// Gapped says that records about it were lost. Columns may have come and gone unseen,
	// and then the two sides would number the next one differently.
	Gapped bool `json:"gapped,omitempty"`

	// Unparsed says that the FE does not know the expressions of the table's synchronous
	// materialized views, and would refuse loads after a failover.
	Unparsed bool `json:"unparsed,omitempty"`

	Partitions map[int64]*Partition `json:"-"` // by target id; each is an item of its own
}

// Partition is a partition on the target, and its version in lockstep with the source's.
type Partition struct {
	ID int64 `json:"id"`
	// SourceID is zero for a partition made by CREATE or TRUNCATE, until a load or an audit tells.
	SourceID int64  `json:"source_id,omitempty"`
	Name     string `json:"name"`
	Range    string `json:"range,omitempty"` // empty for an unpartitioned table
	Temp     bool   `json:"temp,omitempty"`
	Version  int64  `json:"version"`
	// LoadedAt is the Unix time of the job's last load into it.
	LoadedAt int64 `json:"loaded_at,omitempty"`
	// Barrier is the last record that a copy of this partition alone held.
	Barrier int64 `json:"barrier,omitempty"`
	Buckets int   `json:"buckets,omitempty"`
	// Stale marks a partition under repair, whose version a restore may change at any time.
	Stale bool `json:"stale,omitempty"`
	// Hollow marks a temporary partition whose loads were passed over, because the source
	// had already overwritten them again.
	Hollow bool `json:"hollow,omitempty"`
}

// Label names a table for people.
func (t *Table) Label() string {
	if t.Name == "" && t.Target != nil {
		return t.Target.Name
	}
	return t.Name
}

func (t *Table) awaitsCopy() bool {
	return (t.State == job.TableCopying || t.State == job.TableRepairing) && t.Staged == nil && t.Create == ""
}

// Observed is a table as the target shows it.
type Observed struct {
	Meta       *wire.TableMeta
	Definition doris.Definition
}

// observe takes over the outcome of our own DDL.
func (m *Mirror) observe(o Observed) {
	m.ID, m.Name, m.Fingerprint = o.Meta.ID, o.Meta.Name, fingerprint(o.Definition)
	if len(o.Meta.Partitions) > 0 {
		m.Rollups = rollups(o.Meta)
	}
	partitions := map[int64]*Partition{}
	for _, seen := range o.Meta.Partitions {
		p := m.Partitions[seen.ID]
		if p == nil {
			p = &Partition{ID: seen.ID, Range: seen.Range, Version: 1}
		}
		if p.Name = seen.Name; len(seen.Indexes) > 0 {
			p.Buckets = len(seen.Indexes[0].Tablets)
		}
		partitions[p.ID] = p
	}
	m.Partitions = partitions
	maps.DeleteFunc(m.Missed, func(id, _ int64) bool { return partitions[id] == nil })
}

// partition finds a partition by its name at the source. That of an unpartitioned table
// bears the table's name, which differs on the target.
func (m *Mirror) partition(name string, temp bool) *Partition {
	for _, p := range m.Partitions {
		if p.Temp == temp && (p.Name == name || (p.Range == "" && !temp)) {
			return p
		}
	}
	return nil
}

func (m *Mirror) partitioned() bool {
	for _, p := range m.Partitions {
		return p.Range != ""
	}
	return true
}

func (m *Mirror) hasRange(text string) bool {
	return m.has(func(p *Partition) bool { return p.Range == text })
}

func (m *Mirror) hasTemp() bool { return m.has(func(p *Partition) bool { return p.Temp }) }

func (m *Mirror) has(match func(*Partition) bool) bool {
	for _, p := range m.Partitions {
		if match(p) {
			return true
		}
	}
	return false
}

// Tablets counts the tablets of a table, which is what reading its layout costs.
func Tablets(t *wire.TableMeta) (n int) {
	for _, p := range t.Partitions {
		for _, index := range p.Indexes {
			n += len(index.Tablets)
		}
	}
	return n
}
