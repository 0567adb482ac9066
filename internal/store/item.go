package store

import (
	"context"
	"database/sql"
	"encoding/json"

	"github.com/dorisync/dorisync/internal/job"
)

// Item reads one item of a job's state. If there is none, into stays as it is.
func (s *Store) Item(ctx context.Context, j job.Job, item string, into any) error {
	return s.read(ctx, func(rows *sql.Rows) error {
		var body []byte
		if err := rows.Scan(&body); err != nil {
			return err
		}
		return json.Unmarshal(body, into)
	}, "SELECT body FROM dorisync_state WHERE job_id = ? AND item = ?", j.ID, item)
}
