package fe

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/dorisync/dorisync/internal/doris/wire"
	"github.com/dorisync/dorisync/internal/sandbox/fe/binlog"
	"github.com/dorisync/dorisync/internal/sandbox/fe/catalog"
)

// What a snapshot holds.
const (
	contentAll      = "ALL"
	contentMetadata = "METADATA_ONLY"
)

const metaVersion = 140

// jobInfo is the half of a snapshot that clients read and edit, so it has Doris's form.
type jobInfo struct {
	Name       string               `json:"name"`
	Database   string               `json:"database"`
	ID         int64                `json:"id"`
	BackupTime int64                `json:"backup_time"`
	Content    string               `json:"content"`
	Result     string               `json:"backup_result"`
	Tables     map[string]tableInfo `json:"backup_objects"`
	Others     otherObjects         `json:"new_backup_objects"`
	Backends   map[int64]int64      `json:"tablet_be_map"`
	Paths      map[int64]string     `json:"tablet_snapshot_path_map"`
	Barriers   map[int64]int64      `json:"table_commit_seq_map"`
	Aliases    map[string]string    `json:"tblalias"`
	Forced     bool                 `json:"is_force_replication_allocation"`
	Access     *sourceAccess        `json:"extra_info,omitempty"`

	MetaVersion int `json:"meta_version"`
	Major       int `json:"major_version"`
	Minor       int `json:"minor_version"`
	Patch       int `json:"patch_version"`
}

type tableInfo struct {
	ID         int64                    `json:"id"`
	Partitions map[string]partitionInfo `json:"partitions"`
}

type partitionInfo struct {
	ID      int64                `json:"id"`
	Version int64                `json:"version"`
	Indexes map[string]indexInfo `json:"indexes"`
}

type indexInfo struct {
	ID         int64              `json:"id"`
	SchemaHash int32              `json:"schema_hash"`
	Files      map[int64][]string `json:"tablets"`
	Order      []int64            `json:"tablets_order"`
}

type otherObjects struct {
	Views         []viewInfo `json:"views"`
	ODBCTables    []struct{} `json:"odbc_tables"`
	ODBCResources []struct{} `json:"odbc_resources"`
}

type viewInfo struct {
	ID   int64  `json:"id"`
	Name string `json:"name"`
}

// sourceAccess is what a client adds, for the target's backends to reach the source's.
type sourceAccess struct {
	Token    string `json:"token"`
	Backends map[int64]struct {
		IP   string `json:"ip"`
		Port int32  `json:"port"`
	} `json:"be_network_map"`
}

func (info *jobInfo) addTablets(ix *catalog.Index, tablets []*catalog.Tablet, made map[int64]tabletSnapshot) indexInfo {
	index := indexInfo{ID: ix.ID, SchemaHash: ix.SchemaHash, Files: map[int64][]string{}}
	for _, tablet := range tablets {
		s, ok := made[tablet.ID]
		index.Order, index.Files[tablet.ID] = append(index.Order, tablet.ID), append([]string{}, s.files...)
		if ok {
			info.Backends[tablet.ID], info.Paths[tablet.ID] = s.backend, s.path
		}
	}
	return index
}

func (info *jobInfo) tableNames() []string { return catalog.HashOrder(maps.Keys(info.Tables)) }

func (info *jobInfo) viewNames() []string {
	return catalog.Map(info.Others.Views, func(v viewInfo) string { return v.Name })
}

// target is the name under which a table or a view is restored.
func (info *jobInfo) target(name string) string {
	if alias, ok := info.Aliases[name]; ok {
		return alias
	}
	return name
}

// summary is the RestoreObjs of SHOW RESTORE.
func (info *jobInfo) summary() string {
	tables := catalog.Map(info.tableNames(), func(name string) fields {
		return fields{"name": name, "partition_names": append([]string{}, catalog.HashOrder(maps.Keys(info.Tables[name].Partitions))...)}
	})
	text, _ := json.MarshalIndent(fields{ // plain data, which always encodes
		"name": info.Name, "database": info.Database, "backup_time": info.BackupTime, "content": info.Content, "olap_table_list": tables,
		"view_list": info.Others.Views, "odbc_table_list": info.Others.ODBCTables, "odbc_resource_list": info.Others.ODBCResources,
	}, "", "  ")
	return string(text)
}

// snapshotOf copies a table with the named partitions, or with all. Whatever is temporary
// or being built stays behind, and so does the storage medium.
func snapshotOf(t *catalog.Table, partitions []string) *catalog.Table {
	part := *t
	part.Indexes = t.Ready()
	part.Partitions = catalog.Filter(t.Select(false), func(p *catalog.Partition) bool { return partitions == nil || catalog.HasName(partitions, p.Name) })
	copied := new(catalog.Table)
	_ = json.Unmarshal([]byte(binlog.Encode(&part)), copied) // it reads what it wrote
	for _, p := range copied.Partitions {
		p.Medium, p.AnyMedium = catalog.HDD, true
	}
	return copied
}

// snapshotMeta is the half of a snapshot that is opaque to clients. It is framed as Doris's
// is, but holds the stand-in's own tables.
type snapshotMeta struct {
	Tables map[string]*catalog.Table `json:"tblNameMap"`
}

const metaHeader = 4 // its length

func encodeMeta(tables map[string]*catalog.Table) []byte {
	text := binlog.Encode(snapshotMeta{tables})
	return append(binary.BigEndian.AppendUint32(nil, uint32(len(text))), text...)
}

// decodeSnapshot reads both halves, and checks that the meta has all that the job info lists.
func decodeSnapshot(rawMeta, rawInfo []byte) (map[string]*catalog.Table, *jobInfo, error) {
	meta, info := snapshotMeta{}, &jobInfo{}
	if err := errors.Join(json.Unmarshal(rawMeta[min(metaHeader, len(rawMeta)):], &meta), json.Unmarshal(rawInfo, info)); err != nil {
		return nil, nil, err
	}
	for _, name := range slices.Concat(info.tableNames(), info.viewNames()) {
		t := meta.Tables[name]
		if t == nil || len(t.Indexes) == 0 {
			return nil, nil, fmt.Errorf("the meta lacks table %s", name)
		}
		for part, listed := range info.Tables[name].Partitions {
			p := t.Partition(part, false)
			if p == nil || slices.ContainsFunc(t.Indexes, func(ix *catalog.Index) bool { return len(listed.Indexes[ix.Name].Order) != len(p.Tablets[ix.ID]) }) {
				return nil, nil, fmt.Errorf("the meta and the job info differ on partition %s of table %s", part, name)
			}
		}
	}
	return meta.Tables, info, nil
}

func (f *frontend) getSnapshot(ctx context.Context, req *wire.GetSnapshotRequest) (*wire.GetSnapshotResult, error) {
	c := f.cluster
	if req.SnapshotType != wire.SnapshotLocal {
		return nil, refuse("snapshot_type is not LOCAL")
	}
	if err := c.login(credentials{req.User, req.Password, peerHost(ctx)}, privSelect, req.DB, orZero(req.Table)); err != nil {
		return nil, err
	}
	j := c.snapshots[req.Label]
	if j == nil {
		return nil, failure{wire.SnapshotNotExist, fmt.Sprintf("snapshot %s not exist", req.Label)}
	}
	res := &wire.GetSnapshotResult{Meta: j.backup.meta, JobInfo: j.backup.jobInfo, Compressed: req.EnableCompress}
	if expires := j.created.Add(j.timeout); !c.old() {
		if time.Now().After(expires) {
			return nil, failure{wire.SnapshotExpired, fmt.Sprintf("snapshot %s is expired", req.Label)}
		}
		res.ExpiredAt, res.CommitSeq = expires.UnixMilli(), j.backup.commitSeq
	}
	if res.Compressed {
		res.Meta, res.JobInfo = compress(res.Meta), compress(res.JobInfo)
	}
	return res, nil
}

func compress(data []byte) []byte {
	var out bytes.Buffer
	w, _ := gzip.NewWriterLevel(&out, gzip.BestSpeed)
	_, _ = w.Write(data) // a buffer takes everything
	_ = w.Close()
	return out.Bytes()
}

func decompress(data []byte) ([]byte, error) {
	r, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(r)
}

func isCompressed(data []byte) bool { return bytes.HasPrefix(data, []byte{0x1f, 0x8b}) }
