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
	"strings"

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

// Access is what a target's BEs need to download from a source's.
type Access struct {
	token    string
	backends map[int64]Backend
}

// Access reads the cluster's token and its BEs' addresses.
func (c *Cluster) Access(ctx context.Context) (Access, error) {
	backends, err := c.Backends(ctx)
	if err != nil {
		return Access{}, err
	}
	req := &wire.GetMasterTokenRequest{User: c.config.User, Password: c.password()}
	res, err := call(ctx, c, c.config.CallTimeout, "getMasterToken", req, func(r *wire.GetMasterTokenResult) wire.Status { return r.Status })
	if err != nil {
		return Access{}, err
	}
	return Access{token: res.Token, backends: backends}, nil
}

// RestoreRequest says what to restore, and how.
type RestoreRequest struct {
	Database string
	Label    string
	Snapshot *Snapshot
	Access   Access
	// Names maps each table to restore to its name on the target. Under a name that
	// exists, the snapshot's partitions are overwritten in place.
	Names map[string]string
	// Allocation places the replicas; empty keeps the source's placement.
	Allocation string
}

// StartRestore queues a restore. The label does not make a repeat harmless.
func (c *Cluster) StartRestore(ctx context.Context, r RestoreRequest) error {
	req := &wire.RestoreSnapshotRequest{
		User: c.config.User, Password: c.password(), DB: r.Database, Label: r.Label, RepoName: wire.LocalRepository,
		Properties: map[string]string{"reserve_dynamic_partition_enable": "true"},
		Meta:       r.Snapshot.meta, Compressed: r.Snapshot.compressed,
	}
	if r.Allocation == "" {
		req.Properties["reserve_replica"] = "true"
	} else {
		req.Properties["replication_allocation"] = r.Allocation
	}
	var err error
	if req.TableRefs, req.JobInfo, err = r.selection(); err != nil {
		return fmt.Errorf("restore %s: %w", r.Label, err)
	}
	if req.Compressed {
		req.JobInfo = gzipped(req.JobInfo)
	}
	_, err = call(ctx, c, max(bulkTimeout, c.config.CallTimeout), "restoreSnapshot", req, resultStatus)
	if e, ok := errors.AsType[*Error](err); ok && req.Compressed && strings.Contains(e.Message, "compress") {
		// This target does not take gzip, or not the source's.
		if req.Meta, err = gunzip(req.Meta); err == nil {
			req.JobInfo, err = gunzip(req.JobInfo)
		}
		if err == nil {
			req.Compressed = false
			_, err = call(ctx, c, max(bulkTimeout, c.config.CallTimeout), "restoreSnapshot", req, resultStatus)
		}
	}
	return err
}

// selection returns the table refs, and the job info with the source's addresses added.
func (r RestoreRequest) selection() ([]wire.TableRef, []byte, error) {
	info := map[string]any{}
	for key, value := range r.Snapshot.info {
		info[key] = value
	}
	network := map[int64]any{}
	for id, b := range r.Access.backends {
		network[id] = map[string]any{"ip": b.HTTP.Host, "port": b.HTTP.Port}
	}
	info["extra_info"] = map[string]any{"token": r.Access.token, "be_network_map": network}

	if r.Snapshot.bare {
		// Restoring its partitions, which have no rows, would empty the target's.
		objects := map[string]any{}
		for _, t := range r.Snapshot.Tables {
			objects[t.Name] = map[string]any{"id": t.ID, "partitions": struct{}{}}
		}
		info["backup_objects"] = objects
	}

	var refs []wire.TableRef
	for _, name := range slices.Sorted(maps.Keys(r.Names)) {
		ref := wire.TableRef{Table: name}
		if alias := r.Names[name]; alias != name {
			ref.Alias = &alias
		}
		refs = append(refs, ref)
	}
	if r.Snapshot.bare {
		refs = nil // it has one table, which keeps its name
	} else if slices.ContainsFunc(refs, func(ref wire.TableRef) bool { return strings.Contains(ref.Table, ".") }) {
		// The FE splits a ref at dots. Do to the job info what it would do with the refs.
		var objects map[string]json.RawMessage
		if err := json.Unmarshal(r.Snapshot.info["backup_objects"], &objects); err != nil {
			return nil, nil, err
		}
		maps.DeleteFunc(objects, func(name string, _ json.RawMessage) bool { return r.Names[name] == "" })
		info["backup_objects"], info["tblalias"], refs = objects, r.Names, nil
	}
	encoded, err := json.Marshal(info)
	return refs, encoded, err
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

func gzipped(data []byte) []byte {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = w.Write(data) // a buffer takes everything
	_ = w.Close()
	return out.Bytes()
}
