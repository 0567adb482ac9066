package store

import (
	"bufio"
	"cmp"
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/dorisync/dorisync/internal/job"
	"github.com/dorisync/dorisync/internal/secret"
)

// An export is JSON, a line for each row, between a header and the checksum of all that
// comes before it. Each line has one key. docs/high-availability.md lists them.
type line struct {
	Header *header   `json:"dorisync_export,omitempty"`
	Job    *jobRow   `json:"job,omitempty"`
	Item   *itemRow  `json:"item,omitempty"`
	Event  *eventRow `json:"event,omitempty"`
	Entry  *entryRow `json:"entry,omitempty"`
	SHA256 string    `json:"sha256,omitempty"`
}

type header struct {
	Format int `json:"format"`
}

type jobRow struct {
	Epoch int64    `json:"epoch"`
	Body  jsonText `json:"body"`
}

type itemRow struct {
	JobID string   `json:"job_id"`
	Name  string   `json:"name"`
	Body  jsonText `json:"body"`
}

type eventRow struct {
	JobID  string   `json:"job_id"`
	Number int64    `json:"number"`
	Body   jsonText `json:"body"`
}

type entryRow struct {
	ID      string   `json:"id"`
	JobID   string   `json:"job_id"`
	Version int64    `json:"version"`
	State   string   `json:"state"`
	Owned   bool     `json:"owned"`
	Expires int64    `json:"expires"`
	Marked  int64    `json:"marked"`
	Body    jsonText `json:"body"`
}

// jsonText is a column that holds JSON.
type jsonText string

func (t jsonText) MarshalJSON() ([]byte, error) { return []byte(t), nil }

func (t *jsonText) UnmarshalJSON(text []byte) error {
	*t = jsonText(text)
	return nil
}

// exported has each table's query, and a new line with the fields that a row goes into.
var exported = []struct {
	query string
	line  func() (line, []any)
}{
	{"SELECT epoch, body FROM dorisync_jobs ORDER BY name", func() (line, []any) {
		r := new(jobRow)
		return line{Job: r}, []any{&r.Epoch, &r.Body}
	}},
	{"SELECT job_id, item, body FROM dorisync_state ORDER BY job_id, item", func() (line, []any) {
		r := new(itemRow)
		return line{Item: r}, []any{&r.JobID, &r.Name, &r.Body}
	}},
	{"SELECT job_id, number, body FROM dorisync_events ORDER BY job_id, number", func() (line, []any) {
		r := new(eventRow)
		return line{Event: r}, []any{&r.JobID, &r.Number, &r.Body}
	}},
	{"SELECT " + entryColumns + " FROM dorisync_ledger ORDER BY id", func() (line, []any) {
		r := new(entryRow)
		return line{Entry: r}, []any{&r.ID, &r.JobID, &r.Version, &r.State, &r.Owned, &r.Expires, &r.Marked, &r.Body}
	}},
}

// Export writes the store at location as of one moment, and returns the number of its jobs.
// Daemons may be running on it. Passwords are sealed with the first of the keys, and without
// keys they are as in the store.
func Export(ctx context.Context, location string, to io.Writer, keys ...secret.Key) (jobs int, err error) {
	s, err := open(ctx, location, false)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	tx, err := s.reader.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelRepeatableRead, ReadOnly: true})
	if err != nil {
		return 0, unavailable(err)
	}
	defer func() { _ = tx.Rollback() }() // it has only read

	sum, buffer := sha256.New(), bufio.NewWriter(to)
	out := json.NewEncoder(io.MultiWriter(buffer, sum))
	if err := out.Encode(line{Header: &header{format}}); err != nil {
		return 0, err
	}
	for _, table := range exported {
		err := s.readFrom(ctx, tx, func(rows *sql.Rows) error {
			l, fields := table.line()
			if err := rows.Scan(fields...); err != nil {
				return err
			}
			if err := l.reseal(keys); err != nil {
				return err
			}
			jobs += bit(l.Job != nil)
			return out.Encode(l)
		}, table.query)
		if err != nil {
			return 0, err
		}
	}
	return jobs, cmp.Or(out.Encode(line{SHA256: hex.EncodeToString(sum.Sum(nil))}), buffer.Flush())
}

// ErrNotEmpty refuses an import into a store that has jobs or ledger entries.
var ErrNotEmpty = errors.New("the store is not empty; import into a new one")

// Import fills the empty store at location from an export, all or nothing, and returns the
// number of its jobs. Each starts a new epoch, with no node. The keys are as for Export.
func Import(ctx context.Context, location string, from io.Reader, keys ...secret.Key) (jobs int, err error) {
	lines, err := readExport(from)
	if err != nil {
		return 0, err
	}
	for _, l := range lines {
		if err := l.reseal(keys); err != nil {
			return 0, fmt.Errorf("the export cannot be read: %w", err)
		}
	}
	s, err := open(ctx, location, true)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	now, err := s.Now(ctx)
	if err != nil {
		return 0, err
	}

	var b batch
	b.add("LOCK dorisync_format WHERE id = 1") // against a second import
	b.require(ErrNotEmpty, "LOCK dorisync_format WHERE NOT EXISTS (SELECT 1 FROM dorisync_jobs) AND NOT EXISTS (SELECT 1 FROM dorisync_ledger)")
	b.flush() // or a duplicate key could be reported in its place
	for _, l := range lines {
		if err := b.insert(l, now.UnixMilli()); err != nil {
			return 0, err
		}
		jobs += bit(l.Job != nil)
	}
	return jobs, s.write(ctx, b)
}

func (b *batch) insert(l line, now int64) error {
	switch {
	case l.Job != nil:
		j := job.Job{Epoch: max(l.Job.Epoch+1, now)}
		if err := json.Unmarshal([]byte(l.Job.Body), &j); err != nil {
			return fmt.Errorf("the export has a damaged job: %w", err)
		}
		b.insertJob(j, string(l.Job.Body))
	case l.Item != nil:
		b.add("INSERT INTO dorisync_state (job_id, item, body) VALUES (?, ?, ?)", l.Item.JobID, l.Item.Name, string(l.Item.Body))
	case l.Event != nil:
		b.add("INSERT INTO dorisync_events (job_id, number, body) VALUES (?, ?, ?)", l.Event.JobID, l.Event.Number, string(l.Event.Body))
	case l.Entry != nil:
		e := l.Entry
		b.add(insertEntry+"VALUES (?, ?, ?, ?, ?, ?, ?, ?)", e.ID, e.JobID, e.Version, e.State, bit(e.Owned), e.Expires, e.Marked, string(e.Body))
	default:
		return errors.New("the export has a line of an unknown kind")
	}
	return nil
}

// readExport returns the rows of an export that is whole.
func readExport(from io.Reader) (rows []line, _ error) {
	in, sum := bufio.NewReader(from), sha256.New()
	for number := 1; ; number++ {
		text, err := in.ReadBytes('\n')
		if err != nil && !errors.Is(err, io.EOF) {
			return nil, err
		}
		var l line
		malformed := json.Unmarshal(text, &l) != nil // its message could quote a password
		switch {
		case number == 1 && (malformed || l.Header == nil || l.Header.Format < 1):
			return nil, errors.New("the file is no export of a dorisync store")
		case number == 1:
			if err := knownFormat(l.Header.Format); err != nil {
				return nil, fmt.Errorf("the export cannot be read: %w", err)
			}
		case malformed:
			return nil, fmt.Errorf("the export is damaged or cut short at line %d", number)
		case l.SHA256 == "":
			rows = append(rows, l)
		default:
			if _, err := in.ReadByte(); err == nil || l.SHA256 != hex.EncodeToString(sum.Sum(nil)) {
				return nil, errors.New("the export is damaged: its checksum does not match")
			}
			return rows, nil
		}
		sum.Write(text)
	}
}
