// Package job holds the nouns: what a job is asked to do, and how it is doing.
package job

import (
	"crypto/rand"
	"encoding/hex"
	"errors"
	"time"
)

// ErrNotFound and ErrExists are about a job's name.
var (
	ErrNotFound = errors.New("no such job")
	ErrExists   = errors.New("the job exists")
)

// Job is a spec and what the operator has since said about it.
type Job struct {
	// ID tells a job from an earlier one of the same name. It is in every label and
	// staging name that the job leaves on a cluster.
	ID string `json:"id"`
	// Epoch rises whenever the job changes hands. A write under an older one is refused.
	Epoch int64 `json:"-"`
	// Node is the name of the node that runs the job, or ran it last.
	Node    string    `json:"-"`
	Spec    Spec      `json:"spec"`
	Created time.Time `json:"created"`
	Paused  bool      `json:"paused,omitempty"`
	// Desynced says that the target's tables were handed over for use. The job writes nothing.
	Desynced bool    `json:"desynced,omitempty"`
	Orders   []Order `json:"orders,omitempty"`
	// Verify is kept while the verify that it orders may be under way. Mended is the number of
	// the last verify whose repairs were put among the orders.
	Verify *VerifyOrder `json:"verify,omitempty"`
	Mended int64        `json:"mended,omitempty"`
	// Cutover is the switchover, failover or failback that is under way.
	Cutover *CutoverOrder `json:"cutover,omitempty"`
	// Promoted says that the target takes the writes now. The job is Desynced for good.
	Promoted bool `json:"promoted,omitempty"`
	// ReversedBy names the job that was made to replicate the other way, and Reverses the job
	// for which this one was.
	ReversedBy string `json:"reversed_by,omitempty"`
	Reverses   string `json:"reverses,omitempty"`
}

// New returns a job that has not been stored yet.
func New(spec Spec) Job {
	id := make([]byte, 6)
	_, _ = rand.Read(id) // never fails
	return Job{ID: hex.EncodeToString(id), Spec: spec, Created: time.Now().UTC()}
}

// State says whether the job is meant to be working.
func (j Job) State() State {
	switch {
	case j.Desynced:
		return Stopped
	case j.Paused:
		return Paused
	}
	return Running
}

// Attended reports whether a node has work to do for the job: to run it, to verify it, or a cutover.
func (j Job) Attended() bool { return j.State() == Running || j.Verify != nil || j.Cutover != nil }

// State is what the operator wants of a job. Health is how it is going.
type State string

// The states of a job.
const (
	Running State = "running"
	Paused  State = "paused"
	Stopped State = "stopped"
)

// Order is something that the operator told a job to do, once, when it next runs.
type Order struct {
	Number int64     `json:"number"` // rises from order to order
	Kind   OrderKind `json:"kind"`
	Table  string    `json:"table,omitempty"`
	Seq    int64     `json:"seq,omitempty"`
	// Reason is what the copy counts for, if not for an order.
	Reason Reason `json:"reason,omitempty"`
	// Partitions narrows an order to Mend, and Approved says that the operator has asked for it.
	Partitions []string `json:"partitions,omitempty"`
	Approved   bool     `json:"approved,omitempty"`
}

// OrderKind says what an order asks for.
type OrderKind string

// The kinds of order.
const (
	CopyAll    OrderKind = "copy_all"
	CopyTable  OrderKind = "copy_table"
	SkipBinlog OrderKind = "skip_binlog"
	RetryCopy  OrderKind = "retry_copy" // of the tables whose copies kept failing, and of the views
	Mend       OrderKind = "mend"       // copy what a verify found to differ, but not over someone else's writes
)
