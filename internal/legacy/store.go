// Package legacy takes jobs over from ccr-syncer's store, and hands them back to it.
//
// The two stores may be in different databases, so no transaction spans both. A claim, in a
// table of its own beside ccr-syncer's, says how far a job has come:
//
//	(none) → claimed → adopted → leaving → written → (none)
//
// A record is paused for as long as it has a claim. Each step bears being repeated, after a
// crash or by several nodes at once.
package legacy

import (
	"context"
	"database/sql"
	"encoding/base64"
	"errors"
	"strings"

	"github.com/dorisync/dorisync/internal/store"
)

// A phase is how far a job has come on its way between the stores.
type phase string

const (
	claimed phase = "claimed" // the record is paused, and dorisync's store may not have the job yet
	adopted phase = "adopted"
	leaving phase = "leaving" // a handback has paused the job
	written phase = "written" // the record has the job's position, and dorisync's store may have lost the job
)

type claim struct {
	jobID string
	phase phase
	// paused is the operator's word, which neither store has while the job is on its way.
	paused bool
	// created tells the record from a later one of its name. It is zero for one that had not run.
	created int64
}

// A record is all that ccr-syncer's store has under one name.
type record struct {
	name, owner    string
	info, progress []byte // JSON, or nil for no row
	claim          *claim
	// mended says that a password had lost its escapes.
	mended bool
}

// oldStore is ccr-syncer's store.
type oldStore struct{ *store.Database }

const claimsTable = `CREATE TABLE IF NOT EXISTS dorisync_takeovers (
	job_name {key} NOT NULL PRIMARY KEY, job_id {key} NOT NULL, phase {key} NOT NULL, paused INTEGER NOT NULL, created BIGINT NOT NULL
) {options}`

// define creates what is missing of ccr-syncer's tables, as it would.
func (o oldStore) define(ctx context.Context) error {
	long := "TEXT"
	if o.MySQL() {
		long = "LONGTEXT"
	}
	return o.Define(ctx, claimsTable,
		"CREATE TABLE IF NOT EXISTS jobs (job_name VARCHAR(512) PRIMARY KEY, job_info TEXT, belong_to VARCHAR(96))",
		"CREATE TABLE IF NOT EXISTS progresses (job_name VARCHAR(512) PRIMARY KEY, progress "+long+")",
		"CREATE TABLE IF NOT EXISTS syncers (host_info VARCHAR(96) PRIMARY KEY, timestamp BIGINT)")
}

// records reads the store, by name. The claims come first, so a record is never older than its claim.
func (o oldStore) records(ctx context.Context) (map[string]*record, error) {
	records := map[string]*record{}
	named := func(name string) *record {
		if records[name] == nil {
			records[name] = &record{name: name}
		}
		return records[name]
	}
	err := o.readIfThere(ctx, "dorisync_takeovers", "job_name, job_id, phase, paused, created", func(rows *sql.Rows) error {
		var name string
		c := new(claim)
		err := rows.Scan(&name, &c.jobID, &c.phase, &c.paused, &c.created)
		named(name).claim = c
		return err
	})
	if err != nil {
		return nil, err
	}
	lossy, err := o.losesEscapes(ctx)
	if err != nil {
		return nil, err
	}
	err = o.readIfThere(ctx, "jobs", "job_name, COALESCE(job_info, ''), COALESCE(belong_to, '')", func(rows *sql.Rows) error {
		var name, info, owner string
		err := rows.Scan(&name, &info, &owner)
		r := named(name)
		if r.info, r.owner = []byte(info), owner; lossy {
			r.info, r.mended = mendPasswords(r.info)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return records, o.readIfThere(ctx, "progresses", "job_name, COALESCE(progress, '')", func(rows *sql.Rows) error {
		var name, text string
		err := rows.Scan(&name, &text)
		if r := records[name]; r != nil {
			r.progress = []byte(text)
			if decoded, notBase64 := base64.StdEncoding.DecodeString(text); notBase64 == nil {
				r.progress = decoded
			}
		}
		return err
	})
}

func (o oldStore) readIfThere(ctx context.Context, table, columns string, scan func(*sql.Rows) error) error {
	if there, err := o.Has(ctx, table); !there {
		return err
	}
	return o.Read(ctx, scan, "SELECT "+columns+" FROM "+table)
}

// losesEscapes reports whether the server has read the backslashes of the JSON that
// ccr-syncer pastes into its SQL.
func (o oldStore) losesEscapes(ctx context.Context) (loses bool, err error) {
	if !o.MySQL() {
		return false, nil
	}
	err = o.Read(ctx, func(rows *sql.Rows) error {
		var mode string
		err := rows.Scan(&mode)
		loses = !strings.Contains(mode, "NO_BACKSLASH_ESCAPES")
		return err
	}, "SELECT @@GLOBAL.sql_mode")
	return loses, err
}

func statement(sql string, args ...any) store.Statement { return store.Statement{SQL: sql, Args: args} }

var errClaimed = errors.New("another node has claimed the job")

// stake replaces the claim that r was read with, if any, or fails with errClaimed.
func (r *record) stake(c claim) []store.Statement {
	paused := 0
	if c.paused {
		paused = 1
	}
	insert := statement("INSERT INTO dorisync_takeovers (job_name, job_id, phase, paused, created) VALUES (?, ?, ?, ?, ?) ON CONFLICT DO NOTHING",
		r.name, c.jobID, string(c.phase), paused, c.created)
	if insert.OrElse = errClaimed; r.claim == nil {
		return []store.Statement{insert}
	}
	return []store.Statement{r.unclaim(), insert}
}

func (r *record) unclaim() store.Statement {
	return statement("DELETE FROM dorisync_takeovers WHERE job_name = ? AND job_id = ?", r.name, r.claim.jobID)
}

func (r *record) advance(from, to phase) store.Statement {
	return statement("UPDATE dorisync_takeovers SET phase = ? WHERE job_name = ? AND job_id = ? AND phase = ?", string(to), r.name, r.claim.jobID, string(from))
}

func (r *record) setPaused(paused bool) (store.Statement, error) {
	state := stateRunning
	if paused {
		state = statePaused
	}
	info, err := overlay(r.info, fields{"state": state})
	return statement("UPDATE jobs SET job_info = ? WHERE job_name = ?", string(info), r.name), err
}

func (r *record) remove() []store.Statement {
	return []store.Statement{statement("DELETE FROM jobs WHERE job_name = ?", r.name), statement("DELETE FROM progresses WHERE job_name = ?", r.name)}
}

// put rewrites a record's rows. An owner that has no heartbeat is given a dead one, which
// has any syncer take its jobs.
func (o oldStore) put(r *record) []store.Statement {
	statements := append(r.remove(),
		statement("INSERT INTO jobs (job_name, job_info, belong_to) VALUES (?, ?, ?)", r.name, string(r.info), r.owner),
		statement("INSERT INTO syncers (host_info, timestamp) VALUES (?, 0) ON CONFLICT DO NOTHING", r.owner))
	if r.progress == nil {
		return statements
	}
	text := string(r.progress)
	if o.Shared() {
		text = base64.StdEncoding.EncodeToString(r.progress)
	}
	return append(statements, statement("INSERT INTO progresses (job_name, progress) VALUES (?, ?)", r.name, text))
}
