package job

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"
)

// ErrRecycled refuses the commit of something that the recycler has marked or removed.
var ErrRecycled = errors.New("the recycler has marked or removed it")

// Entry is a line of the ledger: something that a job has made or displaced on a cluster.
// It is written before the thing exists and removed after it, and outlives its job.
//
//	live ⇄ committing → (done)
//	 ⇅
//	marked → removing → (gone)
type Entry struct {
	ID    string     `json:"id"`
	JobID string     `json:"job_id"`
	Job   string     `json:"job"`
	Kind  EntryKind  `json:"kind"`
	State EntryState `json:"state"`
	// Name is the thing's label or name, and Cause why a table was displaced.
	Name  string `json:"name"`
	Cause string `json:"cause,omitempty"`
	// Bytes is the disk that it holds, by Doris's last count.
	Bytes int64 `json:"bytes"`
	// Owned says that the job still needs it, and renews it while it runs.
	Owned bool `json:"owned"`
	// Expires and Marked are by the store's clock.
	Expires time.Time `json:"expires"`
	Marked  time.Time `json:"marked,omitzero"`
	// Due is the earliest time at which it is removed, unless it is renewed.
	Due time.Time `json:"due"`
	// Failure is why the last attempt to remove it failed.
	Failure string `json:"failure,omitempty"`

	// Version rises with each change, so that one made on an older reading is refused.
	Version int64 `json:"-"`
	// CDC says which engine made the entry.
	CDC bool `json:"-"`
	// Where is how the engine that made the entry finds the thing again. It holds passwords.
	// It is a JSON object, with the job's endpoints as "target" and, unless CDC, as "source".
	Where []byte `json:"-"`
}

func (e Entry) String() string { return strings.ReplaceAll(string(e.Kind), "_", " ") + " " + e.Name }

// At returns the entry with the endpoints that its job has now, since a password or an address
// may have changed after it was written.
func (e Entry) At(spec Spec) Entry {
	var where map[string]json.RawMessage
	if json.Unmarshal(e.Where, &where) != nil || where["target"] == nil {
		return e // its engine names the damage
	}
	where["target"], _ = json.Marshal(spec.Target) // these are plain data
	if where["source"] != nil && !e.CDC {
		where["source"], _ = json.Marshal(spec.Source)
	}
	e.Where, _ = json.Marshal(where)
	return e
}

// EntryKind says what an entry stands for.
type EntryKind string

// The kinds of entry.
const (
	EntryTransactions EntryKind = "transactions" // those that a job has open
	EntryCopy         EntryKind = "copy"         // a backup, its snapshot, and the restore that reads it
	EntryStaging      EntryKind = "staging_table"
	EntryTable        EntryKind = "table" // dropped or replaced on the target
	EntrySlot         EntryKind = "slot"  // with its publication, of a job that was deleted
)

// EntryState is where an entry stands.
type EntryState string

// The states of an entry. Committing and Marked exclude each other.
const (
	Live       EntryState = "live"
	Committing EntryState = "committing" // only Doris can tell whether it has been put to use
	Marked     EntryState = "marked"     // it can still be brought back
	Removing   EntryState = "removing"   // it no longer can
)

// Entry returns the job's entry for a thing. The same kind and key give the same id.
func (j Job) Entry(kind EntryKind, key string) Entry {
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %s %s", j.ID, kind, key))
	return Entry{ID: hex.EncodeToString(sum[:8]), JobID: j.ID, Job: j.Spec.Name, Kind: kind, Name: key, CDC: j.Spec.CDC != nil}
}

// Held sums up a job's entries.
type Held struct {
	Count   int     `json:"count"`
	Bytes   int64   `json:"bytes"`
	Entries []Entry `json:"entries"`
}
