// Package compare tells whether a target holds what its source holds. It is the oracle of the
// tests, the demo and the benchmark, and shares no logic with the replicator that it judges.
//
// Reading is apart from judging: Cluster.Read copies a database into memory, and Diff
// compares two such copies. A read is not one instant, so compare only while the source is idle.
package compare

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
)

// The prefixes of the tables that the replicator makes for itself on a target.
const (
	StagingPrefix = "__dorisync_stage_"
	KeptPrefix    = "__dorisync_kept_"
)

// Side is a database, or with Table set, one table of it.
type Side struct {
	Cluster  *Cluster
	Database string
	Table    string
}

// Read copies the side into memory.
func (s Side) Read(ctx context.Context) (*Database, error) {
	return s.Cluster.Read(ctx, s.Database, func(name string) bool {
		if s.Table != "" {
			return name == s.Table
		}
		return !strings.HasPrefix(name, StagingPrefix) && !strings.HasPrefix(name, KeptPrefix)
	})
}

// Options says what a job is allowed, or bound, to make different.
type Options struct {
	Include, Exclude []string // glob patterns; a source table that they leave out must not be on the target
	Allocation       string   // the target's replicas, as in "tag.location.default: 1"; empty is the source's
	OwnMedium        bool     // the target chooses its storage media
	MixedVersions    bool     // a property that only one side shows is no difference, nor is a spelling
	StaleReplicas    bool     // a live replica of the target may be behind its partition
	Ignore           []string // more table properties that may differ
}

func (o Options) replicates(t *Table) bool {
	matches := func(pattern string) bool {
		ok, _ := path.Match(pattern, t.Name)
		return ok
	}
	return t.Kind != AsyncView && !slices.ContainsFunc(o.Exclude, matches) &&
		(len(o.Include) == 0 || slices.ContainsFunc(o.Include, matches))
}

// Report is the outcome of a comparison.
type Report struct {
	Tables      int // that are on both sides, views included
	Rows        int // in the source's copies of those
	Differences []string
}

// Equal reports whether no difference was found.
func (r Report) Equal() bool { return len(r.Differences) == 0 }

func (r Report) String() string {
	if r.Equal() {
		return fmt.Sprintf("source and target match: %d tables, %d rows", r.Tables, r.Rows)
	}
	return "source and target differ:\n  " + strings.Join(r.Differences, "\n  ")
}

// Compare reads both sides and compares them.
func Compare(ctx context.Context, source, target Side, o Options) (Report, error) {
	from, err := source.Read(ctx)
	if err != nil {
		return Report{}, fmt.Errorf("read the source: %w", err)
	}
	to, err := target.Read(ctx)
	if err != nil {
		return Report{}, fmt.Errorf("read the target: %w", err)
	}
	if source.Table != "" && from.Tables[source.Table] == nil {
		return Report{}, fmt.Errorf("the source has no table %s in %s", source.Table, source.Database)
	}
	from.Rename(source.Table, target.Table)
	return Diff(from, to, o), nil
}
