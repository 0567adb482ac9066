package ccr

import (
	"context"

	"github.com/dorisync/dorisync/internal/ccr/plan"
	"github.com/dorisync/dorisync/internal/doris"
	"github.com/dorisync/dorisync/internal/doris/wire"
	"github.com/dorisync/dorisync/internal/job"
)

// A comparand is a database that is compared. Its connections are its own, since a scan can hold
// one for hours that the jobs would miss.
type comparand struct {
	*doris.Cluster
	database string
	scanners []*doris.Scanner // by replica
}

func (e *Engine) openComparand(role string, at job.Endpoint) *comparand {
	const conns = 64 // it opens one for each replica, and needs a few more
	config := e.Secrets.Doris(role, at)
	config.Limits = e.Tuning.Limits
	config.SQLConns = conns
	return &comparand{Cluster: doris.Open(config), database: at.Database}
}

func (s *comparand) close() {
	s.hangUp()
	s.Close()
}

func (s *comparand) hangUp() {
	for _, scanner := range s.scanners {
		scanner.Close()
	}
	s.scanners = nil
}

// connect returns a scanner for each of that many replicas.
func (s *comparand) connect(ctx context.Context, replicas int) ([]*doris.Scanner, error) {
	for len(s.scanners) < replicas {
		scanner, err := s.OpenScanner(ctx, len(s.scanners))
		if err != nil {
			return nil, err
		}
		s.scanners = append(s.scanners, scanner)
	}
	return s.scanners[:replicas], nil
}

func (s *comparand) observe(ctx context.Context, id int64) (plan.Observed, error) {
	return observeByID(ctx, s.Cluster, s.database, id)
}

// partition reads a partition anew.
func (s *comparand) partition(ctx context.Context, table *wire.TableMeta, id int64) (*wire.PartitionMeta, error) {
	catalog, err := s.TablesByID(ctx, s.database, table.ID)
	if err != nil {
		return nil, err
	}
	if p := partitionIn(catalog.Tables[table.ID], id); p != nil {
		return p, nil
	}
	return nil, unsettled("the partition was dropped or replaced while it was compared")
}

// aim points a scan at a partition of this side.
func (s *comparand) aim(scan doris.Scan, table *wire.TableMeta, p *wire.PartitionMeta) doris.Scan {
	if scan.Database, scan.Table = s.database, table.Name; p.Range != "" {
		scan.Partition = p.Name
	}
	return scan
}
