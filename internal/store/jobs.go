package store

import (
	"context"
	"database/sql"
	"errors"
	"strings"
	"unicode/utf8"

	"github.com/dorisync/dorisync/internal/job"
)

// Create stores a new job with its first events, or returns job.ErrExists. It returns the
// job under its first epoch.
func (s *Store) Create(ctx context.Context, j job.Job, events ...job.Event) (job.Job, error) {
	j, body, err := s.nextEpoch(ctx, j)
	if err != nil {
		return job.Job{}, err
	}
	var b batch
	b.insertJob(j, body)
	if err := b.addEvents(j.ID, events); err != nil {
		return job.Job{}, err
	}
	return j, s.writeOr(ctx, b, job.ErrExists)
}

func (b *batch) insertJob(j job.Job, body string) {
	b.require(job.ErrExists, "INSERT INTO dorisync_jobs (id, name, epoch, node, running, body) "+
		"SELECT ?, ?, ?, ?, ?, ? FROM dorisync_format WHERE "+sameFormat+" ON CONFLICT DO NOTHING",
		j.ID, j.Spec.Name, j.Epoch, j.Node, running(j), body)
	b.resetReport(j)
}

// nextEpoch returns j under a new epoch, and its JSON. Epochs follow the store's clock, so
// that none comes twice even if the store is brought back from a backup.
func (s *Store) nextEpoch(ctx context.Context, j job.Job) (job.Job, string, error) {
	now, err := s.Now(ctx)
	if err != nil {
		return j, "", err
	}
	j.Epoch = max(j.Epoch+1, now.UnixMilli())
	body, err := encodeJob(s.keys, j)
	return j, body, err
}

// Get returns the job of that name, or job.ErrNotFound.
func (s *Store) Get(ctx context.Context, name string) (job.Job, error) {
	if !utf8.ValidString(name) || strings.ContainsRune(name, 0) {
		return job.Job{}, job.ErrNotFound // and PostgreSQL would refuse the question
	}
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
		if err := rows.Scan(&j.Epoch, &j.Node, &body); err != nil {
			return err
		}
		err := decodeJob(s.keys, body, &j)
		jobs = append(jobs, j)
		return err
	}, "SELECT epoch, node, body FROM dorisync_jobs "+clause, args...)
	return jobs, err
}

// Claim stores j, with its node, and starts its next epoch, which fences whoever worked on
// it before. It returns the job under that epoch.
func (s *Store) Claim(ctx context.Context, j job.Job) (job.Job, error) {
	next, body, err := s.nextEpoch(ctx, j)
	if err != nil {
		return job.Job{}, err
	}
	var b batch
	b.add("UPDATE dorisync_jobs SET epoch = ?, node = ?, running = ?, body = ? WHERE id = ?", next.Epoch, j.Node, running(j), body, j.ID)
	b.resetReport(next)
	return next, s.fenced(ctx, j, b)
}

// Delete removes a job with its state and events, and leaves its entries to the recycler, with
// the endpoints that it had last.
func (s *Store) Delete(ctx context.Context, j job.Job) error {
	entries, err := s.Ledger(ctx, j.ID)
	if err != nil {
		return err
	}
	var b batch
	for _, e := range entries {
		body, err := encodeEntry(s.keys, e.At(j.Spec))
		if err != nil {
			return err
		}
		b.add(updateEntry+"body = ? WHERE id = ? AND version = ?", body, e.ID, e.Version)
	}
	for _, rows := range []string{"dorisync_events WHERE job_id", "dorisync_state WHERE job_id", "dorisync_reports WHERE job_id", "dorisync_jobs WHERE id"} {
		b.add("DELETE FROM "+rows+" = ?", j.ID)
	}
	b.add(updateEntry+"owned = 0, expires = "+clock+" WHERE job_id = ? AND owned = 1", j.ID)
	return s.fenced(ctx, j, b)
}

// fenced writes b if j's epoch is the current one, which it stays until b is committed.
func (s *Store) fenced(ctx context.Context, j job.Job, b batch) error {
	var fence batch
	fence.require(ErrFenced, "LOCK dorisync_jobs WHERE id = ? AND epoch = ? AND "+sameFormat, j.ID, j.Epoch)
	return s.writeOr(ctx, append(fence, b...), ErrFenced)
}

// writeOr is write for a batch that fails with refusal also when the format has risen.
func (s *Store) writeOr(ctx context.Context, b batch, refusal error) error {
	err := s.write(ctx, b)
	if errors.Is(err, refusal) {
		if newer := s.checkFormat(ctx); errors.Is(newer, ErrNewerFormat) {
			return newer
		}
	}
	return err
}

// The values of the column running.
const (
	idle = iota
	movable
	bound
)

func running(j job.Job) int {
	switch {
	case !j.Attended():
		return idle
	case j.Spec.CDC != nil:
		return bound
	}
	return movable
}

func bit(set bool) int {
	if set {
		return 1
	}
	return 0
}
