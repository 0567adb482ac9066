package legacy

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/dorisync/dorisync/internal/ccr/plan"
)

// The values of sync_state.
const (
	dbFullSync              = 0
	dbTablesIncrementalSync = 1
	dbIncrementalSync       = 3
	dbPartialSync           = 4
	tableFullSync           = 500
	tableIncrementalSync    = 501
	tablePartialSync        = 502
)

// The values of sub_sync_state that a takeover tells apart.
const (
	done          = -1
	restored      = 4
	ingesting     = 12
	committing    = 13
	rollingBack   = 14
	firstPipeline = 200
	lastPipeline  = 203
)

// progress is the column of that name.
type progress struct {
	JobName  string `json:"job_name"`
	State    int    `json:"sync_state"`
	SubState struct {
		State      int `json:"state"`
		BinlogType int `json:"binlog_type"`
	} `json:"sub_sync_state"`
	SyncID int64 `json:"job_sync_id"`

	Applied     int64 `json:"prev_commit_seq"`
	Handling    int64 `json:"commit_seq"`
	Attempted   int64 `json:"last_commit_seq"`
	Interrupted int64 `json:"unknown_commit_seq,omitempty"`
	LastTxn     int64 `json:"prev_txn_id,omitempty"`
	// Data depends on the sub-state, and is stale in done.
	Data string `json:"data"`

	TargetIDs     map[int64]int64   `json:"table_mapping,omitempty"`
	Names         map[int64]string  `json:"table_name_mapping,omitempty"`
	TableSeqs     map[int64]int64   `json:"table_commit_seq_map,omitempty"`
	PartitionSeqs map[int64]int64   `json:"partition_commit_seq_map,omitempty"`
	Shadows       map[int64]int64   `json:"shadow_index_map,omitempty"`
	Aliases       map[string]string `json:"table_aliases,omitempty"`
	Partial       struct {
		TableID    int64    `json:"table_id"`
		Table      string   `json:"table"`
		Partitions []string `json:"partitions"`
	} `json:"partial_sync_data,omitzero"`

	CreatedAt     int64 `json:"created_at,omitempty"`
	FullSyncAt    int64 `json:"full_sync_start_at,omitempty"`
	PartialSyncAt int64 `json:"partial_sync_start_at,omitempty"`
	IncrementalAt int64 `json:"incremental_sync_start_at,omitempty"`
	IngestAt      int64 `json:"ingest_binlog_at,omitempty"`
}

// parseProgress reads no row as the start of a full sync, as ccr-syncer does.
func parseProgress(text []byte) (p progress, _ error) {
	if text == nil {
		return p, nil
	} else if err := json.Unmarshal(text, &p); err != nil {
		return p, fmt.Errorf("its progress is damaged: %w", err)
	}
	return p, nil
}

func fromUnix(seconds int64) time.Time {
	if seconds == 0 {
		return time.Time{}
	}
	return time.Unix(seconds, 0).UTC()
}

func toUnix(t time.Time) int64 { return max(t.Unix(), 0) }

// heritage says what a job's record means.
func heritage(name string, i info, p progress) (plan.Heritage, error) {
	h := plan.Heritage{
		SourceDB: i.Src.DatabaseID, TargetDB: i.Dest.DatabaseID, Position: p.Applied,
		Tables: p.heirs(i), PartitionSeqs: p.PartitionSeqs, Shadows: slices.Sorted(maps.Keys(p.Shadows)),
		LoadLabel:       fmt.Sprintf(":db_sync:%d:%d:", i.Src.DatabaseID, i.Dest.DatabaseID),
		SourceFrontends: i.Src.frontends(), TargetFrontends: i.Dest.frontends(),
		FullCopyAt: fromUnix(p.FullSyncAt), RepairAt: fromUnix(p.PartialSyncAt), StreamingAt: fromUnix(p.IncrementalAt), LoadAt: fromUnix(p.IngestAt),
	}
	if i.Src.Table != "" {
		h.LoadLabel = fmt.Sprintf(":table_sync:%d_%d:%d_%d:", i.Src.DatabaseID, i.Src.TableID, i.Dest.DatabaseID, i.Dest.TableID)
	}
	if p.LastTxn > 0 {
		h.Txns = []plan.LeftTxn{{ID: p.LastTxn}}
	}
	var err error
	switch p.State {
	case dbTablesIncrementalSync, dbIncrementalSync, tableIncrementalSync:
		err = p.inStream(&h)
	case dbFullSync, tableFullSync:
		h.Transfers = fmt.Sprintf("ccrs_%s_%d_", name, p.SyncID)
		p.inFullSync(&h, i)
	case dbPartialSync, tablePartialSync:
		h.Transfers = fmt.Sprintf("ccrp_%s_%d_", name, p.SyncID)
		err = p.inPartialSync(&h, i)
	default:
		err = fmt.Errorf("its sync_state %d is unknown", p.State)
	}
	if !labelText.MatchString(name) {
		h.Transfers = "" // it cannot have had any, and Doris may refuse the question
	}

	if heir := h.Tables[i.Extra.SkipTableID]; heir != nil && i.skips("partialsync") {
		*heir = plan.Heir{Name: heir.Name, TargetID: heir.TargetID, Recopy: "the operator had ordered it of ccr-syncer"}
	} else if i.skips("fullsync") && p.State != dbFullSync && p.State != tableFullSync {
		h.Uncopied = "the operator had ordered a full copy"
	}
	return h, err
}

func (p progress) heirs(i info) map[int64]*plan.Heir {
	heirs := map[int64]*plan.Heir{}
	if i.Src.Table != "" {
		heirs[i.Src.TableID] = &plan.Heir{Name: i.Src.Table, TargetID: i.Dest.TableID}
	} else {
		for _, id := range slices.Concat(slices.Collect(maps.Keys(p.TargetIDs)), slices.Collect(maps.Keys(p.TableSeqs))) {
			heirs[id] = &plan.Heir{Name: p.Names[id], TargetID: p.TargetIDs[id]}
		}
	}
	for id, heir := range heirs {
		if heir.Seq = p.TableSeqs[id]; heir.Seq == math.MaxInt64 {
			heir.Seq, heir.Recopy = 0, "ccr-syncer took the table for dropped, and passed over its changes"
		}
	}
	return heirs
}

type storedTxn struct {
	Seq int64 `json:"commit_seq"`
	ID  int64 `json:"txn_id"`
}

// inStream finds the record in doubt, and the transactions that may be open.
func (p progress) inStream(h *plan.Heritage) error {
	var data struct {
		storedTxn
		Running     []storedTxn `json:"running_txn_list"`
		Committable *storedTxn  `json:"commitable_txn"`
	}
	sub := p.SubState.State
	single, pipelined := ingesting <= sub && sub <= rollingBack, firstPipeline <= sub && sub <= lastPipeline
	if single || pipelined && p.Data != "" {
		if err := json.Unmarshal([]byte(p.Data), &data); err != nil {
			return fmt.Errorf("the transactions in its progress are damaged: %w", err)
		}
	}
	txns := data.Running
	if single {
		txns = []storedTxn{data.storedTxn}
	} else if data.Committable != nil {
		txns = slices.Insert(txns, 0, *data.Committable)
	}

	begun := []int64{p.Handling, p.Attempted, p.Interrupted}
	for at, txn := range txns {
		left := plan.LeftTxn{ID: txn.ID, Seq: txn.Seq, Sent: at == 0 && sub != ingesting && txn.Seq > p.Applied}
		if begun = append(begun, txn.Seq); txn.ID > 0 {
			h.Txns = append(h.Txns, left)
		}
	}
	if begun = slices.DeleteFunc(begun, func(seq int64) bool { return seq <= p.Applied }); len(begun) > 0 {
		h.Doubt = slices.Min(begun)
	}
	return nil
}

func (p progress) inFullSync(h *plan.Heritage, i info) {
	if p.SubState.State != restored {
		h.Uncopied, h.Scraps = "it had not finished its full copy", slices.Sorted(maps.Values(p.Aliases))
		return
	}
	h.Position, h.PartitionSeqs, h.Shadows = p.Handling, nil, nil
	for id, heir := range h.Tables {
		if _, copied := p.TableSeqs[id]; !copied && i.Src.Table == "" {
			delete(h.Tables, id)
		}
		// The ids are those from before the restore.
		heir.TargetID, heir.Staged = 0, cmp.Or(p.Aliases[heir.Name], p.Aliases[i.Dest.Table])
	}
}

// inPartialSync goes on after the record that called for the copy, as ccr-syncer would.
func (p progress) inPartialSync(h *plan.Heritage, i info) error {
	id := p.Partial.TableID
	for known, heir := range h.Tables {
		if id == 0 && heir.Name == p.Partial.Table { // older versions did not save the id
			id = known
		}
	}
	if id == 0 {
		return fmt.Errorf("its progress does not say which table %q is", p.Partial.Table)
	}
	heir := cmp.Or(h.Tables[id], &plan.Heir{Seq: p.TableSeqs[id]})
	h.Position, h.Tables[id], heir.Name = p.Handling, heir, p.Partial.Table
	if len(p.Partial.Partitions) > 0 {
		heir.Partitions = p.Partial.Partitions
	}
	switch {
	case p.SubState.State != restored:
		heir.Recopy, h.Scraps = "ccr-syncer had not finished copying it", slices.Sorted(maps.Values(p.Aliases))
	case heir.Partitions != nil: // older versions enter the copy's seq for the whole table
		heir.PartitionsSeq, heir.Seq = heir.Seq, 0
	default:
		heir.TargetID, heir.Staged = 0, cmp.Or(p.Aliases[heir.Name], p.Aliases[i.Dest.Table])
	}
	return nil
}

// resting is the progress of a job that stands between two records.
func resting(name string, tableJob bool, h plan.Heritage) progress {
	p := progress{
		JobName: name, State: dbIncrementalSync, LastTxn: -1,
		FullSyncAt: toUnix(h.FullCopyAt), PartialSyncAt: toUnix(h.RepairAt), IncrementalAt: toUnix(h.StreamingAt), IngestAt: toUnix(h.LoadAt),
		TargetIDs: map[int64]int64{}, Names: map[int64]string{}, TableSeqs: map[int64]int64{},
	}
	p.SubState.State, p.SubState.BinlogType, p.Applied = done, done, h.Position
	for id, heir := range h.Tables {
		if tableJob {
			p.State, p.Applied = tableIncrementalSync, max(h.Position, heir.Seq)
			continue
		}
		if p.TargetIDs[id], p.Names[id] = heir.TargetID, heir.Name; heir.Seq > h.Position {
			p.State, p.TableSeqs[id] = dbTablesIncrementalSync, heir.Seq
		}
	}
	p.Handling, p.Attempted = p.Applied, p.Applied
	return p
}
