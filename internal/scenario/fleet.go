package scenario

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/dorisync/dorisync/internal/dbserver"
)

// A fleet is what a script has said about the daemon's nodes and their store.
type fleet struct {
	servers *dbserver.Pool
	server  *dbserver.Server // nil for SQLite
	url     string
	saved   []byte // a SQLite store as it once was

	flags    []string // of each node
	sameName bool
	named    *member // by the last node command
}

var storeKinds = []string{"sqlite", string(dbserver.MySQL), string(dbserver.Postgres)}

// nodesCommand replaces the daemon by several nodes on a new store.
func nodesCommand(_ *plan, a *args) action {
	flags, sameName := []string{"--node-lease", a.option("lease", "3s")}, a.flag("same-name")
	if a.flag("eager-recycler") {
		flags = append(flags, "--recycle-every", "20ms", "--recycle-table-wait", "1ms")
	}
	count, kind := a.atoi(a.word("a number")), string(dbserver.Postgres)
	if a.more() {
		kind = a.oneOf(storeKinds...)
	}
	if count < 1 || count > 9 || kind == "sqlite" && count > 1 {
		a.fail("want 1 to 9 nodes, and only 1 on sqlite")
	}
	return func(ctx context.Context, r *run) error {
		r.fleet.flags, r.fleet.sameName = flags, sameName
		if err := r.daemon.each(r.daemon.stopNode); err != nil {
			return err
		}
		if err := r.newStore(ctx, kind, count); err != nil {
			return err
		}
		return r.daemon.restart()
	}
}

func nodeName(number int) string { return fmt.Sprint("n", number) }

// nodeActions are run under the daemon's lock.
var nodeActions = map[string]func(*daemon, *member) error{
	"suspend": func(d *daemon, m *member) error { d.kills++; return m.suspend(true) },
	"wake":    func(_ *daemon, m *member) error { return m.suspend(false) },
	"kill":    func(d *daemon, m *member) error { d.killNode(m); return nil },
	"stop":    (*daemon).stopNode,
	"start":   (*daemon).startNode,
	"cut":     onRelay((*dbserver.Relay).Cut, true),
	"silence": onRelay((*dbserver.Relay).Silence, true),
	"mend":    onRelay((*dbserver.Relay).Mend, false),
	"ask":     func(d *daemon, m *member) error { d.asked = m; return nil },
	"heal":    (*daemon).heal,
}

func onRelay(do func(*dbserver.Relay), cutOff bool) func(*daemon, *member) error {
	return func(d *daemon, m *member) error {
		if m.relay == nil {
			return errors.New("its store is a file; start with a nodes line")
		}
		do(m.relay)
		if m.cutOff = cutOff; cutOff {
			d.kills++ // it disturbs a copy as much
		}
		return nil
	}
}

func (d *daemon) heal(m *member) error {
	if m.cutOff {
		m.relay.Mend()
		m.cutOff = false
	}
	if m.process == nil {
		return d.startNode(m)
	}
	return m.suspend(false)
}

// memberCommand does something to one of the daemon's nodes, or to all.
func memberCommand(_ *plan, a *args) action {
	which := a.node("all")
	name := a.oneOf(slices.Sorted(maps.Keys(nodeActions))...)
	return func(ctx context.Context, r *run) error {
		if which != "all" {
			err := r.eventually(ctx, func() error {
				m, err := r.member(ctx, which)
				if err == nil {
					r.fleet.named = m
				}
				return err
			})
			if err != nil {
				return err
			}
		}
		return r.daemon.each(func(m *member) error {
			if which != "all" && m != r.fleet.named {
				return nil
			}
			fmt.Fprintf(&r.daemon.log, "---- node %d %s ----\n", m.number, name)
			return nodeActions[name](r.daemon, m)
		})
	}
}

func (a *args) node(more ...string) string {
	return a.oneOf(append([]string{"1", "2", "3", "4", "5", "6", "7", "8", "9", "owner", "other", "it"}, more...)...)
}

// member finds the node that a word of the script stands for.
func (r *run) member(ctx context.Context, which string) (found *member, err error) {
	var owner string
	if which == "owner" || which == "other" {
		if owner, err = r.owner(ctx); err != nil {
			return nil, err
		}
	}
	_ = r.daemon.each(func(m *member) error {
		owns := nodeName(m.number) == owner || len(r.daemon.members) == 1
		if found == nil && (which == strconv.Itoa(m.number) || which == "it" && m == r.fleet.named ||
			which == "owner" && owns || which == "other" && !owns && m.answers()) {
			found = m
		}
		return nil
	})
	if found == nil {
		return nil, fmt.Errorf("there is no node %q", which)
	}
	return found, nil
}

// owner returns the name of the node that runs the job.
func (r *run) owner(ctx context.Context) (string, error) {
	s, err := r.status(ctx, r.job)
	if err != nil {
		return "", err
	}
	var reply struct{ Node string }
	if err := json.Unmarshal([]byte(s.raw), &reply); err != nil || reply.Node != "" {
		return reply.Node, err
	}
	return "", errors.New("no node runs the job")
}

func ownerCheck(_ *plan, a *args) check {
	which := a.node()
	return func(ctx context.Context, r *run) (any, bool, error) {
		m, err := r.member(ctx, which)
		if err != nil {
			return nil, false, err
		}
		owner, err := r.owner(ctx)
		return owner, owner == nodeName(m.number), err
	}
}

// sharesCheck wants the live nodes to have these numbers of jobs, in any order.
func sharesCheck(_ *plan, a *args) check {
	want := []int{a.atoi(a.word("a number"))}
	for _, word := range a.rest() {
		want = append(want, a.atoi(word))
	}
	slices.Sort(want)
	return func(ctx context.Context, r *run) (any, bool, error) {
		reply, err := r.daemon.request(ctx, "/api/v1/nodes", nil)
		if err != nil {
			return nil, false, err
		}
		var list struct {
			Nodes []struct {
				Alive bool
				Jobs  []string
			}
		}
		err = json.Unmarshal(reply, &list)
		var shares []int
		for _, node := range list.Nodes {
			if node.Alive {
				shares = append(shares, len(node.Jobs))
			}
		}
		slices.Sort(shares)
		return shares, slices.Equal(shares, want), err
	}
}

func logCheck(_ *plan, a *args) check {
	want := a.regexp("(?-s)%s")
	return func(_ context.Context, r *run) (any, bool, error) {
		log := r.daemon.log.String()
		return strconv.Quote(want.FindString(log)), want.MatchString(log), nil
	}
}

// connectionsCheck bounds the most connections that were open at once: of any one node to
// the store, or of all to a cluster.
func connectionsCheck(_ *plan, a *args) check {
	to, want := a.oneOf("store", "source", "target"), a.count()
	return func(_ context.Context, r *run) (any, bool, error) {
		peaks := map[string]int{"source": r.sides[source].proxy.Peak(), "target": r.sides[target].proxy.Peak()}
		err := r.daemon.each(func(m *member) error {
			if m.relay != nil {
				peak, _ := m.relay.Counts()
				peaks["store"] = max(peaks["store"], peak)
			}
			return nil
		})
		return peaks[to], want.holds(peaks[to]), err
	}
}
