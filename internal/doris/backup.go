package doris

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dorisync/dorisync/internal/doris/wire"
)

// TransferKind is BACKUP or RESTORE. A database runs one of either at a time.
type TransferKind string

// The kinds of transfer.
const (
	Backup  TransferKind = "BACKUP"
	Restore TransferKind = "RESTORE"
)

// Transfer is the state of a backup or a restore.
type Transfer struct {
	ID    int64
	Label string
	State string
	// Activity changes whenever the job gets on.
	Activity string
	// Trouble is why tasks keep failing. Doris repeats them until the job times out.
	Trouble error
	// Failure is why the job was cancelled.
	Failure error
}

// Finished reports whether the job has succeeded.
func (t Transfer) Finished() bool { return t.State == "FINISHED" }

// Running reports whether the job still holds its database's slot.
func (t Transfer) Running() bool { return !t.Finished() && t.Failure == nil }

// StartBackup queues a local snapshot. Each table maps to its partitions, or to nil for all.
// If no table has any partition, the snapshot holds only metadata.
func (c *Cluster) StartBackup(ctx context.Context, database, label string, tables map[string][]string) error {
	var objects []string
	properties := ` PROPERTIES ("content" = "METADATA_ONLY")` // never "timeout": Doris 4.0 and 4.1 fail on it
	for _, table := range slices.Sorted(maps.Keys(tables)) {
		object := Name(table)
		partitions := tables[table]
		if len(partitions) > 0 {
			object += " PARTITION (" + Names(partitions) + ")"
		}
		if partitions == nil || len(partitions) > 0 {
			properties = ""
		}
		objects = append(objects, object)
	}
	return c.Exec(ctx, fmt.Sprintf("BACKUP SNAPSHOT %s TO %s ON (%s)%s",
		Name(database, label), Name(wire.LocalRepository), strings.Join(objects, ", "), properties))
}

// Transfers lists the jobs in a database's short history whose labels start with prefix.
func (c *Cluster) Transfers(ctx context.Context, kind TransferKind, database, prefix string) ([]Transfer, error) {
	column := "Label"
	if kind == Backup {
		column = "SnapshotName"
	}
	rows, err := c.query(ctx, fmt.Sprintf("SHOW %s FROM %s WHERE %s LIKE %s", kind, Name(database), column, Escaped(prefix+"%")))
	var transfers []Transfer
	for _, r := range rows {
		if !strings.HasPrefix(r[column], prefix) { // to LIKE, _ is any character
			continue
		}
		t := Transfer{ID: r.int("JobId"), Label: r[column], State: r["State"], Activity: r["State"] + r["Progress"] + r["UnfinishedTasks"]}
		hop, op := c.config.Role+" cluster", fmt.Sprintf("%s %s", kind, t.Label)
		if t.State == "CANCELLED" {
			t.Failure = refusal(hop, op, r["Status"])
		} else if r["TaskErrMsg"] != "" {
			t.Trouble = refusal(hop, op, t.State+": "+r["TaskErrMsg"])
		}
		transfers = append(transfers, t)
	}
	return transfers, err
}

// CancelTransfer cancels the running job if its label starts with prefix. CANCEL takes no
// label, so this look is all that keeps it off somebody else's job.
func (c *Cluster) CancelTransfer(ctx context.Context, kind TransferKind, database, prefix string) error {
	transfers, err := c.Transfers(ctx, kind, database, prefix)
	if !slices.ContainsFunc(transfers, Transfer.Running) {
		return err
	}
	if refused := c.Exec(ctx, fmt.Sprintf("CANCEL %s FROM %s", kind, Name(database))); refused != nil {
		if transfers, err = c.Transfers(ctx, kind, database, prefix); err != nil || slices.ContainsFunc(transfers, Transfer.Running) {
			return refused
		}
	}
	return nil // if it was refused, the job had just ended
}
