package ccr

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/dorisync/dorisync/internal/doris"
	"github.com/dorisync/dorisync/internal/job"
)

// Preflight makes sure that a job can start, and only then creates its target database.
// It returns the job's first events: its addresses, and what deserves a warning.
func (e *Engine) Preflight(ctx context.Context, spec job.Spec) ([]job.Event, error) {
	c := e.connect(spec)
	defer c.release()
	p := preflight{clusters: c, spec: spec}
	for _, check := range []func(context.Context) error{p.frontends, p.backends, p.placement, p.sourceData, p.distinct, p.targetTable} {
		if err := check(ctx); err != nil {
			return nil, err
		}
	}
	return p.events, createDatabase(ctx, c.target, spec.Target.Database)
}

// The messages keep ccr-syncer's beginnings, which operators' scripts look for.
type preflight struct {
	clusters
	spec   job.Spec
	events []job.Event
	alive  int // BEs of the target
}

func (p *preflight) note(kind, format string, args ...any) {
	p.events = append(p.events, job.Event{Time: time.Now().UTC(), Kind: kind, Message: fmt.Sprintf(format, args...)})
}

// noteAddresses shows where each hop to one side will go, and what a host mapping has left out.
func (p *preflight) noteAddresses(source bool, backends map[int64]doris.Backend) {
	at, format := p.spec.Target, "dorisync reaches the target's FE at %s, ports %d and %d, and its BEs at %s"
	if source {
		at, format = p.spec.Source, "dorisync reaches the source's FE at %s, ports %d and %d; the target's BEs download from %s"
	}
	var addresses []string
	for _, id := range slices.Sorted(maps.Keys(backends)) {
		b := backends[id]
		address := b.RPC.String()
		if source {
			address = b.HTTP.String()
		}
		if len(at.HostMapping) > 0 && !b.Mapped {
			address += " (not in host_mapping)"
		}
		addresses = append(addresses, address)
	}
	p.note("addresses", format, at.Host, at.QueryPort, at.RPCPort, strings.Join(addresses, ", "))
}

func (p *preflight) frontends(ctx context.Context) error {
	for _, side := range []struct {
		name    string
		cluster *doris.Cluster
		at      job.Endpoint
	}{{"src", p.source, p.spec.Source}, {"dest", p.target, p.spec.Target}} {
		err := side.cluster.Refresh(ctx)
		if err == nil {
			_, err = side.cluster.Backends(ctx) // unlike the query port, Thrift always checks the password
		}
		if err != nil {
			return fmt.Errorf("%w; check host, port, thrift_port, user and password in %s", err, side.name)
		}
		if enabled, err := side.cluster.BinlogFeature(ctx); errors.Is(err, doris.ErrDenied) {
			p.note("unchecked", "the %s FE needs enable_feature_binlog=true, which only an account with ADMIN_PRIV can check", side.name)
		} else if err != nil {
			return err
		} else if !enabled {
			return fmt.Errorf("%s %s:%d enable_feature_binlog=false, which the %s cluster needs in fe.conf", "Fe", side.at.Host, side.at.QueryPort, side.name)
		}
	}
	return nil
}

func (p *preflight) backends(ctx context.Context) error {
	for _, c := range []*doris.Cluster{p.source, p.target} {
		backends, err := c.Backends(ctx)
		if err != nil {
			return err
		}
		p.noteAddresses(c == p.source, backends)
		maps.DeleteFunc(backends, func(id int64, b doris.Backend) bool {
			if !b.Alive {
				p.note("warning", "BE %d (%s) is down; it will be checked when it returns", id, b.HTTP)
			}
			return !b.Alive
		})
		off, unreachable := backendsWithoutBinlog(ctx, c, backends)
		if off != nil {
			return featureOff(off)
		}
		if c == p.target {
			failures := eachBackend(backends, func(b doris.Backend) error { return c.ReachBackend(ctx, b) })
			if p.alive = len(backends); p.alive == 0 {
				return errors.New("the dest cluster has no live BE")
			} else if len(failures) == p.alive {
				return fmt.Errorf("%w; dorisync has to reach the target's BEs, so open that port or give dest a host_mapping", failures[0])
			}
			unreachable = append(unreachable, failures...)
		}
		for _, err := range unreachable {
			p.note("warning", "%v; if that is a private address, add it to host_mapping", err)
		}
	}
	return nil
}

// eachBackend runs a check on all backends at once, and returns its failures.
func eachBackend(backends map[int64]doris.Backend, check func(doris.Backend) error) []error {
	failures := make([]error, len(backends))
	var wg sync.WaitGroup
	for i, id := range slices.Sorted(maps.Keys(backends)) {
		wg.Go(func() { failures[i] = check(backends[id]) })
	}
	wg.Wait()
	return slices.DeleteFunc(failures, func(err error) bool { return err == nil })
}

func backendsWithoutBinlog(ctx context.Context, c *doris.Cluster, backends map[int64]doris.Backend) (off []doris.Backend, unreachable []error) {
	var mu sync.Mutex
	unreachable = eachBackend(backends, func(b doris.Backend) error {
		enabled, err := c.BackendBinlogFeature(ctx, b)
		if err == nil && !enabled {
			mu.Lock()
			defer mu.Unlock()
			off = append(off, b)
		}
		return err
	})
	return off, unreachable
}

func featureOff(backends []doris.Backend) error {
	var hosts []string
	for _, b := range backends {
		hosts = append(hosts, b.HTTP.Host)
	}
	slices.Sort(hosts)
	return fmt.Errorf("%s: %s enable_feature_binlog=false, which they need in be.conf", "Be", strings.Join(hosts, ","))
}

func (p *preflight) placement(ctx context.Context) error {
	if p.spec.ReplicationNum > p.alive {
		return fmt.Errorf("replication %d exceeds available BE %d; lower replication_num", p.spec.ReplicationNum, p.alive)
	}
	if p.spec.Medium != job.MediumHDD && p.spec.Medium != job.MediumSSD {
		return nil
	}
	media, err := p.target.DiskMedia(ctx)
	if medium := strings.ToUpper(string(p.spec.Medium)); errors.Is(err, doris.ErrDenied) {
		p.note("unchecked", "the dest cluster needs %s disks, which only an account with ADMIN_PRIV can check", medium)
		return nil
	} else if err == nil && media[medium] == 0 && media[""] == 0 {
		return fmt.Errorf("storage_medium is %s, but no live BE of the dest cluster has an %s disk", p.spec.Medium, medium)
	}
	return err
}

func (p *preflight) sourceData(ctx context.Context) error {
	at := p.spec.Source
	properties, err := p.source.DatabaseProperties(ctx, at.Database)
	switch {
	case errors.Is(err, doris.ErrNoDatabase):
		return fmt.Errorf("src database %s not exists", at.Database)
	case errors.Is(err, doris.ErrDenied):
		return fmt.Errorf("src database %s not exists, or the user %s has no privilege on it; grant SELECT_PRIV, LOAD_PRIV and SHOW_VIEW_PRIV", at.Database, at.User)
	case err != nil:
		return err
	case !p.spec.IsTableJob() && properties["binlog.enable"] != "true":
		return binlogOff(at)
	case !p.spec.IsTableJob():
		return nil
	}
	catalog, err := p.source.TablesByName(ctx, at.Database, at.Table)
	if err != nil {
		return err
	} else if catalog.Named(at.Table) == nil {
		return fmt.Errorf("src table %s.%s not exists, or is not an OLAP table", at.Database, at.Table)
	}
	definition, err := p.source.Definition(ctx, at.Database, at.Table)
	if err == nil && (!definition.BinlogEnabled() || definition.Properties["light_schema_change"] != "true") {
		return fmt.Errorf(`src table %s.%s only support property: "binlog.enable" and "light_schema_change" both "true"; set them with ALTER TABLE`, at.Database, at.Table)
	}
	return err
}

// distinct refuses a job that would copy something onto itself.
func (p *preflight) distinct(ctx context.Context) error {
	source, target := p.spec.Source, p.spec.Target
	if source.Database != target.Database || source.Table != target.Table {
		return nil
	}
	var identities [2][2]int64
	for i, c := range []*doris.Cluster{p.source, p.target} {
		catalog, err := c.TablesByID(ctx, source.Database)
		if errors.Is(err, doris.ErrNoDatabase) {
			return nil
		} else if err != nil {
			return err
		}
		cluster, err := c.ClusterID(ctx)
		if err != nil {
			return err
		}
		identities[i] = [2]int64{cluster, catalog.DatabaseID}
	}
	if identities[0] == identities[1] {
		return errors.New("src and dest are the same; on one cluster, give dest another database or table")
	}
	return nil
}

func (p *preflight) targetTable(ctx context.Context) error {
	if !p.spec.IsTableJob() || p.spec.AllowTableExists {
		return nil
	}
	at := p.spec.Target
	objects, err := p.target.Objects(ctx, at.Database)
	if errors.Is(err, doris.ErrNoDatabase) {
		return nil
	} else if objects[at.Table] != 0 {
		return fmt.Errorf("dest table %s.%s already exists; set allow_table_exists to replace it", at.Database, at.Table)
	}
	return err
}
