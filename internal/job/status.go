package job

import (
	"slices"
	"time"
)

// Status is how a job is doing.
type Status struct {
	Name   string `json:"name"`
	Kind   Kind   `json:"kind"`
	State  State  `json:"state"`
	Health Health `json:"health"`
	// Node runs the job. It is empty if none does.
	Node string `json:"node,omitempty"`
	// CommitSeq is the last source record that every streaming table has applied.
	CommitSeq int64 `json:"commit_seq"`
	// SourceTime is when the source wrote that record.
	SourceTime time.Time `json:"source_time,omitzero"`
	// AppliedRecords counts the records of a Doris source since the job's worker last started.
	AppliedRecords int64 `json:"applied_records,omitempty"`
	// LagSeconds is how long the oldest unapplied record has waited. It is nil, as is
	// BinlogExpiresIn, when the source cannot be asked.
	LagSeconds *float64 `json:"lag_seconds"`
	// BinlogExpiresIn is the time left before the source removes that record.
	BinlogExpiresIn *float64      `json:"binlog_expires_in_seconds"`
	Error           *Failure      `json:"error,omitempty"`
	Tables          []TableStatus `json:"tables"`
	Events          []Event       `json:"events"`
	Copies          Copies        `json:"copies"`
	Recopies        Recopies      `json:"recopies"`
	// Held is what the job has in the ledger.
	Held Held `json:"held"`
	// Throttled is zero unless the job is sparing its target.
	Throttled Throttle `json:"throttled,omitzero"`
	// Holdback is nil for a job with neither a delay nor a mark.
	Holdback *Holdback `json:"holdback,omitempty"`
	// Stream is nil for a job between two Doris clusters.
	Stream *Stream `json:"stream,omitempty"`
	// Verified is nil until the job's first verify or audit.
	Verified *Verified `json:"verified,omitempty"`
	// Cutover is the one under way, if any. Promoted and ReversedBy are as in Job.
	Cutover    *Cutover `json:"cutover,omitempty"`
	Promoted   bool     `json:"promoted,omitempty"`
	ReversedBy string   `json:"reversed_by,omitempty"`

	Progress Progress `json:"-"`
}

// Has reports whether a table is in one of these states.
func (s Status) Has(states ...TableState) bool {
	return slices.ContainsFunc(s.Tables, func(t TableStatus) bool { return slices.Contains(states, t.State) })
}

// Blocked lists the tables that wait for the operator. One that MySQL or PostgreSQL has dropped
// does not: the job keeps or drops it, as it was told to.
func (s Status) Blocked() (tables []TableStatus) {
	for _, t := range s.Tables {
		if t.State == TableHalted || t.State == TableAwaitingApproval || t.State == TableGone && s.Stream == nil {
			tables = append(tables, t)
		}
	}
	return tables
}

// Stream is where a job stands in the log of MySQL or PostgreSQL.
type Stream struct {
	// Position is empty until the job has begun.
	Position string `json:"position"`
	// RetainedBytes is the WAL that the job's slot holds. It is nil for MySQL, and when the
	// source cannot be asked.
	RetainedBytes *int64 `json:"retained_bytes,omitempty"`
	// Rows counts the changes that have been loaded, and Batches their batches.
	Rows    int64 `json:"rows"`
	Batches int64 `json:"batches"`
	// Readers counts the connections to the log that the job has opened.
	Readers int64 `json:"readers"`
	// OnePhase says that Doris refuses two-phase loads, which makes the fence weaker.
	OnePhase bool `json:"one_phase,omitempty"`
}

// Health sums a job up in one word.
type Health string

// The healths of a job, of which only HealthStreaming means that the target is right and current.
const (
	HealthCopying   Health = "copying"
	HealthStreaming Health = "streaming"
	HealthDelayed   Health = "delayed" // streaming, but behind on purpose
	HealthAtMark    Health = "at_mark" // all before its stop_at is applied, and nothing after
	HealthRepairing Health = "repairing"
	HealthDegraded  Health = "degraded" // something waits for the operator
	HealthStalled   Health = "stalled"
	HealthPaused    Health = "paused"
	HealthStopped   Health = "stopped"
	HealthFinished  Health = "finished" // a job that takes only a snapshot has done so
)

// Sound reports whether the target is what the job means it to be.
func (h Health) Sound() bool {
	return slices.Contains([]Health{HealthStreaming, HealthDelayed, HealthAtMark, HealthFinished}, h)
}

// TableStatus is how one table or view is doing.
type TableStatus struct {
	Name       string     `json:"name"`
	TargetName string     `json:"target_name"`
	State      TableState `json:"state"`
	Cause      string     `json:"cause,omitempty"`
	// CopiedRows is how far a CDC job's copy has come, of about EstimatedRows.
	CopiedRows    int64 `json:"copied_rows,omitempty"`
	EstimatedRows int64 `json:"estimated_rows,omitempty"`
	// UnfitValues counts the values that a policy has changed or left out.
	UnfitValues int64 `json:"unfit_values,omitempty"`

	SourceID, TargetID int64 `json:"-"`
	// Seq is the commit seq that the table's copy holds, if that is ahead of the job.
	Seq int64 `json:"-"`
	// Retryable says that the table is halted only because its copies kept failing.
	Retryable bool `json:"-"`
}

// TableState says what a job is doing about a table.
type TableState string

// The states of a table.
const (
	TableCopying          TableState = "copying"
	TableStreaming        TableState = "streaming"
	TableRepairing        TableState = "repairing"
	TableAwaitingApproval TableState = "awaiting_approval"
	TableHalted           TableState = "halted"
	TableCopied           TableState = "copied" // by a job that takes only a snapshot
	TableGone             TableState = "gone"   // from the source
	TableNotReplicated    TableState = "not_replicated"
)

// Copies counts the copies that a job has begun.
type Copies struct {
	Full      int64 `json:"full"`
	Table     int64 `json:"table"`
	Partition int64 `json:"partition"`
	// Snapshots counts the backups of the copies that have ended. Each leaves a folder on the source's FE.
	Snapshots int64 `json:"snapshots"`
}

// Progress is the detail that ccr-syncer's clients expect beside a Status.
type Progress struct {
	TableJob bool
	// Starting says that a CDC job has yet to fix its position and find its tables.
	Starting bool
	// Attempted is the record that the job last began on.
	Attempted int64
	// Obeyed is the number of the last order that the job has acted on.
	Obeyed  int64
	Created time.Time
	// FullCopy, Repair and Streaming are when each last began, and LastLoad when a load ended.
	FullCopy, Repair, Streaming, LastLoad time.Time
	// InFullCopy holds until every table has had its copy.
	InFullCopy    bool
	FullCopyCause string

	SourceDB, TargetDB int64
	// SourceFrontends and TargetFrontends are as the clusters last listed them.
	SourceFrontends, TargetFrontends []Frontend
}

// Frontend is where one FE listens.
type Frontend struct {
	Host               string
	QueryPort, RPCPort int
	Master             bool
}

// Lag is what the source's binlog holds beyond a job's position.
type Lag struct {
	Records           int64
	First, Last, Next Mark
}

// Mark is a record's place in the binlog.
type Mark struct {
	Seq  int64
	Time time.Time
}
