package conformance

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dorisync/dorisync/internal/sandbox/agent"
)

// hold is `hold POINT TABLE_ID`: the BEs stop at that step of the table's tasks. Until
// release, the client does not wait for jobs.
func (c *client) hold(args string) []string {
	fault := agent.Fault{Hold: true}
	must(fmt.Sscan(args, &fault.Point, &fault.TableID))(c.t)
	for _, b := range c.cluster.Backends() {
		c.held[b.Client()] = must(b.Client().Arm(c.ctx, fault))(c.t)
	}
	return []string{"ok"}
}

// await waits until a BE is held.
func (c *client) await(string) []string {
	for {
		for backend, id := range c.held {
			if slices.ContainsFunc(must(backend.Faults(c.ctx))(c.t), func(f agent.FaultState) bool { return f.ID == id && f.Waiting > 0 }) {
				return []string{"ok"}
			}
		}
		time.Sleep(pollInterval) // the next request fails once the case is out of time
	}
}

func (c *client) release(string) []string {
	for backend, id := range c.held {
		if err := backend.Clear(c.ctx, id); err != nil {
			c.t.Fatal(err)
		}
	}
	clear(c.held)
	c.settle()
	return []string{"ok"}
}

// last is `last COLUMN,COLUMN STATEMENT`: those columns of the answer's last row.
func (c *client) last(args string) []string {
	wanted, statement, _ := strings.Cut(args, " ")
	columns, rows, err := query(c.ctx, c.watcher, statement)
	if err != nil || len(rows) == 0 {
		c.t.Fatalf("%s: %d rows, %v", statement, len(rows), err)
	}
	var cells []string
	for name := range strings.SplitSeq(wanted, ",") {
		cells = append(cells, rows[len(rows)-1][slices.Index(columns, name)])
	}
	return []string{strings.Join(cells, " ")}
}
