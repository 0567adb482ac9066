package plan

import (
	"github.com/dorisync/dorisync/internal/doris"
)

// Commit is what a transaction does to the state. It is stored before the commit is sent,
// so that whoever finds it can tell what happened, even after Doris forgot the transaction.
type Commit struct {
	TxnID    int64     `json:"txn_id"`
	Seq      int64     `json:"seq"`
	Millis   int64     `json:"millis"`
	Versions []Version `json:"versions"`
}

// Version is a partition's version after a commit.
type Version struct {
	Table     int64 `json:"table"`     // at the source
	Partition int64 `json:"partition"` // on the target
	SourceID  int64 `json:"source_id"`
	Version   int64 `json:"version"`
}

// Commit describes the transaction's effect.
func (txn *Txn) Commit(id int64) Commit {
	c := Commit{TxnID: id, Seq: txn.Seq, Millis: txn.Millis}
	at := map[int64]int{}
	for _, load := range txn.Loads {
		for _, w := range load.Writes {
			if _, ok := at[w.TargetID]; !ok {
				at[w.TargetID] = len(c.Versions)
				c.Versions = append(c.Versions, Version{Table: load.Table.ID, Partition: w.TargetID, SourceID: w.SourceID})
			}
			c.Versions[at[w.TargetID]].Version = w.Version
		}
	}
	return c
}

// Tables lists the transaction's tables, each once.
func (txn *Txn) Tables() (tables []*Table) {
	seen := map[*Table]bool{}
	for _, load := range txn.Loads {
		if !seen[load.Table] {
			seen[load.Table], tables = true, append(tables, load.Table)
		}
	}
	return tables
}

// Committed enters a transaction that is visible.
func (s *State) Committed(c Commit) {
	for _, v := range c.Versions {
		m := s.Tables[v.Table].Target
		p := m.Partitions[v.Partition]
		p.SourceID, p.Version, p.LoadedAt = v.SourceID, v.Version, s.Now().Unix()
		s.touchPartition(m, p)
	}
	s.LoadAt = s.Now().UTC()
	s.Advance(c.Seq, c.Millis)
}

// TargetTables lists the target's tables that a commit writes to.
func (s *State) TargetTables(c Commit) (ids []int64) {
	seen := map[int64]bool{}
	for _, v := range c.Versions {
		if id := s.Tables[v.Table].Target.ID; !seen[id] {
			seen[id], ids = true, append(ids, id)
		}
	}
	return ids
}

// Shows reports whether the target's versions bear witness to a commit. A transaction is
// atomic, so it has either moved all of its partitions that still exist, or none.
func (s *State) Shows(c Commit, target *doris.Catalog) bool {
	versions := map[int64]int64{}
	for _, t := range target.Tables {
		for _, p := range t.Partitions {
			versions[p.ID] = p.VisibleVersion
		}
	}
	witnesses := 0
	for _, v := range c.Versions {
		if version, exists := versions[v.Partition]; exists && version < v.Version {
			return false
		} else if exists {
			witnesses++
		}
	}
	return witnesses > 0
}
