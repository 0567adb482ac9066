package ccr

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/dorisync/dorisync/internal/clock"
	"github.com/dorisync/dorisync/internal/doris"
	"github.com/dorisync/dorisync/internal/doris/wire"
	"github.com/dorisync/dorisync/internal/verify"
)

// Doris cannot be asked for an old version, but a query keeps the one that it was planned at for
// as long as it runs. So only the starts of the scans have to meet:
//
//  1. Place a hold, read the source's version v, and let the job go up to v.
//  2. Start the source's scan at once.
//  3. When the target is at v, start its scans. The hold ends when they do, or at its limit.
//  4. Each scan tells the partition's version as of its start. If all say v, they have read v.
//
// A scan of minutes thus holds the job no longer than one of a second.
const (
	readAttempts = 12
	// The limit of a hold doubles from one attempt to the next, for an FE that is slow to plan.
	firstHold, longestHold = time.Second, 4 * time.Second
	// lullWait is how long a read waits for a load, since the next is furthest off just after one.
	lullWait = 300 * time.Millisecond
	// A partition that was loaded this recently is expected to be loaded again.
	busyFor = time.Minute
	// longestLag bounds the wait for a target that is catching up.
	longestLag = 10 * time.Minute
)

// A miss is why the two sides of a partition could not be read at one version.
type miss string

func (m miss) Error() string { return string(m) }

func orOmitted(outcome verify.Outcome, err error) (verify.Outcome, error) {
	if reason, missed := errors.AsType[miss](err); missed {
		return verify.Omitted(string(reason)), nil
	}
	return outcome, err
}

func (p pair) busy() bool { return !p.level() || time.Since(time.Unix(p.ours.LoadedAt, 0)) < busyFor }

// readFirst hopes for equal readings, and proves nothing. A partition at rest costs only its scans.
func (c *comparer) readFirst(ctx context.Context, p pair, scan doris.Scan) (readings, error) {
	if !c.jobless() && p.busy() {
		return c.readLevel(ctx, p, scan, 0)
	}
	return c.read(ctx, p, scan, nil, func(context.Context) error { return nil })
}

// readProven returns readings that are equal, or that are of one version.
func (c *comparer) readProven(ctx context.Context, p pair, scan doris.Scan) (readings, error) {
	for attempt := range readAttempts {
		if r, err := c.readLevel(ctx, p, scan, attempt); err != nil || r.equal() || r.version != 0 {
			return r, err
		}
	}
	return readings{}, miss(fmt.Sprintf("in each of %d attempts a load came between the reading of a version and the start of a scan", readAttempts))
}

func (c *comparer) readLevel(ctx context.Context, p pair, scan doris.Scan, attempt int) (readings, error) {
	if _, _, err := c.scanners(ctx, p); err != nil { // now, since time counts from here on
		return readings{}, err
	}
	if !p.level() || attempt > 0 {
		c.awaitLull(ctx, p)
	}
	h := c.holds.place(p.from.ID, min(firstHold<<attempt, longestHold))
	defer h.lift()
	from, err := c.source.partition(ctx, p.source.Meta, p.from.ID)
	if err != nil {
		return readings{}, err
	}
	h.allow(from.VisibleVersion)
	if !c.following() && !c.jobless() && p.left() < from.VisibleVersion {
		return readings{}, miss(fmt.Sprintf("the job is paused or held back, and the source has gone on from version %d to %d", p.left(), from.VisibleVersion))
	}
	var to *wire.PartitionMeta
	r, err := c.read(ctx, p, scan, h, func(ctx context.Context) (err error) {
		to, err = c.awaitTarget(ctx, p, from.VisibleVersion)
		return err
	})
	if err != nil || r.equal() || !c.jobless() && to.VisibleVersion != from.VisibleVersion {
		return r, err
	}
	sourceStood, sourceErr := c.source.stood(ctx, p.source.Meta, from, r.source)
	targetStood, err := c.target.stood(ctx, p.target.Meta, to, r.targets...)
	if sourceStood && targetStood {
		r.version = from.VisibleVersion
	}
	return r, cmp.Or(sourceErr, err)
}

func (c *comparer) scanners(ctx context.Context, p pair) (source, target []*doris.Scanner, err error) {
	if source, err = c.source.connect(ctx, 1); err == nil {
		target, err = c.target.connect(ctx, replicasOf(p.to))
	}
	return source, target, err
}

// read scans the source now, and the target's replicas once ready returns. With no hold it asks for no versions.
func (c *comparer) read(ctx context.Context, p pair, scan doris.Scan, h *hold, ready func(context.Context) error) (readings, error) {
	source, targets, err := c.scanners(ctx, p)
	if err != nil {
		return readings{}, err
	}
	from, to := c.source.aim(scan, p.source.Meta, p.from), c.target.aim(scan, p.target.Meta, p.to)
	if h != nil {
		from.Witness, to.Witness = p.from.ID, p.to.ID
	}
	r := readings{targets: make([]doris.Reading, len(targets))}
	sides, ctx := errgroup.WithContext(ctx)
	sides.Go(func() (err error) {
		r.source, err = source[0].Read(ctx, from)
		return err
	})
	sides.Go(func() error {
		if h != nil {
			defer h.lift()
		}
		if err := ready(ctx); err != nil {
			return err
		}
		replicas, ctx := errgroup.WithContext(ctx)
		for i, scanner := range targets {
			replicas.Go(func() (err error) {
				r.targets[i], err = scanner.Read(ctx, to)
				return err
			})
		}
		return replicas.Wait()
	})
	if err = sides.Wait(); err != nil { // a scan that was cut off has lost its connection
		c.source.hangUp()
		c.target.hangUp()
	}
	return r, err
}

// stood reports whether scans have read the version that a partition had before they began.
// Where they do not tell, it has to have that version still.
func (s *comparand) stood(ctx context.Context, table *wire.TableMeta, before *wire.PartitionMeta, scans ...doris.Reading) (bool, error) {
	for _, r := range scans {
		if r.Version == 0 {
			now, err := s.partition(ctx, table, before.ID)
			return err == nil && now.VisibleVersion == before.VisibleVersion, err
		} else if r.Version != before.VisibleVersion {
			return false, nil
		}
	}
	return true, nil
}

// awaitLull returns when the source's partition has just been loaded, or after lullWait.
func (c *comparer) awaitLull(ctx context.Context, p pair) {
	var version int64
	for began := time.Now(); c.following() && time.Since(began) < lullWait && clock.Slept(ctx, lullWait/30); {
		now, err := c.source.partition(ctx, p.source.Meta, p.from.ID)
		if err != nil || version != 0 && now.VisibleVersion != version {
			return // the read meets an error again
		}
		version = now.VisibleVersion
	}
}

// awaitTarget waits until the target's partition has at least that version.
func (c *comparer) awaitTarget(ctx context.Context, p pair, version int64) (*wire.PartitionMeta, error) {
	var last int64
	for began, moved := time.Now(), time.Now(); ; {
		now, err := c.target.partition(ctx, p.target.Meta, p.to.ID)
		if err != nil || now.VisibleVersion >= version || c.jobless() {
			return now, err
		}
		if now.VisibleVersion != last {
			last, moved = now.VisibleVersion, time.Now()
		}
		if !c.following() || time.Since(moved) > c.patience() || time.Since(began) > longestLag {
			return nil, miss(fmt.Sprintf("the target is at version %d, and has not reached the source's %d", last, version))
		}
		if err := clock.Sleep(ctx, min(5*time.Millisecond+time.Since(began)/10, firstHold/4)); err != nil {
			return nil, err
		}
	}
}
