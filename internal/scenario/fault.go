package scenario

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"

	"github.com/dorisync/dorisync/internal/doris/wire"
	"github.com/dorisync/dorisync/internal/scenario/proxy"
)

// A fault is one that the script has declared, at a proxy or in the BEs.
type fault struct {
	name  string
	want  int // hits, at least
	hits  func(context.Context) (int, error)
	clear func(context.Context) error
	final *int // the hits it had when it was cleared
}

func (f *fault) fired(ctx context.Context) (int, error) {
	if f.final != nil {
		return *f.final, nil
	}
	return f.hits(ctx)
}

// awaitFaults waits until every fault has fired as often as it was told to.
func awaitFaults(ctx context.Context, r *run) error {
	for _, f := range r.faults {
		err := r.eventually(ctx, func() error {
			n, err := f.fired(ctx)
			if err == nil && n < f.want {
				err = fmt.Errorf("the fault on %s has fired %d times, not %d", f.name, n, f.want)
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// clearFaults waits for every fault to fire, then removes them and lets what they held go on.
func clearFaults(ctx context.Context, r *run) error {
	if err := awaitFaults(ctx, r); err != nil {
		return err
	}
	for _, s := range r.sides {
		s.proxy.Clear()
	}
	for _, f := range r.faults {
		if err := f.end(ctx); err != nil {
			return err
		}
	}
	return nil
}

// releaseFault removes only the oldest fault that is still in place.
func releaseFault(ctx context.Context, r *run) error {
	at := slices.IndexFunc(r.faults, func(f *fault) bool { return f.final == nil })
	if at < 0 {
		return errors.New("no fault is in place")
	}
	return r.faults[at].end(ctx)
}

func (f *fault) end(ctx context.Context) error {
	if f.final != nil {
		return nil
	}
	n, err := f.hits(ctx)
	f.final = &n
	return errors.Join(err, f.clear(ctx))
}

var proxyActions = map[string]proxy.Action{
	"drop": proxy.Drop, "lose": proxy.Lose, "hold": proxy.Hold, "hold-reply": proxy.HoldReply, "answer": proxy.Answer,
	"kill-before": proxy.Drop, "kill-after": proxy.Lose, "repeat": proxy.Repeat, "repeat-reply": proxy.RepeatReply,
}

var codes = map[string]wire.Code{
	"ANALYSIS_ERROR": wire.AnalysisError, "INTERNAL_ERROR": wire.InternalError, "NOT_MASTER": wire.NotMaster,
	"SNAPSHOT_NOT_EXIST": wire.SnapshotNotExist, "SNAPSHOT_EXPIRED": wire.SnapshotExpired,
	"TABLET_MISSING": wire.TabletMissing, "OBTAIN_LOCK_FAILED": wire.ObtainLockFailed,
}

func faultCommand(_ *plan, a *args) action {
	skip, times, stayDown := a.intOption("nth", 1)-1, a.intOption("times", 1), a.flag("stay-down")
	want := times
	if a.flag("forever") {
		times = proxy.Forever
	}
	if a.flag("maybe") {
		want = 0
	}
	on, pattern, how := a.side(), a.call(), a.oneOf(slices.Sorted(maps.Keys(proxyActions))...)
	var status wire.Status
	if how == "answer" {
		name := a.oneOf(slices.Sorted(maps.Keys(codes))...)
		if status = (wire.Status{Code: codes[name], Messages: a.rest()}); len(status.Messages) == 0 {
			status.Messages = []string{name}
		}
	}
	return func(_ context.Context, r *run) error {
		f := &proxy.Fault{Pattern: pattern, Action: proxyActions[how], Skip: skip, Times: times, Status: status}
		switch {
		case strings.HasPrefix(how, "kill") && stayDown:
			f.OnFire = r.daemon.kill
		case strings.HasPrefix(how, "kill"):
			f.OnFire = r.crash
		}
		r.inject(on, f, want)
		return nil
	}
}

// crash is kill -9 under a supervisor. A failed start shows in the log, and in the next wait.
func (r *run) crash() { _ = r.daemon.restart() }

func (r *run) inject(on role, f *proxy.Fault, want int) {
	r.sides[on].proxy.Inject(f)
	r.faults = append(r.faults, &fault{
		name: fmt.Sprintf("the %s's calls %s", on, f.Pattern), want: want,
		hits: func(context.Context) (int, error) { return f.Fired(), nil },
		clear: func(ctx context.Context) error {
			r.sides[on].proxy.Remove(f)
			return r.eventually(ctx, func() error {
				if f.Busy() {
					return errors.New("a call that was held has not been answered")
				}
				return nil
			})
		},
	})
}

var getBinlogCall = regexp.MustCompile("^getBinlog$")

// disguiseCommand shows the daemon the records of some types as other versions of Doris would:
// wrapped in a BARRIER, or under a number that is not assigned yet.
func disguiseCommand(_ *plan, a *args) action {
	const unassigned = 99
	types, wrap := a.call(), a.oneOf("barrier", "unknown") == "barrier"
	edit := func(record *wire.Binlog) bool {
		if !types.MatchString(record.Type.String()) || record.Type == wire.BinlogBarrier || len(record.TableIDs) == 0 {
			return false
		}
		if !wrap {
			record.Type = unassigned
			return true
		}
		data, _ := json.Marshal(map[string]any{ // numbers and a string always encode
			"dbId": record.DBID, "tableId": record.TableIDs[0], "binlogType": record.Type, "binlog": record.Data,
		})
		record.Type, record.Data = wire.BinlogBarrier, string(data)
		return true
	}
	return func(_ context.Context, r *run) error {
		r.inject(source, &proxy.Fault{Pattern: getBinlogCall, Action: proxy.Rewrite, Times: proxy.Forever, Edit: edit}, 1)
		return nil
	}
}

// refuseCommand has a side's proxy hang up on some or all of its connections. The scenario's jobs
// get a host mapping for that side, or they would go round the proxy to the FE's own address.
func refuseCommand(p *plan, a *args) action {
	on, listeners := a.side(), []string{"sql", "rpc", "backends"}
	if a.more() {
		listeners = []string{a.oneOf(listeners...)}
	}
	p.refuses[on] = true
	return func(_ context.Context, r *run) error {
		for _, name := range listeners {
			r.sides[on].proxy.Refuse(name)
		}
		return nil
	}
}

// relayCommand puts the proxy before a side's BEs too, by a host mapping in the jobs to come.
func relayCommand(p *plan, a *args) action {
	p.sandboxBEs = true // a real BE is on another machine, and cannot reach the proxy
	on, host := a.side(), "127.0.0.1"
	if a.flag("by-name") {
		host = "localhost"
	}
	return func(ctx context.Context, r *run) error {
		s := r.sides[on]
		s.mapFrontend(host)
		backends, err := s.backends(ctx, 0)
		for _, b := range backends {
			for port, protocol := range map[int32]proxy.Protocol{b.BePort: proxy.Thrift{}, b.HTTPPort: proxy.HTTP{}} {
				private := hostPort(b.Host, int(port))
				public, err := s.proxy.Listen("backends", protocol, private)
				if err != nil {
					return err
				}
				s.hostMapping[private] = hostPort(host, public)
			}
		}
		return err
	}
}

var anyCall = regexp.MustCompile("")

// chaosCommand kills the daemon again and again, at calls to the target that the seed chooses.
func chaosCommand(_ *plan, a *args) action {
	seed, kills := a.intOption("seed", 1), a.intOption("kills", 5)
	return func(ctx context.Context, r *run) error {
		random := rand.New(rand.NewPCG(uint64(seed), 0))
		for range kills {
			how := [...]proxy.Action{proxy.Drop, proxy.Lose}[random.IntN(2)]
			r.inject(target, &proxy.Fault{Pattern: anyCall, Action: how, Skip: random.IntN(30), Times: 1, OnFire: r.crash}, 1)
			if err := awaitFaults(ctx, r); err != nil {
				return err
			}
		}
		return nil
	}
}

// recount makes "expect calls" count from now on.
func recount(_ context.Context, r *run) error {
	for _, s := range r.sides {
		s.counted = len(s.proxy.Calls())
	}
	return nil
}
