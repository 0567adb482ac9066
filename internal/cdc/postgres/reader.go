package postgres

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/dorisync/dorisync/internal/cdc/source"
)

// reader is a source.Reader.
type reader struct {
	db    *database // its own, for the catalog and for values that the log leaves out
	link  *link
	stop  context.CancelFunc
	tasks sync.WaitGroup

	relations map[uint32]*relation
	at        position
	time      time.Time // of the last Commit
	// commit is where the open transaction's commit record starts, or 0 between two.
	commit lsn
	// begun says that it has had its Begin, which waits for something to tell.
	begun bool

	visible snapshot
	unseen  []uint32 // the transactions that visible does not have

	before, after []cell
	held          source.Page // events that wait for their holes to be filled
	next          int         // in held
	holes         []hole
	batch         int // how many holes to fill at once
}

// Read implements source.Reader.
func (r *reader) Read(ctx context.Context, page *source.Page) (err error) {
	defer func() {
		if err != nil {
			page.Reset() // its rows may have holes, or not be visible yet
		}
	}()
	for len(page.Events) == 0 {
		if r.next == len(r.held.Events) {
			if err := r.gather(ctx, page); err != nil || len(r.holes) == 0 {
				return err
			}
			r.held.Reset()
			r.held, *page, r.next = *page, r.held, 0
		}
		if err := r.release(ctx, page); err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) gather(ctx context.Context, page *source.Page) error {
	for len(page.Events) == 0 || !page.Full() && r.link.atHand() {
		kind, body, err := r.link.receive(ctx)
		switch {
		case err != nil:
		case kind == 'd':
			err = r.copyData(ctx, page, &cursor{rest: body})
		case kind == 'E':
			if err = serverError(body); hasCode(err, undefinedObject) { // it would fail there every time
				err = source.Gap("the publication is younger than the log that is read: %v", err)
			}
		case kind == 'N': // from 18 on, a missing publication is only a warning, and its rows are skipped
			if notice := serverError(body); hasCode(notice, notInPrerequisiteState) {
				err = source.Gap("%v", notice)
			}
		case kind == 'c', kind == 'C':
			err = errors.New("the source has ended the stream, as it does when it shuts down")
		}
		if err != nil {
			return err
		}
	}
	return r.settle(ctx)
}

func (r *reader) copyData(ctx context.Context, page *source.Page, c *cursor) (err error) {
	switch c.byte() {
	case 'w':
		c.take(24) // a row's own LSN is in no order across transactions
		err = r.decode(ctx, page, c)
	case 'k':
		if sent, now, urgent := lsn(c.uint64()), c.time(), c.byte() != 0; !c.short {
			r.keepalive(page, sent, now, urgent)
		}
	}
	if c.short {
		return errors.New("the source has sent a malformed message")
	}
	return err
}

// keepalive moves the position over log that holds nothing for the job, such as other databases'.
func (r *reader) keepalive(page *source.Page, sent lsn, now time.Time, urgent bool) {
	// Unasked, the server sends one as it runs out of log. It also answers while it is behind.
	caughtUp := !urgent
	if urgent {
		r.link.hurry()
	} else if r.link.pings.Load() > 0 {
		r.link.pings.Add(-1)
		caughtUp = sent == r.at.lsn
	}
	if r.commit != 0 {
		return
	}
	if caughtUp {
		r.time, r.visible = now, snapshot{} // which must not grow so old that xids wrap around
	}
	r.pass(page, sent)
}

// pass yields a Commit. Of several in a row that stand alone, the last is enough.
func (r *reader) pass(page *source.Page, end lsn) {
	r.at.lsn = max(r.at.lsn, end)
	if n := len(page.Events); n >= 2 && page.Events[n-1].Kind == source.Commit && page.Events[n-2].Kind == source.Commit {
		page.Events = page.Events[:n-1]
	}
	page.Events = append(page.Events, source.Event{Kind: source.Commit, Position: r.at.encode(), Time: r.time})
}

// Confirm implements source.Reader.
func (r *reader) Confirm(through source.Position) {
	if p, err := parsePosition(through); err == nil {
		r.link.confirm(p.lsn)
	}
}

// Close implements source.Reader.
func (r *reader) Close() error {
	defer r.db.Close()
	if r.link == nil {
		return nil
	}
	if r.stop != nil {
		r.stop()
		defer time.AfterFunc(time.Second, func() { r.link.conn.Close() }).Stop() // should the last status be stuck
		r.tasks.Wait()
	}
	if err := r.link.conn.Close(); err != nil && !errors.Is(err, net.ErrClosed) {
		return fmt.Errorf("closing the replication connection: %w", err)
	}
	return nil
}
