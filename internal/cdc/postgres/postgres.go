// Package postgres reads a PostgreSQL database for the CDC engine, through pgoutput.
//
// A table's ID is its OID, and a column's its attnum. The log tells of no DDL, so changes
// of tables are inferred from the catalog: see relate.go and derive.go.
package postgres

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/dorisync/dorisync/internal/cdc/source"
	"github.com/dorisync/dorisync/internal/clock"
)

const (
	callTimeout = 2 * time.Minute
	scanTimeout = time.Hour // for a chunk, which goes at the target's pace
)

// database is a source.Source.
type database struct {
	source.Config
	// slot and publication are the user's, or else named after the job.
	slot, publication string
	// patience is how long other sessions' transactions are waited for.
	patience time.Duration
	pool     func() (*pgxpool.Pool, error)
}

// Open returns the source of a job. It does not connect.
func Open(config source.Config) source.Source { return open(config) }

func open(config source.Config) *database {
	d := &database{Config: config, slot: config.Spec.CDC.Slot, publication: config.Spec.CDC.Publication, patience: 30 * time.Second}
	if d.ownsSlot() {
		d.slot = d.ownName()
	}
	if d.ownsPublication() {
		d.publication = d.ownName()
	}
	d.pool = sync.OnceValues(d.newPool)
	return d
}

// Close implements source.Source.
func (d *database) Close() {
	if pool, err := d.pool(); err == nil {
		pool.Close()
	}
}

func (d *database) ownsSlot() bool        { return d.Spec.CDC.Slot == "" }
func (d *database) ownsPublication() bool { return d.Spec.CDC.Publication == "" }
func (d *database) streams() bool         { return d.Spec.CDC.Start.Streams() }

func (d *database) selects(schema, table string) bool {
	if d.Spec.IsTableJob() {
		return schema == d.Spec.CDC.Schema && table == d.Spec.Source.Table
	}
	return schema == d.Spec.CDC.Schema && d.Spec.Selects(table)
}

var slotSafe = regexp.MustCompile(`^[a-z0-9_]{0,32}$`)

// ownName is legal for a slot, and leaves room for an epoch in an application_name.
func (d *database) ownName() string {
	if slotSafe.MatchString(d.JobID) {
		return "dorisync_" + d.JobID
	}
	sum := sha256.Sum256([]byte(d.JobID))
	return fmt.Sprintf("dorisync_%x", sum[:10])
}

var errImpatient = errors.New("timed out")

// poll asks until the answer is yes, or else returns errImpatient.
func poll(ctx context.Context, patience time.Duration, done func() (bool, error)) error {
	deadline := time.Now().Add(patience)
	for pause := time.Millisecond; ; pause = min(2*pause, 250*time.Millisecond) {
		if ok, err := done(); ok || err != nil {
			return err
		}
		if time.Now().After(deadline) {
			return errImpatient
		}
		if !clock.Slept(ctx, pause) {
			return ctx.Err()
		}
	}
}
