package job

import "time"

// Node is a daemon among those that share a store.
type Node struct {
	Name    string    `json:"name"`
	Address string    `json:"address"`
	Version string    `json:"version"`
	Started time.Time `json:"started"`
	// Alive says that its lease has not run out. Expires is by the store's clock.
	Alive   bool      `json:"alive"`
	Expires time.Time `json:"lease_expires,omitzero"`
	// Jobs are those that it runs, or is about to.
	Jobs []string `json:"jobs"`

	// Process tells the holder of the name from an earlier or a second one.
	Process string `json:"-"`
	// Beats counts the renewals of its lease.
	Beats int64 `json:"-"`
}

// Report is the part of a job's status that only its worker knows.
type Report struct {
	// Settled is a position that may be ahead of the stored one, and SourceMillis its time.
	Settled      int64 `json:"settled,omitempty"`
	SourceMillis int64 `json:"source_millis,omitempty"`
	// Position is Settled for a CDC job.
	Position string `json:"position,omitempty"`
	// Applied is Status.AppliedRecords.
	Applied int64 `json:"applied,omitempty"`
	// Attempted is the record that the worker last began on.
	Attempted int64   `json:"attempted,omitempty"`
	Failure   Failure `json:"failure,omitzero"`
	// Throttle is Status.Throttled.
	Throttle Throttle `json:"throttle,omitzero"`
	// Unattended says that the job should have a worker, and has none.
	Unattended bool `json:"-"`
}
