package doris

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"slices"

	"github.com/dorisync/dorisync/internal/doris/wire"
)

// Snapshot is a finished backup: the metadata that a restore needs. The data stays on
// the source's BEs until the target's BEs fetch it.
type Snapshot struct {
	Tables map[int64]SnapshotTable // by source table id
	// MetaSize and InfoSize are the bytes received, which Thrift's limits have to allow.
	MetaSize, InfoSize int

	meta       []byte // opaque
	compressed bool   // applies to meta
	bare       bool   // it holds only metadata
	info       map[string]json.RawMessage
	backendOf  map[int64]int64   // by tablet
	pathOf     map[int64]string  // by tablet
	tabletsOf  map[int64][]int64 // by table
}

// SnapshotTable is one table in a snapshot. It holds exactly the records up to Barrier.
type SnapshotTable struct {
	Name       string                       `json:"-"`
	Barrier    int64                        `json:"-"`
	ID         int64                        `json:"id"`
	Partitions map[string]SnapshotPartition `json:"partitions"`
}

// SnapshotPartition is one partition in a snapshot, with its indexes by name.
type SnapshotPartition struct {
	ID      int64 `json:"id"`
	Version int64 `json:"version"`
	Indexes map[string]struct {
		ID int64 `json:"id"`
	} `json:"indexes"`
}

// Snapshot fetches the finished backup of that label.
func (c *Cluster) Snapshot(ctx context.Context, database, label string) (*Snapshot, error) {
	req := &wire.GetSnapshotRequest{
		User: c.config.User, Password: c.password(), DB: database, Table: new(""),
		Label: label, SnapshotName: label, SnapshotType: wire.SnapshotLocal, EnableCompress: true,
	}
	res, err := call(ctx, c, max(bulkTimeout, c.config.CallTimeout), "getSnapshot", req, func(r *wire.GetSnapshotResult) wire.Status { return r.Status })
	if err != nil {
		return nil, err
	}
	s, err := parseSnapshot(res)
	if err != nil {
		return nil, fmt.Errorf("snapshot %s: unreadable job info: %w", label, err)
	}
	return s, nil
}

func parseSnapshot(res *wire.GetSnapshotResult) (s *Snapshot, err error) {
	s = &Snapshot{
		Tables: map[int64]SnapshotTable{}, MetaSize: len(res.Meta), InfoSize: len(res.JobInfo),
		meta: res.Meta, compressed: res.Compressed,
	}
	raw := res.JobInfo
	if res.Compressed {
		if raw, err = gunzip(raw); err != nil {
			return nil, err
		}
	}
	var info struct {
		Content  string                   `json:"content"`
		Objects  map[string]SnapshotTable `json:"backup_objects"`
		Barriers map[int64]int64          `json:"table_commit_seq_map"`
		Backends map[int64]int64          `json:"tablet_be_map"`
		Paths    map[int64]string         `json:"tablet_snapshot_path_map"`
	}
	if err := errors.Join(json.Unmarshal(raw, &info), json.Unmarshal(raw, &s.info)); err != nil {
		return nil, err
	}
	if s.tabletsOf, err = tabletsByTable(s.info["backup_objects"]); err != nil {
		return nil, err
	}
	for name, t := range info.Objects {
		t.Name, t.Barrier = name, info.Barriers[t.ID]
		if s.bare = info.Content == "METADATA_ONLY"; s.bare {
			t.Partitions = nil
		} else if t.Barrier == 0 {
			return nil, fmt.Errorf("table %s has no commit seq", name)
		}
		s.Tables[t.ID] = t
	}
	s.backendOf, s.pathOf = info.Backends, info.Paths
	return s, nil
}

func tabletsByTable(objects json.RawMessage) (map[int64][]int64, error) {
	var tables map[string]struct {
		ID         int64
		Partitions map[string]struct {
			Indexes map[string]struct {
				Tablets []int64 `json:"tablets_order"`
			}
		}
	}
	err := json.Unmarshal(objects, &tables)
	tablets := map[int64][]int64{}
	for _, table := range tables {
		for _, partition := range table.Partitions {
			for _, index := range partition.Indexes {
				tablets[table.ID] = append(tablets[table.ID], index.Tablets...)
			}
		}
	}
	return tablets, err
}

// Release deletes a snapshot's files, but for those of some tables, from the source's BEs,
// where they would keep disk pinned for two days. It gives up on a BE at its first failure.
func (c *Cluster) Release(ctx context.Context, s *Snapshot, spare []int64) error {
	backends, err := c.Backends(ctx)
	if err != nil {
		return err
	}
	failures := map[int64]error{}
	for table, tablets := range s.tabletsOf {
		if slices.Contains(spare, table) {
			continue
		}
		for _, tablet := range tablets {
			if b, ok := backends[s.backendOf[tablet]]; ok && !s.bare && failures[b.ID] == nil {
				failures[b.ID] = c.release(ctx, b, s.pathOf[tablet])
			}
		}
	}
	return errors.Join(slices.Collect(maps.Values(failures))...)
}

// CanRelease fails unless the BEs that hold a snapshot can be reached on their Thrift ports.
func (c *Cluster) CanRelease(ctx context.Context, s *Snapshot) error {
	backends, err := c.Backends(ctx)
	if err != nil || s.bare {
		return err
	}
	for _, id := range slices.Compact(slices.Sorted(maps.Values(s.backendOf))) {
		address := backends[id].RPC.String()
		conn, err := (&net.Dialer{Timeout: probeTimeout}).DialContext(ctx, "tcp", address)
		if err != nil {
			return fmt.Errorf("%s is out of reach, so its snapshot could not be released", c.hop("BE", address))
		}
		_ = conn.Close()
	}
	return nil
}

func (c *Cluster) release(ctx context.Context, b Backend, path string) error {
	ctx, cancel := bound(ctx, probeTimeout)
	defer cancel()
	hop := c.hop("BE", b.RPC.String())
	res, err := wire.Call[wire.Result](ctx, c.backends, b.RPC.String(), "release_snapshot", &path)
	if err != nil {
		return transportError(hop, "release_snapshot", err, false)
	}
	return statusError(hop, "release_snapshot", res.Status)
}

func gunzip(data []byte) ([]byte, error) {
	r, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(r)
}
