package store

import (
	"context"
	"errors"

	"github.com/dorisync/dorisync/internal/job"
)

// ErrAdopted refuses a job that has been adopted before, whether or not it still exists.
var ErrAdopted = errors.New("the job has been adopted already")

// adoptions stands for a job's id in the items that list the adopted ids. Those outlive their jobs.
const adoptions = "adopted"

// Adopt is Create for a job that comes with a state, and whose id others may hold too. Only
// one call ever succeeds for an id, so a node that is late cannot bring a deleted job back.
func (s *Store) Adopt(ctx context.Context, j job.Job, state Change) error {
	j, body, err := s.nextEpoch(ctx, j)
	if err != nil {
		return err
	}
	var b batch
	b.require(ErrAdopted, "INSERT INTO dorisync_state (job_id, item, body) VALUES (?, ?, 'true') ON CONFLICT DO NOTHING", adoptions, j.ID)
	b.insertJob(j, body)
	if err := errors.Join(b.saveItems(j.ID, state.Items), b.addEvents(j.ID, state.Events)); err != nil {
		return err
	}
	return s.writeOr(ctx, b, job.ErrExists)
}

// Adopted reports whether Adopt has ever stored a job with that id, for a takeover or a cutover.
func (s *Store) Adopted(ctx context.Context, id string) (bool, error) {
	return s.exists(ctx, "SELECT 1 FROM dorisync_state WHERE job_id = ? AND item = ?", adoptions, id)
}
