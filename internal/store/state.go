package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/dorisync/dorisync/internal/job"
	"github.com/dorisync/dorisync/internal/metrics"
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
	defer metrics.Job(j.Spec.Name).Persisted(time.Now())
	var b batch
	if err := errors.Join(b.post(s.keys, change.Ledger), b.saveItems(j.ID, change.Items), b.addEvents(j.ID, change.Events)); err != nil {
		return err
	}
	return s.fenced(ctx, j, b)
}

func (b *batch) saveItems(id string, items map[string]any) error {
	for item, value := range items {
		if value == nil {
			b.add("DELETE FROM dorisync_state WHERE job_id = ? AND item = ?", id, item)
			continue
		}
		body, err := json.Marshal(value)
		if err != nil {
			return err
		}
		b.add("INSERT INTO dorisync_state (job_id, item, body) VALUES (?, ?, ?) ON CONFLICT (job_id, item) DO UPDATE SET body = excluded.body", id, item, string(body))
	}
	return nil
}

func (b *batch) addEvents(id string, events []job.Event) error {
	if len(events) == 0 {
		return nil
	}
	for _, event := range events[max(0, len(events)-keptEvents):] {
		body, err := json.Marshal(event)
		if err != nil {
			return err
		}
		b.add("INSERT INTO dorisync_events (job_id, number, body) SELECT ?, COALESCE(MAX(number), 0) + 1, ? FROM dorisync_events WHERE job_id = ?", id, string(body), id)
	}
	// MySQL reads the table that it deletes from only through a second subquery.
	b.add("DELETE FROM dorisync_events WHERE job_id = ? AND number <= "+
		"(SELECT newest - ? FROM (SELECT MAX(number) AS newest FROM dorisync_events WHERE job_id = ?) AS kept)", id, keptEvents, id)
	return nil
}

// Load returns a job's whole state for its owner to act on, or ErrFenced. The intents in it
// are therefore never a successor's, and no earlier write can still change it.
func (s *Store) Load(ctx context.Context, j job.Job) (map[string][]byte, error) {
	// A commit whose reply was lost holds the job's row until it is decided.
	if err := s.fenced(ctx, j, nil); err != nil {
		return nil, err
	}
	items, err := s.Items(ctx, j, "")
	if err != nil {
		return nil, err
	}
	return items, s.fenced(ctx, j, nil)
}

// Items returns a job's state as of one moment, without the items whose names start with
// skip, if that is not empty.
func (s *Store) Items(ctx context.Context, j job.Job, skip string) (map[string][]byte, error) {
	query, args := "SELECT item, body FROM dorisync_state WHERE job_id = ?", []any{j.ID}
	if skip != "" {
		query, args = query+" AND SUBSTR(item, 1, LENGTH(?)) <> ?", append(args, skip, skip)
	}
	items := map[string][]byte{}
	return items, s.read(ctx, func(rows *sql.Rows) error {
		var item string
		var body []byte
		err := rows.Scan(&item, &body)
		items[item] = body
		return err
	}, query, args...)
}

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
