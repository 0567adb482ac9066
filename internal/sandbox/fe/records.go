package fe

import (
	"time"

	"github.com/dorisync/dorisync/internal/doris/wire"
	"github.com/dorisync/dorisync/internal/sandbox/agent"
	"github.com/dorisync/dorisync/internal/sandbox/fe/binlog"
	"github.com/dorisync/dorisync/internal/sandbox/fe/catalog"
)

type fields = binlog.Fields

func (c *Cluster) binlogSettings(dbID, tableID int64) catalog.Props {
	db := c.byID[dbID]
	if db == nil {
		return nil
	}
	if tableID == binlog.WholeDatabase {
		return db.Props
	}
	if t := db.TableByID(tableID); t != nil && t.Kind != catalog.View {
		return t.Props
	}
	return nil
}

func (c *Cluster) release() catalog.Release { return catalog.Release(c.config.Version) }

func (c *Cluster) spelling() binlog.Spelling { return binlog.Spelling{Release: c.release()} }

// record journals a change to a table or a view, and writes its binlog record.
func (c *Cluster) record(db *database, t *catalog.Table, kind wire.BinlogType, payload fields) {
	c.recordWith(db, t, kind, payload, binlog.Record{})
}

// recordWith is record for a change that has more to say in r, such as what it drops.
func (c *Cluster) recordWith(db *database, t *catalog.Table, kind wire.BinlogType, payload fields, r binlog.Record) {
	if r.CommitSeq == 0 {
		r.CommitSeq = c.journal()
	}
	r.Type, r.DBID, r.Timestamp = kind, db.ID, time.Now().UnixMilli()
	r.RemoveEnableCache = kind == wire.BinlogAlterDatabaseProperty || kind == wire.BinlogModifyTableProperty
	if t != nil {
		if c.unlogged(t) {
			return
		}
		r.TableIDs = []int64{t.ID}
	}
	if kind == wire.BinlogAddPartition || kind == wire.BinlogCreateTable || kind == wire.BinlogDropTable {
		payload["commitSeq"] = r.CommitSeq
	}
	if c.old() && !c.age(&r, &payload) {
		return
	}
	r.Data = binlog.Encode(payload)
	c.binlog.Append(&r)
}

// unlogged reports whether the binlog leaves out all records about a table. An older
// Doris does log asynchronous materialized views.
func (c *Cluster) unlogged(t *catalog.Table) bool {
	return t.Kind == catalog.AsyncView && !c.old() || t.Temporary
}

// newerKeys are the keys of each type that Doris 2.1 and 3.0 do not write.
var newerKeys = map[wire.BinlogType][]string{
	wire.BinlogCreateTable:       {"tableType", "properties"},
	wire.BinlogAlterJob:          {"rollupIndexId", "rollUpIndexName", "baseIndexId", "baseIndexName"},
	wire.BinlogModifyColumns:     {"baseIndexId", "oldIndexSchemaMap", "indexNameToId"},
	wire.BinlogReplacePartitions: {"partitionIds"},
	wire.BinlogModifyViewDef:     {"comment", "sv"},
}

// age turns a record into what an older Doris writes, and reports whether it writes one.
// 3.0 has no types above MODIFY_COMMENT, and 2.1 wraps the later ones in a BARRIER. Its renames
// do not give the old name.
func (c *Cluster) age(r *binlog.Record, payload *fields) bool {
	r.Timestamp = -1
	for _, key := range newerKeys[r.Type] {
		delete(*payload, key)
	}
	switch {
	case r.Type == wire.BinlogReplacePartitions:
		r.Drops = binlog.Dropped{}
	case r.Type < wire.BinlogRenameTable || r.Type > wire.BinlogModifyDistributionType:
	case c.release() == catalog.Release30:
		return r.Type <= wire.BinlogModifyComment
	case r.Type > wire.BinlogRecover:
		return false
	default:
		for _, key := range []string{"oT", "oR", "oP"} {
			delete(*payload, key)
		}
		*payload = fields{"dbId": r.DBID, "tableId": r.TableIDs[0], "binlogType": r.Type, "binlog": binlog.Encode(*payload)}
		r.Type = wire.BinlogBarrier
	}
	return true
}

func dropsPartitions(parts []*catalog.Partition) binlog.Record {
	return binlog.Record{Drops: binlog.Dropped{Partitions: partitionIDs(parts)}}
}

func partitionIDs(parts []*catalog.Partition) []int64 {
	return catalog.Map(parts, func(p *catalog.Partition) int64 { return p.ID })
}

func partitionNames(parts []*catalog.Partition) []string {
	return catalog.Map(parts, func(p *catalog.Partition) string { return p.Name })
}

// renamed is the payload that renames share, with the given keys filled in.
func renamed(db *database, t *catalog.Table, own fields) fields {
	payload := fields{"db": db.ID, "tb": t.ID, "ind": -1, "p": -1, "nT": "", "oT": "", "nR": "", "oR": "", "nP": "", "oP": ""}
	for key, value := range own {
		if payload[key] = value; value == nil {
			delete(payload, key)
		}
	}
	return payload
}

// collectBinlogs removes expired records, and has the backends remove their rowsets.
func (c *Cluster) collectBinlogs(now time.Time) {
	versions := map[*catalog.Partition]int64{}
	for _, r := range c.binlog.Collect(now) {
		for p, version := range r.Versions {
			versions[p] = max(versions[p], version)
		}
	}
	byBackend := map[int64][]agent.TabletVersion{}
	for p, version := range versions {
		for tablet, r := range allReplicas(p) {
			byBackend[r.Backend] = append(byBackend[r.Backend], agent.TabletVersion{TabletID: tablet.ID, Version: version})
		}
	}
	for id, tablets := range byBackend {
		c.tell(id, agent.Task{Type: agent.TaskGCBinlog, GCBinlog: &agent.GCBinlogRequest{Tablets: tablets}})
	}
}

// appendBinlog is ADMIN SET TABLE t BINLOG PROPERTIES ("type" = "n"). Doris has no
// such statement: it stands in for a later version's, which writes a type that we do not know.
func (s *stmt) appendBinlog() error {
	db, t, err := s.target()
	if err != nil {
		return err
	}
	kind := wire.BinlogType(s.Props.Int("type"))
	if kind <= wire.BinlogModifyDistributionType {
		return refuse(`give a "type" above %d, the last that Doris defines`, wire.BinlogModifyDistributionType)
	}
	s.record(db, t, kind, fields{"dbId": db.ID, "tableId": t.ID})
	return nil
}
