package doris

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dorisync/dorisync/internal/doris/wire"
)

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

func gzipped(data []byte) []byte {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = w.Write(data) // a buffer takes everything
	_ = w.Close()
	return out.Bytes()
}
