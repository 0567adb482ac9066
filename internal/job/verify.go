package job

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"time"
)

// ErrNoVerify answers a question about a verify that a job does not have.
var ErrNoVerify = errors.New("no such verify")

// Depth is how closely a verify looks.
type Depth string

// The depths. Each of the first three includes those before it, and checksums includes keys.
const (
	DepthCatalog   Depth = "catalog" // definitions and versions
	DepthCounts    Depth = "counts"
	DepthChecksums Depth = "checksums"
	DepthKeys      Depth = "keys" // only that no replica of the target has a unique key twice
)

// Covers reports whether a verify of this depth finds all that one of the other does.
func (d Depth) Covers(other Depth) bool {
	return d == other || d == DepthChecksums || d == DepthCounts && other == DepthCatalog
}

// VerifyRequest says what to compare. Its zero value is all of a job, by checksums, at full speed.
type VerifyRequest struct {
	Depth Depth `json:"depth"`
	// Tables are names on the source, or patterns as in path.Match.
	Tables []string `json:"tables,omitempty"`
	// Load is the most percent of its time that the verify spends comparing. It rests in between.
	Load int `json:"load"`
	// Repair has what differs copied again, and then compared again.
	Repair bool `json:"repair,omitempty"`
	// Shown is the number of the verify whose differences the operator has agreed to repair. A table
	// that has others by now is left alone. Zero agrees to whatever is found.
	Shown int64 `json:"shown,omitempty"`
	// Since leaves out what the job has not written to since then.
	Since time.Time `json:"since,omitzero"`
}

// WithDefaults fills in what was left at zero.
func (r VerifyRequest) WithDefaults() VerifyRequest {
	r.Depth, r.Load = cmp.Or(r.Depth, DepthChecksums), cmp.Or(r.Load, 100)
	return r
}

// Validate finds what is wrong with a request.
func (r VerifyRequest) Validate() error {
	r = r.WithDefaults()
	err := cmp.Or(r.Depth.validate("depth"), within("load", r.Load, 1, 100), checkPatterns("tables", r.Tables))
	if err == nil && r.Shown != 0 && !r.Repair {
		err = errors.New("shown is invalid: only a repair takes it")
	}
	if err != nil {
		return &InvalidError{Problem: err.Error()}
	}
	return nil
}

func (d Depth) validate(field string) error {
	return oneOf(field, d, DepthCatalog, DepthCounts, DepthChecksums, DepthKeys)
}

// Selects reports whether the request is about the table of that name.
func (r VerifyRequest) Selects(table string) bool {
	return len(r.Tables) == 0 || slices.ContainsFunc(r.Tables, func(pattern string) bool {
		matches, _ := path.Match(pattern, table) // what is no pattern can still be a name
		return matches || pattern == table
	})
}

// VerifyPolicy is what a job verifies by itself.
type VerifyPolicy struct {
	// Every is the time from the end of one verify to the start of the next. Zero is never.
	Every time.Duration `json:"every,omitempty"`
	Depth Depth         `json:"depth,omitempty"`
	// Load limits those verifies and the audits, as in a VerifyRequest.
	Load int `json:"load,omitempty"`
	// AuditEvery is the time between two looks for duplicate keys in what the job has written.
	AuditEvery time.Duration `json:"audit_every,omitempty"`
	NoAudit    bool          `json:"no_audit,omitempty"`
	// Repair has the job recopy what a verify finds to differ, unless someone else wrote it.
	Repair bool `json:"repair,omitempty"`
}

// WithDefaults fills in what was left at zero.
func (p VerifyPolicy) WithDefaults() VerifyPolicy {
	p.Depth, p.Load, p.AuditEvery = cmp.Or(p.Depth, DepthChecksums), cmp.Or(p.Load, 10), cmp.Or(p.AuditEvery, 10*time.Minute)
	return p
}

func (p VerifyPolicy) validate() error {
	switch p = p.WithDefaults(); {
	case p.Every != 0 && p.Every < shortest:
		return fmt.Errorf("verify_every is invalid: %s; use %s or more, or 0 for never", p.Every, shortest)
	case p.AuditEvery < shortest:
		return fmt.Errorf("audit_keys_every is invalid: %s; use %s or more", p.AuditEvery, shortest)
	}
	return cmp.Or(p.Depth.validate("verify_depth"), within("verify_load", p.Load, 1, 100))
}

// VerifyOrder is a verify that the operator has asked for.
type VerifyOrder struct {
	Number  int64         `json:"number"`
	Time    time.Time     `json:"time"`
	Request VerifyRequest `json:"request"`
}
