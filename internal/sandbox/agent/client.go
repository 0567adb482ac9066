package agent

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/dorisync/dorisync/internal/doris/wire"
	"github.com/dorisync/dorisync/internal/sandbox/value"
)

// ReadRequest asks for a tablet's rows as a query would see them: merged by key, and
// without those that are deleted.
type ReadRequest struct {
	TabletID int64 `json:"tablet_id"`
	Version  int64 `json:"version,omitempty"` // zero is the newest that has no gap below it
	Limit    int   `json:"limit,omitempty"`   // zero is all rows

	// Columns is all of the index's columns as the FE has them now, hidden ones too. A BE learns
	// of a light schema change only from the next load, so by default it uses that of the last.
	Columns []Column `json:"columns,omitempty"`
}

// ReadResult holds rows in the order of their keys, and of their loading within a key.
type ReadResult struct {
	Version int64       `json:"version"`
	Columns []Column    `json:"columns"` // see Column.Hidden
	Rows    []value.Row `json:"rows"`
}

// WriteRequest stores rows under Sink.TxnID on all replicas. Any BE takes it. A sub-transaction
// uses its own id there. A second write under one id adds to the first.
type WriteRequest struct {
	Sink    OlapTableSink `json:"sink"`
	Columns []string      `json:"columns"` // of the base index, hidden ones too; the others get their defaults
	Rows    []value.Row   `json:"rows"`    // in any text that the column's type can parse

	// A row that does not fit its columns or any partition is left out. More than
	// this share of such rows fails the write.
	MaxFilterRatio float64 `json:"max_filter_ratio,omitempty"`
}

// WriteResult is what the FE needs to commit.
type WriteResult struct {
	CommitInfos []wire.TabletCommitInfo `json:"commit_infos"`
	Loaded      int64                   `json:"loaded"`
	Filtered    int64                   `json:"filtered"`
}

// Client calls the /sandbox/ interface of the BE whose HTTP port is at this "host:port".
// Each call is a POST of JSON, answered with JSON, or with status 400 and a reason.
type Client string

// Read returns a tablet's rows. It fails if the replica lacks the version.
func (c Client) Read(ctx context.Context, req ReadRequest) (*ReadResult, error) {
	return post[ReadResult](ctx, c, "read", req)
}

// Write stores a load's rows. It leaves out a replica that fails, as long as a majority is left.
func (c Client) Write(ctx context.Context, req WriteRequest) (*WriteResult, error) {
	return post[WriteResult](ctx, c, "write", req)
}

// Arm sets a fault and returns its id.
func (c Client) Arm(ctx context.Context, f Fault) (int64, error) {
	state, err := post[FaultState](ctx, c, "arm", f)
	return state.ID, err
}

// Clear removes a fault and releases what it holds. Id zero clears all.
func (c Client) Clear(ctx context.Context, id int64) error {
	_, err := post[struct{}](ctx, c, "clear", FaultState{ID: id})
	return err
}

// Faults lists the faults that are set.
func (c Client) Faults(ctx context.Context) ([]FaultState, error) {
	faults, err := post[[]FaultState](ctx, c, "faults", struct{}{})
	return *faults, err
}

// Configure sets all switches.
func (c Client) Configure(ctx context.Context, s Settings) error {
	_, err := post[struct{}](ctx, c, "configure", s)
	return err
}

// LoseBinlogs removes for good the binlog entries that the tablets have now, as a clone can.
func (c Client) LoseBinlogs(ctx context.Context, s Scope) error {
	_, err := post[struct{}](ctx, c, "lose-binlogs", s)
	return err
}

// Compact removes the delete markers of merge-on-write tablets, as a base compaction does.
func (c Client) Compact(ctx context.Context, s Scope) error {
	_, err := post[struct{}](ctx, c, "compact", s)
	return err
}

// Stats counts leftovers and work done.
func (c Client) Stats(ctx context.Context, s Scope) (*Stats, error) {
	return post[Stats](ctx, c, "stats", s)
}

// This transport, unlike the default one, uses no proxy.
var httpClient = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 64}}

// CloseIdle closes the connections that all Clients keep between calls.
func CloseIdle() { httpClient.CloseIdleConnections() }

// post never returns a nil result.
func post[Res any](ctx context.Context, c Client, route string, body any) (*Res, error) {
	res := new(Res)
	data, err := json.Marshal(body)
	if err != nil {
		return res, err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+string(c)+"/sandbox/"+route, bytes.NewReader(data))
	if err != nil {
		return res, err
	}
	req.Header.Set("Content-Type", "application/json")
	reply, err := httpClient.Do(req)
	if err != nil {
		return res, err
	}
	defer reply.Body.Close()
	if data, err = io.ReadAll(reply.Body); err != nil {
		return res, err
	}
	if reply.StatusCode != http.StatusOK {
		return res, fmt.Errorf("backend %s: %s", c, strings.TrimSpace(string(data)))
	}
	return res, json.Unmarshal(data, res)
}

// Tamper returns how many rows it has picked.
func (c Client) Tamper(ctx context.Context, t Tampering) (int, error) {
	rows, err := post[int](ctx, c, "tamper", t)
	return *rows, err
}
