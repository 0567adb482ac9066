package job

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"
)

// The defaults of a CutoverRequest, and the bound on both.
const (
	DefaultMaxPause   = time.Minute
	DefaultKeepClosed = 10 * time.Second
	LongestClosure    = 12 * time.Hour
)

// NoVerify is the depth of a switchover that does not verify first.
const NoVerify Depth = "none"

// CutoverRequest is what the operator asks of a cutover.
type CutoverRequest struct {
	Kind CutoverKind `json:"kind"`
	// Reverse names the job for the way back.
	Reverse string `json:"reverse_job,omitempty"`
	// Verify is how closely a switchover compares the sides first.
	Verify Depth `json:"verify,omitempty"`
	// MaxPause is how long a switchover may keep writes from both sides before it gives up.
	MaxPause time.Duration `json:"max_pause,omitempty"`
	// KeepClosed is how long the old source goes on refusing writes after the promotion.
	KeepClosed time.Duration `json:"keep_closed,omitempty"`
	// Discard is the digest of the divergences that a failback may discard.
	Discard string `json:"discard,omitempty"`
}

// Validate finds what is wrong with a request.
func (r CutoverRequest) Validate() error {
	var problem error
	switch {
	case !slices.Contains([]Depth{"", NoVerify, DepthCatalog, DepthCounts, DepthChecksums}, r.Verify):
		problem = fmt.Errorf("verify is invalid: %q; use checksums, counts, catalog or none", r.Verify)
	case r.Kind == Switchover && (r.MaxPause < time.Second || r.MaxPause > LongestClosure):
		problem = fmt.Errorf("max_pause is invalid: %s; use 1s to %s", r.MaxPause, LongestClosure)
	case r.KeepClosed < 0 || r.KeepClosed > LongestClosure:
		problem = fmt.Errorf("keep_closed is invalid: %s; use 0s to %s", r.KeepClosed, LongestClosure)
	case r.Reverse != "" && validateName(r.Reverse) != nil:
		problem = fmt.Errorf("the reverse job's %w", validateName(r.Reverse))
	default:
		return nil
	}
	return &InvalidError{Problem: problem.Error()}
}

// CutoverOrder is a cutover that is under way, and what the operator has since said about it.
type CutoverOrder struct {
	CutoverRequest
	Number int64 `json:"number"`
	// ReverseID is chosen ahead, so that the reverse job is made once however often that is tried.
	ReverseID string `json:"reverse_id"`
	Abort     bool   `json:"abort,omitempty"`
	// Reopen cuts KeepClosed short.
	Reopen bool `json:"reopen,omitempty"`
	// Deleting says that the job's deletion has aborted it. Unlike the operator, that can do so after the promotion.
	Deleting bool `json:"deleting,omitempty"`
}

// ForDeletion returns the order of a job that is being deleted. If the deletion gets no further, the
// job's next runner still gives the source its writes back. o may be nil.
func (o *CutoverOrder) ForDeletion() *CutoverOrder {
	if o == nil {
		return nil
	}
	order := *o
	order.Abort, order.Deleting = true, true
	return &order
}

// Closes reports whether the job has a switchover under way that closes a database to writes.
func (j Job) Closes(database Endpoint) bool {
	return j.Cutover != nil && j.Cutover.Kind == Switchover && j.Spec.Source.sameDatabase(database)
}

// CheckChange refuses an edit that would disturb a cutover, or let a job write to tables that it
// has promoted. With acts, the edit's command goes on to act on the clusters.
func (j Job) CheckChange(next Job, acts bool) error {
	ordered := !slices.EqualFunc(j.Orders, next.Orders, func(a, b Order) bool { return a.Number == b.Number })
	deletes := next.Cutover != nil && next.Cutover.Deleting && next.Cutover != j.Cutover
	switch {
	case j.Cutover != nil && next.Cutover != nil && !deletes && (acts || ordered || next.Paused != j.Paused || next.Verify != j.Verify):
		return Conflict(fmt.Errorf("a %s of the job is under way; wait for it, or abort it", j.Cutover.Kind))
	case j.Promoted && (!next.Desynced || ordered):
		return Conflict(errors.New("the job's target was promoted, so the job writes to it no more; " +
			cmp.Or(j.wayBack(), "a failback makes the old source its standby")))
	}
	return nil
}

func (j Job) wayBack() string {
	if j.ReversedBy == "" {
		return ""
	}
	return fmt.Sprintf("the job %s replicates the other way", j.ReversedBy)
}
