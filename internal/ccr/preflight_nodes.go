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

const unmapped = "%v; if that is a private address, add it to host_mapping"

func (p *preflight) frontend(ctx context.Context, s *inspected) {
	err := s.Refresh(ctx)
	if err == nil {
		s.alive, err = s.Backends(ctx) // unlike the query port, Thrift always checks the password
	}
	if s.up = err == nil; !s.up {
		p.Refuse("addresses", "%s", explainShutOut(ctx, s, err))
		p.Skip("addresses", "all else about the %s cluster, since its FE does not let the job in", s.name)
		return
	}
	s.settings, err = s.FrontendSettings(ctx)
	if errors.Is(err, doris.ErrDenied) {
		p.Skip("binlog", "the %s FE needs enable_feature_binlog=true, which only an account with ADMIN_PRIV can check", s.name)
	} else if !p.failed("settings", err) && s.settings["enable_feature_binlog"] != "true" {
		p.Refuse("binlog", "Fe %s:%d enable_feature_binlog=false, which the %s cluster needs in fe.conf; set it, and restart the FEs", s.at.Host, s.at.QueryPort, s.name)
	}
}

// explainShutOut says why an FE does not let a job in, and the remedy. The Thrift port is tried
// first, and may be only the default because the FE would not tell its own. So the query port is asked too.
func explainShutOut(ctx context.Context, s *inspected, err error) string {
	const patience = 3 * time.Second
	if errors.Is(err, doris.ErrUnreachable) {
		ctx, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		if port, bySQL := s.ThriftPort(ctx); errors.Is(bySQL, doris.ErrWrongLogin) {
			err = bySQL
		} else if port != 0 && port != s.at.RPCPort {
			return fmt.Sprintf("%v; the FE says that its Thrift port is %d, so give that as the URL's rpc_port, or as thrift_port in %s", err, port, s.name)
		}
	}
	if errors.Is(err, doris.ErrWrongLogin) {
		return fmt.Sprintf("%v; check the user and the password in %s", err, s.name)
	}
	return fmt.Sprintf("%v; check host, port, thrift_port (a URL's rpc_port), user and password in %s", err, s.name)
}

func (p *preflight) backends(ctx context.Context, s *inspected) {
	if !s.up {
		return
	}
	p.noteAddresses(s)
	for _, id := range slices.Sorted(maps.Keys(s.alive)) {
		if b := s.alive[id]; !b.Alive {
			p.Warn("backends", "BE %d (%s) is down; it will be checked when it returns", id, b.HTTP)
			delete(s.alive, id)
		}
	}
	off, unreachable := s.readBackends(ctx)
	if off != nil {
		p.Refuse("binlog", "%v; set it, and restart them", featureOff(off))
	}
	if s == &p.dest {
		switch failures := eachBackend(s.alive, func(b doris.Backend) error { return s.ReachBackend(ctx, b) }); {
		case len(s.alive) == 0:
			p.Refuse("backends", "the dest cluster has no live BE; start one")
		case len(failures) == len(s.alive):
			p.Refuse("addresses", "%v; dorisync has to reach the target's BEs, so open that port or give dest a host_mapping", failures[0])
		default:
			unreachable = append(unreachable, failures...)
		}
	}
	for _, err := range unreachable {
		p.Warn("addresses", unmapped, err)
	}
}

// noteAddresses shows where each hop to one side will go, and what a host mapping has left out.
func (p *preflight) noteAddresses(s *inspected) {
	format := "dorisync reaches the target's FE at %s, ports %d and %d, and its BEs at %s"
	if s == &p.src {
		format = "dorisync reaches the source's FE at %s, ports %d and %d; the target's BEs download from %s"
	}
	var addresses []string
	for _, id := range slices.Sorted(maps.Keys(s.alive)) {
		b := s.alive[id]
		address := b.RPC.String()
		if s == &p.src {
			address = b.HTTP.String()
		}
		if len(s.at.HostMapping) > 0 && !b.Mapped {
			address += " (not in host_mapping)"
		}
		addresses = append(addresses, address)
	}
	p.Add(job.SeverityNote, "addresses", "%s", fmt.Sprintf(format, s.at.Host, s.at.QueryPort, s.at.RPCPort, strings.Join(addresses, ", ")))
}

func (s *inspected) readBackends(ctx context.Context) (off []doris.Backend, unreachable []error) {
	var mu sync.Mutex
	s.backends = map[int64]doris.Settings{}
	unreachable = eachBackend(s.alive, func(b doris.Backend) error {
		settings, err := s.BackendSettings(ctx, b)
		mu.Lock()
		defer mu.Unlock()
		if s.backends[b.ID] = settings; err == nil && settings["enable_feature_binlog"] != "true" {
			off = append(off, b)
		}
		return err
	})
	return off, unreachable
}

// otherHops tries the addresses that a job can begin without. Each that is silent costs seconds.
func (p *preflight) otherHops(ctx context.Context) {
	if p.quick {
		return
	}
	for _, s := range p.sides() {
		if frontends := s.Frontends(); s.up && len(frontends) > 1 {
			for _, fe := range frontends {
				for _, err := range s.ReachFrontend(ctx, fe) {
					p.Warn("addresses", "%v, so the job cannot follow the master there; start that FE, open its port, or add it to host_mapping", err)
				}
			}
		}
	}
	if !p.src.up {
		return
	}
	for _, err := range eachBackend(p.src.alive, func(b doris.Backend) error { return p.source.ReachBackend(ctx, b) }) {
		p.Warn("addresses", "%v, so snapshots stay until they expire, and a repair copies a whole table; open that port, or add it to host_mapping", err)
	}
	p.Skip("addresses", "whether the target's BEs reach the source's, which only a download shows; from each of them, try curl on /api/health of the source's BEs")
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

func (p *preflight) placement(ctx context.Context) {
	alive := len(p.dest.alive)
	if alive == 0 {
		return
	}
	if p.spec.ReplicationNum > alive {
		p.Refuse("placement", "replication %d exceeds available BE %d; lower replication_num", p.spec.ReplicationNum, alive)
	} else if n := allocated(p.spec.ReplicationAllocation); n > alive {
		p.Warn("placement", "replication_allocation asks for %d replicas, and the dest cluster has %d live BEs; lower it, or add BEs", n, alive)
	}
	if p.spec.Medium != job.MediumHDD && p.spec.Medium != job.MediumSSD {
		return
	}
	medium := strings.ToUpper(string(p.spec.Medium))
	if lacks, err := p.lacksMedium(ctx, medium); !p.failed("placement", err) && lacks {
		p.Refuse("placement", "storage_medium is %s, but no live BE of the dest cluster has an %s disk; choose another, or adaptive", p.spec.Medium, medium)
	}
}

func (p *preflight) lacksMedium(ctx context.Context, medium string) (bool, error) {
	media, err := p.target.DiskMedia(ctx)
	if errors.Is(err, doris.ErrDenied) {
		p.Skip("placement", "the dest cluster needs %s disks, which only an account with ADMIN_PRIV can check", medium)
		return false, nil
	}
	return err == nil && media[medium] == 0 && media[""] == 0, err
}

// allocated adds up an allocation such as "tag.location.a: 2, tag.location.b: 1".
func allocated(allocation string) (total int) {
	for part := range strings.SplitSeq(allocation, ",") {
		_, count, _ := strings.Cut(part, ":")
		var n int
		_, _ = fmt.Sscan(count, &n) // what is no number counts for none
		total += n
	}
	return total
}

func (p *preflight) versions(ctx context.Context) {
	var known []doris.Version
	for _, s := range p.sides() {
		if !s.up {
			continue
		}
		switch v, err := s.Version(ctx); {
		case err != nil:
			p.Skip("versions", "the %s cluster's version: %v", s.name, err)
		case v.Cloud:
			p.Warn("versions", "the %s cluster separates compute from storage, and so has no binlog; use clusters with local storage", s.name)
		case v == doris.Version{}:
			p.Skip("versions", "the %s cluster's version, since its build has no number", s.name)
		case v.Before(doris.Version{Number: [3]int{2, 1}}):
			p.Warn("versions", "the %s cluster runs Doris %s; upgrade it to 2.1 or later", s.name, v)
		default:
			known = append(known, v)
		}
	}
	if len(known) == 2 && known[1].Before(known[0]) {
		p.Warn("versions", "the dest cluster runs Doris %s, and may not read what the source's %s writes; upgrade the target first", known[1], known[0])
	}
}

// privileges only warns, since Ranger may grant what Doris does not list.
func (p *preflight) privileges(ctx context.Context) {
	for i, needed := range [][]string{{"SELECT_PRIV", "LOAD_PRIV", "SHOW_VIEW_PRIV"}, doris.WriterPrivileges} {
		s := p.sides()[i]
		if !s.up {
			continue
		} else if p.spec.IsTableJob() && s == &p.src {
			needed = needed[:2]
		}
		lacks, err := s.Lacks(ctx, s.at.Database, needed...)
		if list := strings.Join(lacks, ", "); err != nil {
			p.Skip("privileges", "the %s account's privileges: %v", s.name, err)
		} else if list != "" {
			p.Warn("privileges", "the %s user %s lacks %s; run %s there", s.name, s.at.User, list, doris.Grant(lacks, s.at.Database, s.at.User))
		}
	}
}
