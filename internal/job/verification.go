package job

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

// Verification is one verify: how far it has come, and what it has found.
type Verification struct {
	// Number tells it from the job's others.
	Number  int64         `json:"number"`
	Origin  Origin        `json:"origin"`
	Request VerifyRequest `json:"request"`
	Phase   Phase         `json:"phase"`
	// Verdict is empty until it has ended.
	Verdict Verdict   `json:"verdict,omitempty"`
	Started time.Time `json:"started"`
	Ended   time.Time `json:"ended,omitzero"`
	// Done counts the units that it is through with, of Total: definitions, partitions or chunks.
	Done  int `json:"done"`
	Total int `json:"total"`
	// Rows counts the source's rows in the units that were compared.
	Rows        int64        `json:"rows"`
	Differences []Difference `json:"differences"`
	NotVerified []Omission   `json:"not_verified"`
	// Repaired are the differences that it had copied again.
	Repaired []Difference `json:"repaired,omitempty"`
	// Spared are the tables that it left alone, since they differ in more than its Request was Shown.
	Spared []string `json:"spared,omitempty"`
	// Error is why it ended early.
	Error string `json:"error,omitempty"`
}

// Origin says who started a verify.
type Origin string

// The origins of a verify.
const (
	ByOperator Origin = "operator"
	BySchedule Origin = "schedule"
	ByAudit    Origin = "audit"
	ByRepair   Origin = "auto_repair" // after one of the others has found a difference
)

// Phase is where a verify stands.
type Phase string

// The phases of a verify. Only one that repairs has the second and the third.
const (
	PhaseComparing  Phase = "comparing"
	PhaseRepairing  Phase = "repairing"
	PhaseRechecking Phase = "rechecking"
	PhaseDone       Phase = "done"
	PhaseCancelled  Phase = "cancelled"
)

// Over reports whether the verify has ended.
func (v Verification) Over() bool { return v.Phase == PhaseDone || v.Phase == PhaseCancelled }

// Sound reports whether all is equal that any verify could have compared.
func (v Verification) Sound() bool {
	return v.Phase == PhaseDone && v.Error == "" && len(v.Differences) == 0 &&
		!slices.ContainsFunc(v.NotVerified, func(o Omission) bool { return !o.Lasting })
}

// Verdict is the outcome of a verify.
type Verdict string

// The verdicts. One difference outweighs whatever was not verified.
const (
	Equal     Verdict = "equal"
	Different Verdict = "different"
	Unknown   Verdict = "unknown"
)

// Difference is a place where the target is proved not to be what the source was.
type Difference struct {
	Table string `json:"table"`
	// Part is a partition or a range of keys. It is empty for the table as a whole.
	Part   string         `json:"part,omitempty"`
	Kind   DifferenceKind `json:"kind"`
	Detail string         `json:"detail"`
	// Samples are some of the keys at fault.
	Samples []Sample  `json:"samples,omitempty"`
	Found   time.Time `json:"found"`
	// Depth is that of the verify which found it, and Copy names the copy that it was found in.
	Depth Depth  `json:"depth"`
	Copy  string `json:"copy,omitempty"`
}

func (d Difference) String() string { return place(d.Table, d.Part) + ": " + d.Detail }

// DifferenceKind says what differs.
type DifferenceKind string

// The kinds of difference.
const (
	DiffersInCatalog DifferenceKind = "catalog"
	DiffersInRows    DifferenceKind = "rows"
	DuplicateKeys    DifferenceKind = "duplicate_keys"
	ForeignWrite     DifferenceKind = "foreign_write" // which only the operator may overwrite
)

// Sample is a key, and what is wrong with it on the target.
type Sample struct {
	Key     string `json:"key"`     // such as "id=7, day=2026-01-01"
	Problem string `json:"problem"` // one of the constants below
}

// The problems of a Sample.
const (
	RowMissing = "missing"
	RowExtra   = "extra"
	RowChanged = "changed"
	RowDoubled = "doubled"
)

// Omission is something that a verify could not compare.
type Omission struct {
	Table  string `json:"table"`
	Part   string `json:"part,omitempty"`
	Reason string `json:"reason"`
	// Lasting says that another try would fare no better, as with a column of an opaque type.
	Lasting bool `json:"lasting,omitempty"`
}

func (o Omission) String() string { return place(o.Table, o.Part) + ": " + o.Reason }

func place(table, part string) string {
	return strings.TrimSuffix(cmp.Or(table, "the job")+", "+part, ", ")
}

// Verified is what the verifies of a job have shown so far.
type Verified struct {
	// Verdict, Depth and At are of the last verify that ran to its end, audits aside.
	Verdict Verdict   `json:"verdict,omitempty"`
	Depth   Depth     `json:"depth,omitempty"`
	At      time.Time `json:"at,omitzero"`
	// NotVerified counts what that one left out.
	NotVerified int `json:"not_verified"`
	// EqualAt is when the last verify began that found all of the job equal by checksums.
	EqualAt time.Time `json:"equal_at,omitzero"`
	// AuditedAt is when the last audit for duplicate keys ended.
	AuditedAt time.Time `json:"audited_at,omitzero"`
	// Differences stand until their place is copied again, or found equal.
	Differences []Difference `json:"differences"`
	// Phase, Done and Total are of the verify that is under way, if any.
	Phase Phase `json:"phase,omitempty"`
	Done  int   `json:"done,omitempty"`
	Total int   `json:"total,omitempty"`
}
