package scenario

import (
	"context"
	"errors"
	"fmt"

	"github.com/dorisync/dorisync/internal/sandbox/agent"
	"github.com/dorisync/dorisync/internal/sandbox/compare"
)

// A selection is some tablets on some BEs: [table [partition]] [backend=N].
type selection struct {
	on               role
	backend          int
	table, partition string
}

func (p *plan) selection(on role, a *args) selection {
	s := selection{on: on, backend: a.intOption("backend", 0)}
	if a.more() {
		s.table = a.word("")
	}
	if a.more() {
		s.partition = a.word("")
	}
	p.sandboxBEs, p.exclusive = true, p.exclusive || s.table == ""
	return s
}

// each calls visit for every BE of the selection.
func (s selection) each(ctx context.Context, r *run, visit func(agent.Client, agent.Scope) error) error {
	scope, err := r.sides[s.on].scope(ctx, r.tableName(s.on, s.table), s.partition)
	if err != nil {
		return err
	}
	backends, err := r.sides[s.on].backends(ctx, s.backend)
	for _, b := range backends {
		err = errors.Join(err, visit(compare.Agent(b), scope))
	}
	return err
}

// breakCommand makes BEs fail or wait at a point, until clear unless times is given.
func breakCommand(p *plan, a *args) action {
	times, hold := a.intOption("times", 0), a.flag("hold")
	var points []string
	for _, point := range agent.Points {
		points = append(points, string(point))
	}
	on, point := a.side(), agent.Point(a.oneOf(points...))
	where := p.selection(on, a)
	return func(ctx context.Context, r *run) error {
		armed := armedFaults{}
		r.onClose(armed.clear)
		r.faults = append(r.faults, &fault{name: fmt.Sprintf("the %s's %s", on, point), want: 1, hits: armed.hits, clear: armed.clear})
		return where.each(ctx, r, func(be agent.Client, scope agent.Scope) error {
			id, err := be.Arm(ctx, agent.Fault{Point: point, Hold: hold, Times: times, Scope: scope})
			if err == nil {
				armed[be] = id
			}
			return err
		})
	}
}

// armedFaults holds the id of one fault on each of several BEs.
type armedFaults map[agent.Client]int64

func (armed armedFaults) hits(ctx context.Context) (n int, err error) {
	for be, id := range armed {
		states, err := be.Faults(ctx)
		if err != nil {
			return 0, err
		}
		for _, state := range states {
			if state.ID == id {
				n += state.Hits
			}
		}
	}
	return n, nil
}

func (armed armedFaults) clear(ctx context.Context) (err error) {
	for be, id := range armed {
		err = errors.Join(err, be.Clear(ctx, id))
	}
	clear(armed)
	return err
}

// forgetCommand makes source replicas lose the binlogs that they have, as a clone can.
func forgetCommand(p *plan, a *args) action {
	where := p.selection(source, a)
	return func(ctx context.Context, r *run) error {
		return where.each(ctx, r, func(be agent.Client, scope agent.Scope) error { return be.LoseBinlogs(ctx, scope) })
	}
}

func configureCommand(p *plan, a *args) action {
	settings := agent.Settings{AsyncIngest: a.flag("async-ingest"), SingleReplicaIngest: a.flag("single-replica-ingest"), DisableBinlog: a.flag("no-binlog")}
	settings.SwallowBitmapFailure = a.flag("swallow-bitmap-failure")
	settings.NoCompaction, settings.MaxVersions = a.flag("no-compaction"), a.intOption("max-versions", 0)
	where := p.selection(a.side(), a)
	if where.table != "" {
		a.fail("want async-ingest, single-replica-ingest, swallow-bitmap-failure, no-compaction, max-versions=N or no-binlog, not %q", where.table)
	}
	return func(ctx context.Context, r *run) error {
		return where.each(ctx, r, func(be agent.Client, _ agent.Scope) error {
			r.onClose(func(ctx context.Context) error { return be.Configure(ctx, agent.Settings{}) })
			return be.Configure(ctx, settings)
		})
	}
}

func failoverCommand(p *plan, a *args) action {
	p.control, p.exclusive = true, true
	on := a.side()
	return func(ctx context.Context, r *run) error {
		// A new master starts a running backup over, and does not know of the first snapshots.
		r.snapshots = r.snapshots || r.sides[on].box == r.sides[source].box
		if err := r.sides[on].box.Failover(ctx); err != nil {
			return err
		}
		return r.reconnect(ctx, on)
	}
}

func (r *run) reconnect(ctx context.Context, on role) error {
	for _, s := range r.sides {
		s.hangUp()
	}
	return r.eventually(ctx, func() error { return r.sides[on].findMaster(ctx) })
}

// nodeCommand stops or starts the n-th FE or BE of a side, counting from 1.
func nodeCommand(up bool) command {
	return func(p *plan, a *args) action {
		p.control, p.exclusive = true, true
		on, node, n := a.side(), a.oneOf("frontend", "backend"), a.atoi(a.word("its number"))
		return func(ctx context.Context, r *run) error {
			s := r.sides[on]
			change := map[bool]func(context.Context, int) error{false: s.box.StopBackend, true: s.box.StartBackend}
			if node == "frontend" {
				change = map[bool]func(context.Context, int) error{false: s.box.StopFrontend, true: s.box.StartFrontend}
			}
			key := fmt.Sprint(on, node, n)
			if r.stopped[key] = !up; !up && s.lasting {
				r.onClose(func(ctx context.Context) error {
					if !r.stopped[key] {
						return nil
					}
					r.stopped[key] = false
					return change[true](ctx, n-1)
				})
			}
			if err := change[up](ctx, n-1); err != nil || !up && node == "frontend" && len(s.box.Frontends()) == 1 {
				return err
			}
			return r.reconnect(ctx, on)
		}
	}
}

// growCommand adds a BE.
func growCommand(p *plan, a *args) action {
	p.control, p.exclusive = true, true
	on := a.side()
	return func(ctx context.Context, r *run) error {
		_, err := r.sides[on].box.AddBackend(ctx)
		return err
	}
}
