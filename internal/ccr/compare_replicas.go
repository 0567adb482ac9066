package ccr

import (
	"context"
	"fmt"
	"slices"

	"github.com/dorisync/dorisync/internal/clock"
	"github.com/dorisync/dorisync/internal/doris"
	"github.com/dorisync/dorisync/internal/doris/wire"
	"github.com/dorisync/dorisync/internal/job"
	"github.com/dorisync/dorisync/internal/verify"
)

// tabletsOf returns those of the table and of its rollups.
func tabletsOf(p *wire.PartitionMeta) (tablets []wire.TabletMeta) {
	for _, index := range p.Indexes {
		tablets = append(tablets, index.Tablets...)
	}
	return tablets
}

func replicasOf(p *wire.PartitionMeta) int {
	most := 1
	for _, tablet := range tabletsOf(p) {
		most = max(most, len(tablet.Replicas))
	}
	return most
}

func replicaName(replica, of int) string {
	if of == 1 {
		return "the target"
	}
	return fmt.Sprintf("the target's replica %d of %d", replica+1, of)
}

// findDuplicates reads each replica for keys that it has twice, which no version of a table with
// a unique key may. Doris can leave them when an ingest fails to mark the rows that it replaces.
func (c *comparer) findDuplicates(ctx context.Context, p pair, outcome *verify.Outcome) error {
	scan := doris.Scan{Digest: *p.digest}
	keys, replica, err := c.target.duplicates(ctx, c.target.aim(scan, p.target.Meta, p.to), replicasOf(p.to))
	if keys == nil {
		return err
	}
	inherited, _, err := c.source.duplicates(ctx, c.source.aim(scan, p.source.Meta, p.from), replicasOf(p.from))
	if err != nil {
		return err
	} else if inherited != nil {
		outcome.Omissions = append(outcome.Omissions, job.Omission{Reason: "the source itself has keys twice, such as " + sampleOf(inherited[0], "").Key})
		return nil
	}
	found := job.Difference{Kind: job.DuplicateKeys, Detail: replicaName(replica, replicasOf(p.to)) + " has several rows for one unique key"}
	for _, key := range slices.Sorted(slices.Values(keys)) {
		found.Samples = append(found.Samples, sampleOf(key, job.RowDoubled))
	}
	outcome.Differences = slices.Insert(outcome.Differences, 0, found)
	return nil
}

// duplicates returns some of those on the first replica that has any.
func (s *comparand) duplicates(ctx context.Context, scan doris.Scan, replicas int) (keys []string, replica int, _ error) {
	scanners, err := s.connect(ctx, replicas)
	for replica, scanner := range scanners {
		if keys, err := scanner.Duplicates(ctx, scan, maxSamples); keys != nil || err != nil {
			return keys, replica, err
		}
	}
	return nil, 0, err
}

// noteUnread reports a replica that Doris serves no query from: one that is down, or that
// still lacks the version which the partition had before the scans.
func (c *comparer) noteUnread(ctx context.Context, p pair, outcome *verify.Outcome) error {
	unread := func(now *wire.PartitionMeta) int64 {
		for _, tablet := range tabletsOf(now) {
			for _, r := range tablet.Replicas {
				if !p.backends[r.BackendID].Alive || r.Version < p.to.VisibleVersion {
					return r.BackendID
				}
			}
		}
		return 0
	}
	if unread(p.to) == 0 {
		return nil
	} else if err := clock.Sleep(ctx, confirmAfter); err != nil {
		return err
	}
	now, err := c.target.partition(ctx, p.target.Meta, p.to.ID)
	if err == nil && unread(now) != 0 {
		outcome.Omissions = append(outcome.Omissions, job.Omission{Reason: fmt.Sprintf("a replica on the target's BE %d is down or behind, and was not read", unread(now))})
	}
	return err
}
