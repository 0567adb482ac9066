package ccr

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dorisync/dorisync/internal/ccr/plan"
	"github.com/dorisync/dorisync/internal/doris"
	"github.com/dorisync/dorisync/internal/doris/wire"
	"github.com/dorisync/dorisync/internal/job"
	"github.com/dorisync/dorisync/internal/verify"
)

const (
	maxSamples = 10
	maxKeyText = 200 // bytes
	// A difference is narrowed by this many more hex digits of the keys' hash in each scan, until
	// it lies among so few rows that their keys can be listed.
	narrowDigits = 3
	listedRows   = 5000
)

// A pair is a partition on both sides, as a glimpse has it.
type pair struct {
	*glimpse
	ours     *plan.Partition
	from, to *wire.PartitionMeta
}

func (c *comparer) comparePartition(ctx context.Context, g *glimpse, ours *plan.Partition, depth job.Depth) (outcome verify.Outcome, err error) {
	p := pair{glimpse: g, ours: ours, from: ours.Counterpart(g.source.Meta), to: partitionIn(g.target.Meta, ours.ID)}
	switch {
	case p.from == nil || p.to == nil:
		return verify.Omitted("only one side has the partition"), c.undisturbed(ctx, g)
	case c.jobless() && depth == job.DepthCatalog && p.to.VisibleVersion != p.from.VisibleVersion:
		return verify.Differs(job.DiffersInCatalog, p.versions()), nil
	case c.jobless():
	case p.to.VisibleVersion > p.left():
		return verify.Differs(job.ForeignWrite, fmt.Sprintf("someone else wrote to the target: it is at version %d, and the job left it at %d", p.to.VisibleVersion, p.left())), nil
	case p.to.VisibleVersion > p.from.VisibleVersion:
		return verify.Differs(job.DiffersInCatalog, p.versions()), nil
	}
	switch depth {
	case job.DepthCatalog:
		if !p.level() {
			_, err = c.awaitTarget(ctx, p, p.from.VisibleVersion)
		}
		return orOmitted(outcome, err)
	case job.DepthKeys:
		if !p.mergesOnWrite() {
			return outcome, nil
		}
	}
	if err := c.prepare(ctx, g); err != nil {
		return outcome, err
	}
	if depth != job.DepthKeys {
		if outcome, err = orOmitted(c.compareRows(ctx, p, doris.Scan{Digest: *g.digest, CountOnly: depth == job.DepthCounts})); err != nil {
			return outcome, err
		}
	}
	// Replicas that equal the source have no key twice that it has once.
	doubted := depth == job.DepthChecksums && len(outcome.Differences)+len(outcome.Omissions) > 0
	if p.mergesOnWrite() && (depth == job.DepthKeys || doubted) {
		if err := c.findDuplicates(ctx, p, &outcome); err != nil {
			return outcome, err
		}
	}
	if noteOpaque(*g.digest, depth, &outcome); depth != job.DepthKeys {
		if err := c.compareRollups(ctx, p, depth, &outcome); err != nil {
			return outcome, err
		}
	}
	return outcome, c.noteUnread(ctx, p, &outcome)
}

func noteOpaque(digest doris.Digest, depth job.Depth, outcome *verify.Outcome) {
	if digest.Opaque != nil && depth == job.DepthChecksums {
		outcome.Omissions = append(outcome.Omissions, job.Omission{Reason: "Doris cannot print the values of " + strings.Join(digest.Opaque, ", "), Lasting: true})
	}
}

func partitionIn(t *wire.TableMeta, id int64) *wire.PartitionMeta {
	if t != nil {
		if at := slices.IndexFunc(t.Partitions, func(p wire.PartitionMeta) bool { return p.ID == id }); at >= 0 {
			return &t.Partitions[at]
		}
	}
	return nil
}

// left is the newest version that the job may have made.
func (p pair) left() int64 {
	if p.commit != nil {
		if at := slices.IndexFunc(p.commit.Versions, func(v plan.Version) bool { return v.Partition == p.ours.ID }); at >= 0 {
			return p.commit.Versions[at].Version
		}
	}
	return p.ours.Version
}

func (p pair) level() bool { return p.from.VisibleVersion == p.to.VisibleVersion }

func (p pair) versions() string {
	return fmt.Sprintf("the source is at version %d, and the target at %d", p.from.VisibleVersion, p.to.VisibleVersion)
}

func (p pair) mergesOnWrite() bool {
	return p.target.Definition.Properties["enable_unique_key_merge_on_write"] == "true"
}

// prepare reads what the scans of a table need.
func (c *comparer) prepare(ctx context.Context, g *glimpse) (err error) {
	if g.digest != nil {
		return nil
	}
	if c.mixed == nil {
		source, sourceErr := c.source.ReleaseLine(ctx)
		target, err := c.target.ReleaseLine(ctx)
		if err := cmp.Or(sourceErr, err); err != nil {
			return err
		}
		c.mixed = new(source != target)
	}
	if g.backends, err = c.target.Backends(ctx); err != nil {
		return err
	}
	digest, err := c.target.Digest(ctx, c.target.database, g.target.Meta.Name, *c.mixed)
	if err == nil {
		g.digest = &digest
	}
	return err
}

func (c *comparer) compareRows(ctx context.Context, p pair, scan doris.Scan) (verify.Outcome, error) {
	r, err := c.readFirst(ctx, p, scan)
	if err != nil || r.equal() {
		return verify.Outcome{Rows: r.source.Rows()}, err
	}
	scan = narrower(scan, r.size(""))
	if r, err = c.readProven(ctx, p, scan); err != nil || r.equal() {
		return verify.Outcome{Rows: r.source.Rows()}, err
	}
	outcome, replica := verify.Outcome{Rows: r.source.Rows()}, r.astray()
	if replica < 0 {
		reason := "the text of " + strings.Join(scan.Digest.Fickle, ", ") + " differs, which it can for equal values; all else was compared"
		outcome.Omissions = []job.Omission{{Reason: reason, Lasting: true}}
		return outcome, nil
	}
	detail := fmt.Sprintf("at version %d the source has %d rows, and %s has %d", r.version, r.source.Rows(), r.name(replica), r.targets[replica].Rows())
	if r.source.Rows() == r.targets[replica].Rows() {
		detail = fmt.Sprintf("at version %d the source and %s have %d rows each, with other values", r.version, r.name(replica), r.source.Rows())
	}
	outcome.Differences = []job.Difference{{Kind: job.DiffersInRows, Detail: detail, Samples: c.sample(ctx, p, scan, r)}}
	return outcome, nil
}

// narrower is the scan that tells that many rows further apart.
func narrower(scan doris.Scan, rows int64) doris.Scan {
	const enough = 12 // digits for one key alone, however many rows share it
	scan.Digits += narrowDigits
	scan.ByKey = rows <= listedRows || scan.Digits > enough
	return scan
}

// sample follows a proven difference down to its keys. It stands without them if writes get in the way.
func (c *comparer) sample(ctx context.Context, p pair, scan doris.Scan, r readings) (samples []job.Sample) {
	for !scan.ByKey {
		groups := r.differing(r.astray())
		scan.Within = groups[:min(len(groups), maxSamples)]
		scan = narrower(scan, r.size(scan.Within...))
		var err error
		if r, err = c.readProven(ctx, p, scan); err != nil || r.astray() < 0 {
			return nil
		}
	}
	replica := r.astray()
	keys := r.differing(replica)
	for _, key := range keys[:min(len(keys), maxSamples)] {
		samples = append(samples, sampleOf(key, problem(r.source.Groups[key], r.targets[replica].Groups[key])))
	}
	return samples
}

func sampleOf(key, problem string) job.Sample {
	if len(key) > maxKeyText {
		key = strings.ToValidUTF8(key[:maxKeyText], "") + "..."
	}
	return job.Sample{Key: key, Problem: problem}
}

func problem(source, target doris.Sum) string {
	switch {
	case target.Rows < source.Rows:
		return job.RowMissing
	case target.Rows == source.Rows:
		return job.RowChanged
	case source.Rows > 0 && target.Firm[0]*source.Rows == source.Firm[0]*target.Rows:
		return job.RowDoubled
	}
	return job.RowExtra
}

// readings are one scan's, of the source and of each replica of the target.
type readings struct {
	source  doris.Reading
	targets []doris.Reading
	version int64 // the source's, once proven
}

func (r readings) equal() bool {
	return !slices.ContainsFunc(r.targets, func(t doris.Reading) bool { return !maps.Equal(t.Groups, r.source.Groups) })
}

// astray returns the first replica that differs in more than its fickle columns, or -1.
func (r readings) astray() int {
	for replica := range r.targets {
		if r.differing(replica) != nil {
			return replica
		}
	}
	return -1
}

func (r readings) differing(replica int) (groups []string) {
	source, target := r.source.Groups, r.targets[replica].Groups
	for _, side := range []map[string]doris.Sum{source, target} {
		for group := range side {
			if a, b := source[group], target[group]; a.Rows != b.Rows || a.Firm != b.Firm {
				groups = append(groups, group)
			}
		}
	}
	slices.Sort(groups)
	return slices.Compact(groups)
}

// size is the most rows that any side has in some groups.
func (r readings) size(groups ...string) (most int64) {
	for _, side := range append([]doris.Reading{r.source}, r.targets...) {
		var rows int64
		for _, group := range groups {
			rows += side.Groups[group].Rows
		}
		most = max(most, rows)
	}
	return most
}

func (r readings) name(replica int) string { return replicaName(replica, len(r.targets)) }
