package job

import (
	"errors"
	"time"
)

// ErrNoCutover answers a question about a cutover that the job has not had.
var ErrNoCutover = errors.New("the job has had no such cutover")

// CutoverKind is a way to change which side takes the writes.
type CutoverKind string

// The kinds of cutover.
const (
	Switchover CutoverKind = "switchover" // both sides are up, and nothing is lost
	Failover   CutoverKind = "failover"   // the source is gone
	Failback   CutoverKind = "failback"   // it is back, and becomes the promoted side's standby
)

// Cutover is one switchover, failover or failback: what it would do, or how far it has come.
type Cutover struct {
	Kind CutoverKind `json:"kind"`
	// Number tells it from the job's others. It is zero for a dry run.
	Number int64       `json:"number"`
	Step   CutoverStep `json:"step"`
	// Source and Target are the job's, as HOST:PORT/DATABASE, whichever takes the writes now.
	Source string `json:"source"`
	Target string `json:"target"`
	// Reverse names the job that replicates the other way.
	Reverse string `json:"reverse_job,omitempty"`

	// Blockers are why it cannot start.
	Blockers []string `json:"blockers,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
	// Doubts are the target's tables that do not hold the source's as of SourceSeq.
	Doubts []TableStatus `json:"doubtful_tables,omitempty"`
	// Divergences are what the source holds and the target never got. Digest sums them up.
	Divergences []Divergence `json:"divergences,omitempty"`
	Digest      string       `json:"digest,omitempty"`

	// SourceSeq is the last record of the source that the target holds, and SourceTime its time.
	// TargetSeq is the last record of the target's own binlog before it was promoted.
	SourceSeq  int64     `json:"source_commit_seq,omitempty"`
	SourceTime time.Time `json:"source_time,omitzero"`
	TargetSeq  int64     `json:"target_commit_seq,omitempty"`

	Started time.Time `json:"started,omitzero"`
	// Neither side takes writes from Closed until Promoted.
	Closed   time.Time `json:"closed,omitzero"`
	Promoted time.Time `json:"promoted,omitzero"`
	Ended    time.Time `json:"ended,omitzero"`
	// Error is what holds the step up, or why the cutover was aborted.
	Error string `json:"error,omitempty"`
}

// Over reports whether the cutover has ended.
func (c Cutover) Over() bool { return c.Step == StepDone || c.Step == StepAborted }

// GivesWay reports whether another of its kind may take its place. A failover that is being aborted
// may have to reopen a source that never comes back, and the next must not wait for that.
func (c Cutover) GivesWay() bool { return c.Kind == Failover && c.Step == StepAborting }

// CutoverStep is where a cutover stands.
type CutoverStep string

// The steps. Package cutover says which of them each kind takes.
const (
	StepPlanned   CutoverStep = "planned" // a dry run
	StepVerifying CutoverStep = "verifying"
	StepPreparing CutoverStep = "preparing"
	StepDraining  CutoverStep = "draining"
	StepSettling  CutoverStep = "settling"
	StepPromoting CutoverStep = "promoting"
	StepDemoting  CutoverStep = "demoting"
	StepWaiting   CutoverStep = "waiting"
	StepReopening CutoverStep = "reopening"
	StepReversing CutoverStep = "reversing"
	StepDone      CutoverStep = "done"
	StepAborting  CutoverStep = "aborting"
	StepAborted   CutoverStep = "aborted"
)

// Divergence is a table of the old source that is not as the target was when it was promoted.
type Divergence struct {
	Table  string `json:"table"`
	Remedy Remedy `json:"remedy"`
	Cause  string `json:"cause"`
	// Partitions are copied again, and Surplus ones dropped, if that is the remedy.
	Partitions []string `json:"partitions,omitempty"`
	Surplus    []string `json:"surplus_partitions,omitempty"`
	// Writes are the first of the table's records that the target never got, of Total.
	Writes []Write `json:"writes,omitempty"`
	Total  int     `json:"total_writes"`
}

// Remedy is what a failback does about a Divergence.
type Remedy string

// The remedies.
const (
	RecopyPartitions Remedy = "recopy_partitions"
	RecopyTable      Remedy = "recopy_table"
	SetAside         Remedy = "set_aside" // the promoted side never had the table
)

// Write is one record of a source's binlog.
type Write struct {
	Seq  int64     `json:"commit_seq"`
	Time time.Time `json:"time,omitzero"`
	// Kind is "load", or the record's type for DDL.
	Kind  string `json:"kind"`
	Label string `json:"label,omitempty"`
	// Rows is zero if Doris does not say.
	Rows int64 `json:"rows,omitempty"`
}
