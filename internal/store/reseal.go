package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/dorisync/dorisync/internal/job"
	"github.com/dorisync/dorisync/internal/secret"
)

// A recoder returns the body of a row as keys would write it.
type recoder func(keys secret.Keys, id string, body []byte) (string, error)

func recodeJob(keys secret.Keys, _ string, body []byte) (string, error) {
	var j job.Job
	if err := decodeJob(keys, body, &j); err != nil {
		return "", err
	}
	return encodeJob(keys, j)
}

func recodeEntry(keys secret.Keys, id string, body []byte) (string, error) {
	e := job.Entry{ID: id}
	if err := decodeEntry(keys, body, &e); err != nil {
		return "", err
	}
	return encodeEntry(keys, e)
}

// ifStale leaves alone a body that is under the first key already.
func (recode recoder) ifStale(keys secret.Keys, id, body string) (string, error) {
	var has struct{ Sealed secret.Sealed }
	if err := json.Unmarshal([]byte(body), &has); err != nil || has.Sealed.KeyID() == keys.Sealer() {
		return body, err
	}
	return recode(keys, id, []byte(body))
}

// reseal brings all rows under the first key. It writes nothing unless it can open them all.
// Each row is swapped by itself, so that other nodes can go on working: one that they have
// rewritten meanwhile is under their key, until they are restarted in their turn.
func (s *Store) reseal(ctx context.Context) error {
	if err := s.checkPeers(ctx); err != nil {
		return err
	}
	var swaps batch
	for table, recode := range map[string]recoder{"dorisync_jobs": recodeJob, "dorisync_ledger": recodeEntry} {
		var unopened error
		err := s.read(ctx, func(rows *sql.Rows) error {
			var id, body, next string
			if err := rows.Scan(&id, &body); err != nil {
				return err
			}
			if next, unopened = recode.ifStale(s.keys, id, body); next != body {
				swaps.add("UPDATE "+table+" SET body = ? WHERE id = ? AND body = ?", next, id, body)
			}
			return unopened
		}, "SELECT id, body FROM "+table)
		if unopened != nil {
			return unopened
		} else if err != nil {
			return err
		}
	}
	for some := range slices.Chunk(swaps, 100) {
		if err := s.write(ctx, some); err != nil {
			return err
		}
	}
	if s.Shared() || s.keys.Sealer() == "" {
		return nil
	}
	return s.scrub(ctx, len(swaps) > 0)
}

// scrub rebuilds a SQLite file and empties its log, since both keep old versions of rows. It
// runs at every start, in case the last one was killed before it.
func (s *Store) scrub(ctx context.Context, resealed bool) error {
	if _, err := s.writer.ExecContext(ctx, "VACUUM"); err != nil {
		return unavailable(err)
	}
	var busy, frames, moved int
	if err := s.writer.QueryRowContext(ctx, "PRAGMA wal_checkpoint(TRUNCATE)").Scan(&busy, &frames, &moved); err != nil {
		return unavailable(err)
	} else if busy != 0 && resealed {
		return errors.New("a program that is reading it keeps its old passwords from being erased; close that, and start again")
	}
	return nil
}

// checkPeers refuses keys with which this process and a live node could not read each other's rows.
func (s *Store) checkPeers(ctx context.Context) error {
	if !s.Shared() {
		return nil
	}
	var clash error
	err := s.read(ctx, func(rows *sql.Rows) error {
		var name string
		var text []byte
		var peer nodeBody
		if err := rows.Scan(&name, &text); err != nil {
			return err
		} else if err := json.Unmarshal(text, &peer); err != nil {
			return err
		}
		if own := s.keys.Sealer(); own != "" && !slices.Contains(peer.Keys, own) {
			clash = fmt.Errorf("%w: the running node %s lacks the key %s; stop it, or first add the key to the end of its list", secret.ErrKey, name, own)
		} else if len(peer.Keys) > 0 && peer.Keys[0] != "" && !slices.Contains(s.keys.IDs(), peer.Keys[0]) {
			clash = fmt.Errorf("%w: the running node %s seals with the key %s; give it to this one too", secret.ErrKey, name, peer.Keys[0])
		}
		return nil
	}, "SELECT name, body FROM dorisync_nodes WHERE expires > "+clock)
	return errors.Join(err, clash)
}

// reseal brings a line of an export under the first key. Without keys it stays as it is.
func (l line) reseal(keys secret.Keys) (err error) {
	var body string
	switch {
	case len(keys) == 0:
	case l.Job != nil:
		body, err = recoder(recodeJob).ifStale(keys, "", string(l.Job.Body))
		l.Job.Body = jsonText(body)
	case l.Entry != nil:
		body, err = recoder(recodeEntry).ifStale(keys, l.Entry.ID, string(l.Entry.Body))
		l.Entry.Body = jsonText(body)
	}
	return err
}
