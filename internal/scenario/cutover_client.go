package scenario

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/dorisync/dorisync/internal/clock"
	"github.com/dorisync/dorisync/internal/sandbox/compare"
)

// A client writes as an application does that is told where to: to one side at a time, trying
// again whatever is refused. It remembers each row that was acknowledged.
type client struct {
	table string
	at    atomic.Pointer[side]
	stop  func() error

	writing sync.Mutex // held for a write, so that a move waits for it
	acked   []string
}

// clientCommand starts a client on a standard table, waits for more of its writes, moves it to the
// other side, or stops it and wants the source to hold each acknowledged row once.
func clientCommand(_ *plan, a *args) action {
	verb, table, more := a.oneOf("start", "wait", "move", "check"), "", 0
	switch verb {
	case "start":
		table = a.word("a table")
	case "wait":
		more = a.atoi(a.word("a number of writes"))
	}
	return func(ctx context.Context, r *run) error {
		c := r.client
		switch {
		case verb == "start":
			c = &client{table: table}
			c.at.Store(r.sides[source])
			r.client, c.stop = c, r.background(ctx, c.write)
			return nil
		case c == nil:
			return errors.New("no client is running")
		case verb == "wait":
			return r.awaitMore(ctx, int64(more), c.count, "the client makes no progress")
		case verb == "move":
			c.writing.Lock()
			defer c.writing.Unlock()
			c.table = r.targetName(c.table)
			c.at.Store(r.sides[1-slices.Index(r.sides[:], c.at.Load())])
			return nil
		}
		return errors.Join(c.stop(), r.eventually(ctx, func() error { return c.check(ctx, r.sides[source]) }))
	}
}

func (c *client) write(ctx context.Context) error {
	for v := 1_000_000; clock.Slept(ctx, writerPause); v++ {
		c.writing.Lock()
		s := c.at.Load()
		insert := fmt.Sprintf("INSERT INTO %s.%s (k, v) VALUES (%d, %d)", compare.Quote(s.database), compare.Quote(c.table), partitionSpan+v%partitionSpan, v)
		// A load is not cut off, or it might become visible after the comparison.
		if _, err := s.oracle().Query(context.WithoutCancel(ctx), insert); err == nil {
			c.acked = append(c.acked, fmt.Sprint(v))
		}
		c.writing.Unlock()
	}
	return nil
}

func (c *client) count() int64 {
	c.writing.Lock()
	defer c.writing.Unlock()
	return int64(len(c.acked))
}

func (c *client) check(ctx context.Context, s *side) error {
	records, err := s.oracle().Query(ctx, fmt.Sprintf("SELECT v FROM %s.%s", compare.Quote(s.database), compare.Quote(c.table)))
	held := map[string]int{}
	for _, record := range records {
		held[record.Get("v")]++
	}
	for _, v := range c.acked {
		if err == nil && held[v] != 1 {
			err = fmt.Errorf("the write of %s was acknowledged, and the source holds it %d times", v, held[v])
		}
	}
	return err
}
