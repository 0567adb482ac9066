package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"

	"github.com/dorisync/dorisync/internal/job"
)

// Create stores a new job, or returns job.ErrExists.
func (s *Store) Create(ctx context.Context, j job.Job) error {
	body, err := json.Marshal(j)
	if err != nil {
		return err
	}
	return s.write(ctx, func(ctx context.Context, tx *sql.Tx) error {
		created, err := affects(ctx, tx,
			"INSERT INTO dorisync_jobs (id, name, epoch, body) VALUES (?, ?, ?, ?) ON CONFLICT (name) DO NOTHING",
			j.ID, j.Spec.Name, j.Epoch, string(body))
		if err != nil || created {
			return err
		}
		return job.ErrExists
	})
}

// Get returns the job of that name, or job.ErrNotFound.
func (s *Store) Get(ctx context.Context, name string) (job.Job, error) {
	jobs, err := s.jobs(ctx, "WHERE name = ?", name)
	if err != nil {
		return job.Job{}, err
	}
	if len(jobs) == 0 {
		return job.Job{}, job.ErrNotFound
	}
	return jobs[0], nil
}

// List returns all jobs, by name.
func (s *Store) List(ctx context.Context) ([]job.Job, error) { return s.jobs(ctx, "ORDER BY name") }

func (s *Store) jobs(ctx context.Context, clause string, args ...any) (jobs []job.Job, err error) {
	err = s.read(ctx, func(rows *sql.Rows) error {
		var j job.Job
		var body []byte
		if err := rows.Scan(&j.Epoch, &body); err != nil {
			return err
		}
		err := json.Unmarshal(body, &j)
		jobs = append(jobs, j)
		return err
	}, "SELECT epoch, body FROM dorisync_jobs "+clause, args...)
	return jobs, err
}

// Claim stores j and starts its next epoch, which fences whoever worked on it before.
// It returns the job under that epoch.
func (s *Store) Claim(ctx context.Context, j job.Job) (job.Job, error) {
	body, err := json.Marshal(j)
	if err != nil {
		return job.Job{}, err
	}
	err = s.fenced(ctx, j, func(ctx context.Context, tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, "UPDATE dorisync_jobs SET epoch = epoch + 1, body = ? WHERE id = ?", string(body), j.ID)
		return err
	})
	j.Epoch++
	return j, err
}

// Delete removes a job with its state and events, and leaves its entries to the recycler.
func (s *Store) Delete(ctx context.Context, j job.Job) error {
	return s.fenced(ctx, j, func(ctx context.Context, tx *sql.Tx) error {
		for _, rows := range []string{"dorisync_events WHERE job_id", "dorisync_state WHERE job_id", "dorisync_jobs WHERE id"} {
			if _, err := tx.ExecContext(ctx, "DELETE FROM "+rows+" = ?", j.ID); err != nil {
				return err
			}
		}
		_, err := tx.ExecContext(ctx, "UPDATE dorisync_ledger SET version = version + 1, owned = 0, expires = "+clock+" WHERE job_id = ? AND owned = 1", j.ID)
		return err
	})
}

// fenced runs do in a transaction that has found j's epoch to be the current one.
func (s *Store) fenced(ctx context.Context, j job.Job, do func(context.Context, *sql.Tx) error) error {
	return s.write(ctx, func(ctx context.Context, tx *sql.Tx) error {
		var epoch int64
		err := tx.QueryRowContext(ctx, "SELECT epoch FROM dorisync_jobs WHERE id = ?", j.ID).Scan(&epoch)
		if errors.Is(err, sql.ErrNoRows) || (err == nil && epoch != j.Epoch) {
			return ErrFenced
		} else if err != nil {
			return err
		}
		return do(ctx, tx)
	})
}
