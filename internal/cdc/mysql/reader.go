package mysql

import (
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"strconv"
	"strings"
	"time"

	"github.com/dorisync/dorisync/internal/cdc/mysql/binlog"
	"github.com/dorisync/dorisync/internal/cdc/mysql/schema"
	"github.com/dorisync/dorisync/internal/cdc/mysql/wire"
	"github.com/dorisync/dorisync/internal/cdc/source"
)

const (
	heartbeat = 500 * time.Millisecond
	// maxSteps keeps a page from waiting behind a long transaction on other tables.
	maxSteps = 16 << 10
)

// reader decodes in the goroutine of its caller, so what it has not read waits on the server.
type reader struct {
	*session
	stream   *binlog.Stream
	tracker  *schema.Tracker
	inflater binlog.Inflater
	progress

	// charsets are by the ids of collations. databaseCharset is the default of new tables.
	charsets        map[string]string
	databaseCharset string
	// end is where the log ended when the reader began.
	end coordinates

	page *source.Page
	txn  transaction
	// replay is the rows that were held back of the transaction which is now committing.
	replay *binlog.Spool
	budget binlog.Budget

	bindings map[uint64]*binding
	// strangers are the selected tables that the log has named, and the tracker does not know.
	strangers map[string]bool
	// rows is what is left of an event, whose table is bound by current.
	rows    binlog.Rows
	current *binding
}

func (d *database) Stream(ctx context.Context, after source.Position, known []*source.Table) (source.Reader, error) {
	if _, restart, ok := strings.Cut(string(after), restartMark); ok {
		// If the restart is purged, the job goes on, and pays when that transaction commits.
		if r, err := d.stream(ctx, source.Position(restart), after, known); !errors.Is(err, source.ErrGap) {
			return r, err
		}
	}
	return d.stream(ctx, after, after, known)
}

func (d *database) stream(ctx context.Context, from, after source.Position, known []*source.Table) (source.Reader, error) {
	progress, err := newProgress(from, after)
	if err != nil {
		return nil, err
	}
	s, err := d.connect(ctx)
	if err != nil {
		return nil, err
	}
	r := &reader{session: s, progress: progress, bindings: map[uint64]*binding{}, strangers: map[string]bool{}}
	if r.tracker, err = schema.NewTracker(s.Scope, known); err == nil {
		err = s.During(ctx, func() error { return r.start(d.serverID()) })
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return r, nil
}

// serverID differs between epochs, as a server evicts the older of two readers that have the
// same. The top bit keeps it apart from the ids that people choose.
func (d *database) serverID() uint32 {
	h := fnv.New32a()
	fmt.Fprint(h, d.JobID, "/", d.Epoch)
	return h.Sum32() | 1<<31
}

func (r *reader) start(serverID uint32) error {
	if err := r.learnCharsets(); err != nil {
		return err
	}
	status, err := r.logStatus()
	if err != nil {
		return err
	}
	if r.resumed.restart != "" {
		if err := r.continues(r.resumed.place); err != nil {
			return err
		}
	}
	r.end = status.coordinates
	if r.stream, r.read, err = r.dump(r.cursor, serverID); err != nil {
		return err
	}
	r.cursor.server = r.identity
	r.settle()
	return nil
}

func (r *reader) learnCharsets() (err error) {
	table := "collations"
	if r.Server.MariaDB && r.Server.Version >= 101001 { // where a collation can serve several character sets
		table = "collation_character_set_applicability"
	}
	if r.charsets, err = r.pairs("SELECT id, character_set_name FROM information_schema." + table); err != nil {
		return err
	}
	if err = r.Exec("USE " + wire.Name(r.Spec.Source.Database)); wire.Is(err, unknownDatabase) {
		return nil // the log will tell of its drop
	} else if err == nil {
		r.databaseCharset, err = r.Value("SELECT @@character_set_database")
	}
	return err
}

func (r *reader) charsetOf(collation int) string { return r.charsets[strconv.Itoa(collation)] }

func (r *reader) Read(ctx context.Context, page *source.Page) error {
	r.page = page
	return r.During(ctx, func() error {
		for steps := 0; len(page.Events) == 0 || !page.Full() && r.atHand() && steps < maxSteps; steps++ {
			if err := r.step(); err != nil {
				return err
			}
		}
		return nil
	})
}

func (r *reader) atHand() bool { return r.rows.More() || r.replay != nil || r.stream.Ready() }

func (r *reader) step() error {
	switch {
	case r.rows.More():
		r.writeRows()
		return nil
	case r.replay != nil:
		return r.replayOne()
	}
	e, err := r.stream.Next()
	if err != nil {
		return r.explain(err)
	}
	r.pass(e.End)
	if err := r.handle(e); err != nil {
		return fmt.Errorf("before %s:%d: %w", r.read.file, r.read.offset, err)
	}
	return nil
}

func (r *reader) handle(e binlog.Event) (err error) {
	switch {
	case e.Starts():
		return r.open(e)
	case e.Type == binlog.Incident:
		return source.Gap("the source has logged that changes are missing from its binlog")
	case e.Type == binlog.Rotate:
		r.read.file, r.read.offset, err = e.Rotation()
	case e.Type == binlog.Heartbeat, e.Harmless():
	case r.txn.open:
		return r.follow(e)
	default:
		return errInside
	}
	if r.txn.open {
		return err
	}
	r.settle()
	// A server also beats while it skips what we have, and a beat may have waited for us.
	if e.Type == binlog.Heartbeat && !r.stream.Ready() && r.read.reached(r.end) {
		r.emit(source.Event{Kind: source.Commit, Position: r.position(), Time: time.Now()})
	}
	return err
}

func (r *reader) emit(e source.Event) { r.page.Events = append(r.page.Events, e) }

// Confirm has nothing to do, as a server forgets its log by the clock.
func (*reader) Confirm(source.Position) {}

func (r *reader) Close() error {
	r.stream.Close()
	r.replay.Close()
	r.txn.spool.Close()
	for _, p := range r.prepared {
		p.spool.Close()
	}
	return nil
}
