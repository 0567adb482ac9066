package ccr

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/dorisync/dorisync/internal/doris"
	"github.com/dorisync/dorisync/internal/job"
)

// auditClusters notes the FEs of both sides, and warns of settings that break replication.
func (s *session) auditClusters(ctx context.Context) error {
	backends, err := s.listNodes(ctx)
	if err != nil {
		return err
	}
	warning := s.noteNodes(ctx, backends)
	if !s.spec.IsTableJob() {
		properties, err := s.source.DatabaseProperties(ctx, s.spec.Source.Database)
		if err != nil {
			return err
		}
		if properties["binlog.enable"] != "true" {
			warning = binlogOff(s.spec.Source).Error()
		}
	}
	s.state.Warn(warning)
	return nil
}

// listNodes has both sides list their FEs anew, and returns the source's BEs and the target's.
func (c clusters) listNodes(ctx context.Context) (backends [2]map[int64]doris.Backend, err error) {
	for i, side := range []*doris.Cluster{c.source, c.target} {
		if err := side.Refresh(ctx); err != nil {
			return backends, err
		} else if backends[i], err = side.Backends(ctx); err != nil {
			return backends, err
		}
	}
	return backends, nil
}

func (s *session) noteNodes(ctx context.Context, backends [2]map[int64]doris.Backend) (warning string) {
	s.state.SourceFrontends, s.state.TargetFrontends = s.source.Frontends(), s.target.Frontends()
	s.state.SourceMaster, s.state.TargetMaster = s.source.ListedMaster(), s.target.ListedMaster()
	return cmp.Or(s.auditBackends(ctx, s.source, backends[0]), s.auditBackends(ctx, s.target, backends[1]))
}

// auditBackends checks each BE once it is alive, which a dead one was not when the job was made.
func (s *session) auditBackends(ctx context.Context, c *doris.Cluster, backends map[int64]doris.Backend) (warning string) {
	if s.auditor.backends == nil {
		s.auditor.backends = map[[2]any]bool{}
	}
	unchecked := maps.Clone(backends)
	maps.DeleteFunc(unchecked, func(id int64, b doris.Backend) bool {
		key := [2]any{c, id}
		s.auditor.backends[key] = s.auditor.backends[key] && b.Alive
		return s.auditor.backends[key] || !b.Alive
	})
	off := backendsWithoutBinlog(ctx, c, unchecked)
	for id := range unchecked {
		s.auditor.backends[[2]any{c, id}] = !slices.ContainsFunc(off, func(b doris.Backend) bool { return b.ID == id })
	}
	if off != nil {
		return featureOff(off).Error()
	}
	return ""
}

// backendsWithoutBinlog passes over those that do not answer: only the target's BEs have to reach the source's.
func backendsWithoutBinlog(ctx context.Context, c *doris.Cluster, backends map[int64]doris.Backend) (off []doris.Backend) {
	var mu sync.Mutex
	eachBackend(backends, func(b doris.Backend) error {
		enabled, err := c.BackendBinlogFeature(ctx, b)
		if err == nil && !enabled {
			mu.Lock()
			defer mu.Unlock()
			off = append(off, b)
		}
		return err
	})
	return off
}

func featureOff(backends []doris.Backend) error {
	var hosts []string
	for _, b := range backends {
		hosts = append(hosts, b.HTTP.Host)
	}
	slices.Sort(hosts)
	return fmt.Errorf("%s: %s enable_feature_binlog=false, which they need in be.conf", "Be", strings.Join(hosts, ","))
}

func binlogOff(at job.Endpoint) error {
	return fmt.Errorf(`src database %s not enable binlog; run ALTER DATABASE %s SET PROPERTIES ("binlog.enable" = "true") there`, at.Database, doris.Name(at.Database))
}
