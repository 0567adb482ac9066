package scenario

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"sync/atomic"
	"time"

	"github.com/dorisync/dorisync/internal/clock"
	"github.com/dorisync/dorisync/internal/sandbox/agent"
	"github.com/dorisync/dorisync/internal/sandbox/compare"
	"github.com/dorisync/dorisync/internal/scenario/proxy"
)

// breakLoadCommand makes the target's Stream Loads fail or wait at a point.
func breakLoadCommand(p *plan, a *args) action {
	p.sandboxBEs = true
	if slices.Contains(a.words, string(agent.Publish)) { // which goes by tablets
		a.words = slices.Insert(a.words, 0, "target")
		return breakCommand(p, a)
	}
	f := agent.Fault{Times: a.intOption("times", 0), Skip: a.intOption("nth", 1) - 1, Hold: a.flag("hold")}
	var points []string
	for _, point := range agent.LoadPoints {
		points = append(points, string(point))
	}
	if f.Point = agent.Point(a.oneOf(points...)); a.more() {
		f.Table = a.word("")
	}
	return func(ctx context.Context, r *run) error {
		armed, err := r.armLoads(ctx, f)
		r.onClose(armed.clear)
		r.faults = append(r.faults, &fault{name: "the target's " + string(f.Point), want: max(f.Times, 1), hits: armed.hits, clear: armed.clear})
		return err
	}
}

func (r *run) armLoads(ctx context.Context, f agent.Fault) (armedFaults, error) {
	armed, s := armedFaults{}, r.sides[target]
	f.Database = s.database
	backends, err := s.backends(ctx, 0)
	for _, b := range backends {
		id, failure := compare.Agent(b).Arm(ctx, f)
		if err = errors.Join(err, failure); failure == nil {
			armed[compare.Agent(b)] = id
		}
	}
	return armed, err
}

// forgetLabels has the target forget its finished transactions, as it does after some hours.
func forgetLabels(ctx context.Context, r *run) error {
	s := r.sides[target]
	_, err := s.oracle().Query(ctx, "CLEAN LABEL FROM "+compare.Quote(s.database))
	return err
}

// expireLoadsCommand has the target abort the precommitted loads, of which there must be one.
func expireLoadsCommand(p *plan, _ *args) action {
	p.control = true
	return func(ctx context.Context, r *run) error {
		s := r.sides[target]
		n, err := s.box.ExpireLoads(ctx, s.database)
		if err == nil && n == 0 {
			return errors.New("no load was precommitted")
		}
		return err
	}
}

// chaos kills the daemon again and again, each time at a point of its work that a seed chooses.
type chaos struct {
	random *rand.Rand
	kills  atomic.Int64
	stop   func() error
}

// trapTime is how long chaos waits for the daemon to reach the chosen point. It is killed
// wherever it is then.
const trapTime = 400 * time.Millisecond

var (
	chaosPoints = []agent.Point{agent.Load, agent.LoadCommit, agent.LoadReply, agent.Commit, agent.CommitReply}
	ddlCall     = regexp.MustCompile(`^(CREATE|ALTER|TRUNCATE|DROP) TABLE`)
)

func cdcChaosCommand(p *plan, a *args) action {
	p.sandboxBEs, p.control = true, true
	switch a.oneOf("start", "wait", "stop") {
	case "start":
		seed := a.intOption("seed", 1)
		return func(ctx context.Context, r *run) error {
			c := &chaos{random: rand.New(rand.NewPCG(uint64(seed), 0))}
			r.cdc.chaos, c.stop = c, r.background(ctx, func(ctx context.Context) error { return c.rage(ctx, r) })
			return nil
		}
	case "wait":
		n := int64(a.atoi(a.word("a number of kills")))
		return func(ctx context.Context, r *run) error { return r.awaitKills(ctx, n) }
	}
	return func(_ context.Context, r *run) error { return r.stopChaos() }
}

func (r *run) awaitKills(ctx context.Context, n int64) error {
	c := r.cdc.chaos
	if c == nil {
		return errors.New("no chaos has been started")
	}
	if err := r.awaitMore(ctx, n, c.kills.Load, "the daemon is no longer being killed"); err != nil {
		return errors.Join(err, r.stopChaos())
	}
	return nil
}

func (r *run) stopChaos() error {
	c := r.cdc.chaos
	if r.cdc.chaos = nil; c == nil {
		return nil
	}
	return c.stop()
}

func (c *chaos) rage(ctx context.Context, r *run) error {
	for ctx.Err() == nil {
		// A strike is not cut off, or it would leave its trap behind.
		striking, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Minute)
		err := c.strike(striking, r)
		if cancel(); err != nil {
			return fmt.Errorf("chaos: %w", err)
		}
		c.kills.Add(1)
	}
	return nil
}

// strike kills the daemon in a load or a statement. While it is down, the target may give up
// its loads and forget its labels. What it had sent goes on before its successor starts, or after.
func (c *chaos) strike(ctx context.Context, r *run) error {
	s := r.sides[target]
	ddl := &proxy.Fault{Pattern: ddlCall, Action: [...]proxy.Action{proxy.Drop, proxy.HoldReply}[c.random.IntN(2)], Skip: c.random.IntN(4), Times: 1}
	s.proxy.Inject(ddl)
	load, err := r.armLoads(ctx, agent.Fault{Point: chaosPoints[c.random.IntN(len(chaosPoints))], Hold: true, Times: 1, Skip: c.random.IntN(8)})
	for end, hits := time.Now().Add(trapTime), 0; err == nil && hits+ddl.Fired() == 0 && time.Now().Before(end) && clock.Slept(ctx, 10*time.Millisecond); {
		hits, err = load.hits(ctx)
	}
	err = errors.Join(err, r.daemon.crashed())
	r.daemon.kill()
	s.proxy.Remove(ddl)
	if c.random.IntN(2) == 0 {
		err = errors.Join(err, load.clear(ctx))
	}
	if c.random.IntN(4) == 0 {
		_, failure := s.box.ExpireLoads(ctx, s.database)
		err = errors.Join(err, failure)
	}
	if c.random.IntN(3) == 0 {
		err = errors.Join(err, forgetLabels(ctx, r))
	}
	return errors.Join(err, r.daemon.restart(), load.clear(ctx))
}
