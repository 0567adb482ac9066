package scenario

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	mathrand "math/rand/v2"
	"net"
	"strings"
	"sync/atomic"
	"time"

	"github.com/dorisync/dorisync/internal/clock"
	"github.com/dorisync/dorisync/internal/sandbox/compare"
)

// A run is the state of one case while it plays.
type run struct {
	kind     kind
	patience time.Duration
	dawdle   time.Duration
	daemon   *daemon
	fleet    fleet
	sides    [2]*side
	cdc      *cdcRun // nil between two clusters
	client   *client

	jobs []*job
	job  *job // the one that commands are about

	keys      atomic.Int64 // counts the rows that load has made
	writer    *writer
	witness   *witness
	faults    []*fault
	stopped   map[string]bool // nodes
	snapshots bool            // may be left on the source
	watches   []func() error  // each stops its watch, and returns what it found
	undo      []func(context.Context) error

	allowed  compare.Options
	degraded bool // is as good as streaming
	copies   copyBounds
	baseline struct { // when the newest job had ended its first copy
		backups int
		copies  copyCounts
	}

	printed string // by the last command that operate ran
}

// Failure is the error of a case that failed.
type Failure struct {
	Err    error
	Status string // the job's, as JSON
	Log    string // the daemon's
}

func (f *Failure) Error() string { return f.Err.Error() }
func (f *Failure) Unwrap() error { return f.Err }

// Run plays a case. It returns nil, a Skip, a *Failure, or an error of the rig itself.
func (rig *Rig) Run(ctx context.Context, c Case) error {
	if c.kind.server != "" {
		return rig.runCDC(ctx, c)
	}
	return rig.run(ctx, c, dorisync(rig.config.Binary))
}

func (rig *Rig) run(ctx context.Context, c Case, tested subject) (err error) {
	p, err := c.plan(rig.tags(), nil)
	if err != nil {
		return err
	}
	if reason := rig.unfit(p); reason != "" {
		return reason
	}
	databases := databaseNames(p.shapes, c.kind)
	silent, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	defer silent.Close()
	values := map[string]string{
		"source": databases[source], "target": databases[target], "x": c.kind.targetName("x"), "silent": silent.Addr().String(),
		"reader": accountName(source, databases[source]), "writer": accountName(target, databases[target]),
	}
	if p, err = c.plan(rig.tags(), values); err != nil {
		return err
	}
	clusters, release, err := rig.lend(ctx, p, c.kind)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, release()) }()

	r := rig.newRun(c.kind)
	r.allowed.MixedVersions = rig.mixedVersions(clusters)
	defer func() { err = errors.Join(err, r.close(ctx)) }()
	if err := r.open(ctx, tested, clusters, databases, p.shapes[source].noBinlog); err != nil {
		return err
	}
	for on, s := range r.sides {
		if p.refuses[on] {
			s.mapFrontend("127.0.0.1")
		}
	}
	if err := r.play(ctx, p.steps); err != nil {
		return &Failure{Err: err, Status: r.describeJob(ctx), Log: r.daemon.log.String()}
	}
	return nil
}

func (rig *Rig) newRun(k kind) *run {
	return &run{kind: k, patience: rig.config.Patience, dawdle: rig.config.Dawdle, fleet: fleet{servers: &rig.stores}, copies: noRecopy, stopped: map[string]bool{}}
}

// databaseNames are unique, since the clusters may be shared, even with another process.
func databaseNames(shapes [2]shape, k kind) (names [2]string) {
	id := strings.ToLower(rand.Text()[:6])
	for side, s := range shapes {
		names[side] = cmp.Or(s.name, role(side).String()) + "_" + id
	}
	if k.sameDatabase {
		names[target] = names[source]
	}
	return names
}

func (k kind) targetName(table string) string {
	if k.renamed {
		return table + "_copy"
	}
	return table
}

func (r *run) open(ctx context.Context, tested subject, clusters [2]*cluster, databases [2]string, noBinlog bool) (err error) {
	if r.daemon, err = newDaemon(tested, r.patience); err != nil {
		return err
	}
	r.onClose(func(context.Context) error { return r.daemon.close() })
	for i, c := range clusters {
		s := &side{database: databases[i]}
		if role(i) == target && c == clusters[source] {
			s.link = r.sides[source].link
		} else if s.link, err = r.connect(ctx, c); err != nil {
			return err
		}
		r.sides[i] = s
		r.onClose(s.close)
	}
	// The daemon must be gone before its databases are.
	r.onClose(func(context.Context) error { r.daemon.kill(); return nil })
	from := r.sides[source]
	_, err = from.oracle().Query(ctx, fmt.Sprintf(`CREATE DATABASE %s PROPERTIES ("binlog.enable" = "%t")`, compare.Quote(from.database), !noBinlog))
	return errors.Join(err, r.enrol(ctx, source), r.enrol(ctx, target), r.daemon.restart())
}

func (r *run) play(ctx context.Context, steps []step) error {
	for _, s := range steps {
		for _, do := range []action{dawdle, s.do, noteSource} {
			if err := r.bounded(ctx, do); err != nil {
				return s.fail(err)
			}
		}
	}
	if err := r.bounded(ctx, r.daemon.verdict); err != nil {
		return fmt.Errorf("at the end: %w", err)
	}
	return nil
}

func dawdle(ctx context.Context, r *run) error {
	if r.dawdle <= 0 {
		return nil
	}
	return clock.Sleep(ctx, mathrand.N(r.dawdle))
}

// bounded cuts off an action that hangs. Those that poll give up sooner, with a better reason.
func (r *run) bounded(ctx context.Context, do action) error {
	ctx, cancel := context.WithTimeout(ctx, 5*max(r.patience, time.Minute))
	defer cancel()
	return do(ctx, r)
}

func (r *run) onClose(undo func(context.Context) error) { r.undo = append(r.undo, undo) }

// close leaves the clusters as they were found, also after ctx has ended.
func (r *run) close(ctx context.Context) (err error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 3*time.Minute)
	defer cancel()
	for i := len(r.undo) - 1; i >= 0; i-- {
		err = errors.Join(err, r.undo[i](ctx))
	}
	return err
}

// eventually repeats try until it succeeds. It gives up early if the daemon has crashed.
func (r *run) eventually(ctx context.Context, try func() error) error {
	return r.within(ctx, r.patience, try)
}

func (r *run) within(ctx context.Context, patience time.Duration, try func() error) error {
	deadline := time.Now().Add(patience)
	for pause := 5 * time.Millisecond; ; pause = min(pause*3/2, 250*time.Millisecond) {
		err := try()
		if err == nil {
			return nil
		}
		if crash := r.daemon.crashed(); crash != nil {
			return crash
		}
		if time.Now().After(deadline) || !clock.Slept(ctx, pause) {
			return fmt.Errorf("after %s: %w", patience, err)
		}
	}
}

// awaitMore waits until a count has risen by n.
func (r *run) awaitMore(ctx context.Context, n int64, count func() int64, complaint string) error {
	want := count() + n
	return r.eventually(ctx, func() error {
		if count() < want {
			return errors.New(complaint)
		}
		return nil
	})
}

// background runs work beside the steps, until the returned function or close ends it.
func (r *run) background(ctx context.Context, work func(context.Context) error) (stop func() error) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var err error
	done := make(chan struct{})
	go func() {
		defer close(done)
		err = work(ctx)
	}()
	r.onClose(func(context.Context) error { cancel(); <-done; return nil })
	return func() error { cancel(); <-done; return err }
}
