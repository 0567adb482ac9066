package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/dorisync/dorisync/internal/job"
)

var (
	// ErrNameTaken refuses a node whose name another live process holds.
	ErrNameTaken = errors.New("another process holds this node's name")
	// ErrLeaseLost tells a node that its lease has run out, or that its row is no longer its own.
	ErrLeaseLost = errors.New("the store no longer has this node's lease")
)

// deadNodesKept is how long a node that died without leaving stays listed.
const deadNodesKept = 24 * time.Hour

type nodeBody struct {
	Address string    `json:"address"`
	Version string    `json:"version"`
	Started time.Time `json:"started"`
	// Keys are the ids of its keys. It seals with the first.
	Keys []string `json:"keys,omitempty"`
}

// Join gives a node a lease. With displace it takes the name even from a process whose
// lease still runs, as a restarted node must.
func (s *Store) Join(ctx context.Context, n job.Node, lease time.Duration, displace bool) error {
	body, err := json.Marshal(nodeBody{n.Address, n.Version, n.Started, s.keys.IDs()})
	if err != nil {
		return err
	}
	var b batch
	if !s.Shared() {
		b.add("DELETE FROM dorisync_nodes") // the lock on the file shows that they are dead
	}
	b.add("DELETE FROM dorisync_nodes WHERE expires < "+clock+" - ?", deadNodesKept.Milliseconds())
	b.add("DELETE FROM dorisync_nodes WHERE name = ? AND (? = 1 OR process = ? OR expires <= "+clock+")", n.Name, bit(displace), n.Process)
	b.require(ErrNameTaken, "INSERT INTO dorisync_nodes (name, process, beats, expires, body) VALUES (?, ?, ?, "+clock+" + ?, ?) ON CONFLICT DO NOTHING",
		n.Name, n.Process, n.Beats, lease.Milliseconds(), string(body))
	if err := s.writeTo(ctx, s.pulse, b); err != nil {
		return err
	}
	// After the write, so that of two nodes that join at once, at least one sees the other.
	if err := s.checkPeers(ctx); err != nil {
		return errors.Join(err, s.Leave(ctx, n))
	}
	return nil
}

// Tenure is a job under one epoch.
type Tenure struct {
	JobID string
	Epoch int64
}

// Beat renews a node's lease, or returns ErrLeaseLost. The reports that have changed go
// with it, so those of a node that is alive are never stale.
//
// The lease is also lost if the store has fewer beats than the node counts. It has then gone
// back in time, and what the node's workers hold in memory no longer follows from it.
func (s *Store) Beat(ctx context.Context, n job.Node, lease time.Duration, reports map[Tenure]job.Report) error {
	var b batch
	b.require(ErrLeaseLost, "UPDATE dorisync_nodes SET beats = ?, expires = "+clock+" + ? WHERE name = ? AND process = ? AND beats >= ? AND expires > "+clock,
		n.Beats+1, lease.Milliseconds(), n.Name, n.Process, n.Beats)
	for tenure, report := range reports {
		body, err := json.Marshal(report)
		if err != nil {
			return err
		}
		b.add("UPDATE dorisync_reports SET body = ? WHERE job_id = ? AND epoch = ?", string(body), tenure.JobID, tenure.Epoch)
	}
	return s.writeTo(ctx, s.pulse, b)
}

// Leave ends a node's lease, so that the others take its jobs without waiting.
func (s *Store) Leave(ctx context.Context, n job.Node) error {
	var b batch
	b.add("DELETE FROM dorisync_nodes WHERE name = ? AND process = ?", n.Name, n.Process)
	return s.writeTo(ctx, s.pulse, b)
}

// Reports have a table of their own, so that a beat never waits for a job's checkpoint.
func (b *batch) resetReport(j job.Job) {
	b.add("INSERT INTO dorisync_reports (job_id, epoch, body) VALUES (?, ?, '') ON CONFLICT (job_id) DO UPDATE SET epoch = excluded.epoch, body = ''", j.ID, j.Epoch)
}

// Attendance is what the store knows of a job's worker. Its times are by the store's clock.
type Attendance struct {
	Now time.Time
	// Expires is the end of the lease of the job's node, or zero if there is no such node.
	Expires time.Time
	// Report is nil until a worker has made one under the job's latest epoch, which began at Since.
	Report *job.Report
	Since  time.Time
}

// Attendance reads about the worker of a job, or returns job.ErrNotFound.
func (s *Store) Attendance(ctx context.Context, j job.Job) (a Attendance, err error) {
	err = s.read(ctx, func(rows *sql.Rows) error {
		var now, epoch int64
		var expires sql.NullInt64
		var body []byte
		if err := rows.Scan(&now, &epoch, &body, &expires); err != nil {
			return err
		}
		if a.Now, a.Since = time.UnixMilli(now).UTC(), time.UnixMilli(epoch).UTC(); expires.Valid {
			a.Expires = time.UnixMilli(expires.Int64).UTC()
		}
		if len(body) == 0 {
			return nil
		}
		return json.Unmarshal(body, &a.Report)
	}, "SELECT "+clock+", epoch, body, (SELECT expires FROM dorisync_nodes WHERE name = ?) FROM dorisync_reports WHERE job_id = ?", j.Node, j.ID)
	if err == nil && a.Now.IsZero() {
		err = job.ErrNotFound
	}
	return a, err
}

// Survey is the nodes, by name, at one moment.
type Survey struct {
	Nodes []job.Node
	// Digest changes whenever the Placements do, since each such change starts an epoch.
	Digest [2]string
}

// Survey is the one query that an idle node repeats. It returns ErrNewerFormat once a
// newer dorisync has changed the store.
func (s *Store) Survey(ctx context.Context) (survey Survey, err error) {
	var found int
	err = s.read(ctx, func(rows *sql.Rows) error {
		var now int64
		var name, process sql.NullString
		var expires sql.NullInt64
		var text []byte
		if err := rows.Scan(&found, &now, &survey.Digest[0], &survey.Digest[1], &name, &process, &expires, &text); err != nil || !name.Valid {
			return err
		}
		var body nodeBody
		err := json.Unmarshal(text, &body)
		survey.Nodes = append(survey.Nodes, job.Node{
			Name: name.String, Process: process.String, Address: body.Address, Version: body.Version, Started: body.Started,
			Alive: expires.Int64 > now, Expires: time.UnixMilli(expires.Int64).UTC(),
		})
		return err
	}, "SELECT f.version, "+clock+", j.jobs, j.epochs, n.name, n.process, n.expires, n.body FROM dorisync_format f "+
		"CROSS JOIN (SELECT COUNT(*) AS jobs, COALESCE(SUM(epoch), 0) AS epochs FROM dorisync_jobs) j "+
		"LEFT JOIN dorisync_nodes n ON 1 = 1 WHERE f.id = 1") // one row, or PostgreSQL expects thousands and compiles the query
	if err == nil {
		slices.SortFunc(survey.Nodes, func(a, b job.Node) int { return strings.Compare(a.Name, b.Name) })
		return survey, knownFormat(found)
	}
	// A newer format need not have these columns.
	if newer := s.checkFormat(ctx); errors.Is(newer, ErrNewerFormat) {
		err = newer
	}
	return survey, err
}

// Placement says which node a job is with.
type Placement struct {
	Tenure
	Name, Node string
	// Bound says that the job stays with its node for as long as that lives.
	Bound bool
}

// Placements lists the jobs that are meant to run, by name.
func (s *Store) Placements(ctx context.Context) (placements []Placement, err error) {
	err = s.read(ctx, func(rows *sql.Rows) error {
		var p Placement
		var how int
		err := rows.Scan(&p.JobID, &p.Epoch, &p.Name, &p.Node, &how)
		p.Bound = how == bound
		placements = append(placements, p)
		return err
	}, "SELECT id, epoch, name, node, running FROM dorisync_jobs WHERE running > 0 ORDER BY name")
	return placements, err
}
