package ccr

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/dorisync/dorisync/internal/ccr/plan"
	"github.com/dorisync/dorisync/internal/doris"
	"github.com/dorisync/dorisync/internal/job"
)

// A BE slows loads into a tablet that has 80% of the versions it allows, and refuses them beyond
// the limit. It does neither to an ingest, so a backlog could leave a standby that is slow to
// read and takes no writes. The job therefore keeps to that rule by itself.
const (
	slowFromPercent = 80
	// A partition that the job knows nothing of is looked at when its version is a multiple of
	// this. So most loads cost no look, and restarts cannot add up to more than that many.
	firstLookEvery = 64
	// mostPerLook bounds the versions that one look is good for.
	mostPerLook = 1024
	looksAtOnce = 16
	// lookGoodFor is how long a look is remembered, and how long BEs that did not answer are left alone.
	lookGoodFor = 10 * time.Minute
)

// headroom is how far each of the target's partitions may be loaded before its versions are counted again.
type headroom struct {
	grants  map[int64]grant
	blindAt time.Time // when no BE would tell
}

type grant struct {
	through int64 // a version
	made    time.Time
}

// A gauge is a partition whose versions are to be counted.
type gauge struct {
	table  string
	routes []plan.Route
	at     int64 // its version, once the plan has been carried out
	bars   bool  // it has ended the plan

	fullest doris.Versions // zero if no BE told
	backend int64
}

// admits reports whether a record's partitions have room for it. It adds those that have little
// or none to low, so that partitions which fill up together cost one halt.
func (h *headroom) admits(record *plan.Txn, low map[int64]*gauge) bool {
	type span struct {
		gauge
		last int64
	}
	spans := map[int64]*span{}
	for _, load := range record.Loads {
		for _, w := range load.Writes {
			if spans[w.TargetID] == nil {
				spans[w.TargetID] = &span{gauge: gauge{table: load.Table.Target.Name, routes: w.Routes, at: w.Version - 1}}
			}
			spans[w.TargetID].last = w.Version
		}
	}
	admitted := true
	for id, s := range spans {
		// A record is never split, so room for one of its versions has to do for all.
		left := firstLookEvery - 1 - s.at%firstLookEvery - (s.last - s.at - 1)
		if g, ok := h.grants[id]; ok {
			left = g.through - s.at
		}
		if s.bars = left <= 0; left < firstLookEvery/2 || low[id] != nil {
			low[id] = &s.gauge
		}
		admitted = admitted && !s.bars
	}
	if admitted {
		for _, s := range spans {
			s.at = s.last
		}
	}
	return admitted
}

// room is how many versions the partition can take at full speed.
func (g *gauge) room() int64 {
	if g.fullest.Limit == 0 {
		return mostPerLook
	}
	return min(g.fullest.Limit*slowFromPercent/100-g.fullest.Count, mostPerLook)
}

func (g *gauge) String() string {
	return fmt.Sprintf("a tablet of %s has %d versions on the target BE %d, which allows %d", g.table, g.fullest.Count, g.backend, g.fullest.Limit)
}

// makeRoom counts the versions of partitions, and grants each what it can take. One that can
// take none at full speed gets a single load after a rest.
func (s *session) makeRoom(ctx context.Context, low map[int64]*gauge) error {
	h, now := &s.pacer.versions, time.Now()
	if now.Sub(h.blindAt) > lookGoodFor {
		if err := s.countVersions(ctx, low); ctx.Err() != nil {
			return context.Cause(ctx)
		} else if err != nil {
			h.blindAt = now
			s.state.Note("unchecked", "", "loads go on without regard to the target's version counts: %v", err)
		}
	}
	if h.grants == nil {
		h.grants = map[int64]grant{}
	}
	maps.DeleteFunc(h.grants, func(_ int64, g grant) bool { return now.Sub(g.made) > lookGoodFor })
	var tight *gauge
	for id, g := range low {
		room := max(g.room(), 0)
		if g.bars && g.fullest.Count > g.fullest.Limit {
			h.grants[id] = grant{g.at, now}
			return fmt.Errorf("%s; loads wait until it is compacted, or max_tablet_version_num is raised there", g)
		} else if g.bars && room == 0 {
			tight, room = g, 1
		}
		h.grants[id] = grant{g.at + room, now}
	}
	if tight != nil {
		s.easeOff(ctx, longestRest, job.ByVersions, tight.String()+"; it gets a load a second until compaction catches up")
	}
	return nil
}

// countVersions asks each live BE about one tablet of each partition, since a load adds a version
// to all of them. It returns an error only if none could be reached.
func (s *session) countVersions(ctx context.Context, low map[int64]*gauge) error {
	var mu sync.Mutex
	var group errgroup.Group
	group.SetLimit(looksAtOnce)
	reached, silent := false, map[int64]bool{}
	for _, g := range low {
		for id, tablet := range g.sample() {
			backend := s.layouts.target[id]
			group.Go(func() error {
				mu.Lock()
				skip := silent[id] || !backend.Alive
				if mu.Unlock(); skip {
					return nil
				}
				v, err := s.target.Versions(ctx, backend, tablet)
				mu.Lock()
				defer mu.Unlock()
				if errors.Is(err, doris.ErrUnreachable) {
					silent[id] = true
					return err
				}
				if reached = true; err == nil && v.Count*g.fullest.Limit >= g.fullest.Count*v.Limit {
					g.fullest, g.backend = v, id
				}
				return nil
			})
		}
	}
	if err := group.Wait(); !reached {
		return err
	}
	return nil
}

// sample picks a tablet on each BE. It picks the same each time, so a full one is not lost sight of.
func (g *gauge) sample() map[int64]int64 {
	tablets := map[int64]int64{}
	for _, route := range g.routes {
		for _, replica := range route.Target.Replicas {
			if tablets[replica.BackendID] == 0 {
				tablets[replica.BackendID] = route.Target.ID
			}
		}
	}
	return tablets
}
