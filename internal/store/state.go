package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"slices"

	"github.com/dorisync/dorisync/internal/job"
)

// keptEvents is how many of a job's newest events stay in the store.
const keptEvents = 200

// Change is one atomic step in a job's state. The state is a set of named items, so that
// a checkpoint costs what it changes and not what the job holds.
type Change struct {
	// Items are stored as JSON. A nil value removes its item.
	Items  map[string]any
	Events []job.Event
	Ledger Postings
}

// Save applies a change durably, or returns ErrFenced if j's epoch has ended.
func (s *Store) Save(ctx context.Context, j job.Job, change Change) error {
	return s.fenced(ctx, j, func(ctx context.Context, tx *sql.Tx) error {
		if err := post(ctx, tx, change.Ledger); err != nil {
			return err
		}
		for item, value := range change.Items {
			if err := saveItem(ctx, tx, j.ID, item, value); err != nil {
				return err
			}
		}
		return addEvents(ctx, tx, j.ID, change.Events)
	})
}

func saveItem(ctx context.Context, tx *sql.Tx, id, item string, value any) error {
	if value == nil {
		_, err := tx.ExecContext(ctx, "DELETE FROM dorisync_state WHERE job_id = ? AND item = ?", id, item)
		return err
	}
	body, err := json.Marshal(value)
	if err != nil {
		return err
	}
	_, err = tx.ExecContext(ctx, "REPLACE INTO dorisync_state (job_id, item, body) VALUES (?, ?, ?)", id, item, string(body))
	return err
}

func addEvents(ctx context.Context, tx *sql.Tx, id string, events []job.Event) error {
	if len(events) == 0 {
		return nil
	}
	var last int64
	if err := tx.QueryRowContext(ctx, "SELECT COALESCE(MAX(number), 0) FROM dorisync_events WHERE job_id = ?", id).Scan(&last); err != nil {
		return err
	}
	for _, event := range events {
		body, err := json.Marshal(event)
		if err != nil {
			return err
		}
		last++
		if _, err := tx.ExecContext(ctx, "INSERT INTO dorisync_events (job_id, number, body) VALUES (?, ?, ?)", id, last, string(body)); err != nil {
			return err
		}
	}
	_, err := tx.ExecContext(ctx, "DELETE FROM dorisync_events WHERE job_id = ? AND number <= ?", id, last-keptEvents)
	return err
}

// Items returns a job's state as of one moment, without the items whose names start with
// skip, if that is not empty.
func (s *Store) Items(ctx context.Context, j job.Job, skip string) (map[string][]byte, error) {
	items := map[string][]byte{}
	return items, s.read(ctx, func(rows *sql.Rows) error {
		var item string
		var body []byte
		err := rows.Scan(&item, &body)
		items[item] = body
		return err
	}, "SELECT item, body FROM dorisync_state WHERE job_id = ?1 AND (?2 = '' OR SUBSTR(item, 1, LENGTH(?2)) != ?2)", j.ID, skip)
}

// Events returns a job's newest events, oldest first.
func (s *Store) Events(ctx context.Context, j job.Job, limit int) ([]job.Event, error) {
	events := []job.Event{}
	err := s.read(ctx, func(rows *sql.Rows) error {
		var event job.Event
		var body []byte
		if err := rows.Scan(&body); err != nil {
			return err
		}
		err := json.Unmarshal(body, &event)
		events = append(events, event)
		return err
	}, "SELECT body FROM dorisync_events WHERE job_id = ? ORDER BY number DESC LIMIT ?", j.ID, limit)
	slices.Reverse(events)
	return events, err
}
