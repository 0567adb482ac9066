// Package trial holds what the demo and the benchmark both need to try a replicator out: a pair
// of sandbox clusters, and a job between them that is steered over HTTP, as a user would.
package trial

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"

	"github.com/dorisync/dorisync/internal/sandbox"
	"github.com/dorisync/dorisync/internal/sandbox/compare"
)

// Side is one cluster of a Pair.
type Side struct {
	compare.Address
	Oracle *compare.Cluster
}

// Pair is two clusters, with a database on the source that is to be replicated.
type Pair struct {
	Database       string
	Source, Target Side
	SQL            *sql.DB // sessions in the source's database

	closers []func() error
}

// StartPair starts two clusters alike, and creates the database, with its binlog on, in the
// source. They run until Close: ctx bounds only their start.
func StartPair(ctx context.Context, o sandbox.Options, database string) (*Pair, error) {
	p := &Pair{Database: database}
	if err := p.start(ctx, o); err != nil {
		return nil, errors.Join(err, p.Close())
	}
	return p, nil
}

func (p *Pair) start(ctx context.Context, o sandbox.Options) (err error) {
	if p.Source, err = p.startSide(ctx, o); err != nil {
		return fmt.Errorf("start the source: %w", err)
	}
	if p.Target, err = p.startSide(ctx, o); err != nil {
		return fmt.Errorf("start the target: %w", err)
	}
	if _, err = p.Source.Oracle.Query(ctx, "CREATE DATABASE "+compare.Quote(p.Database)+` PROPERTIES ("binlog.enable" = "true")`); err != nil {
		return err
	}
	if p.SQL, err = p.Source.SQL(p.Database, nil); err != nil {
		return err
	}
	p.closers = append(p.closers, p.SQL.Close)
	return nil
}

func (p *Pair) startSide(ctx context.Context, o sandbox.Options) (Side, error) {
	cluster, err := sandbox.Start(ctx, o)
	if err != nil {
		return Side{}, err
	}
	p.closers = append(p.closers, cluster.Close)
	fe := cluster.Frontends()[cluster.Master()]
	address := compare.Address{Host: fe.Host, QueryPort: fe.QueryPort, RPCPort: fe.RPCPort}
	oracle, err := compare.Open(ctx, address)
	if err != nil {
		return Side{}, err
	}
	p.closers = append(p.closers, oracle.Close)
	return Side{address, oracle}, nil
}

// Exec runs statements in turn, in one session on the source.
func (p *Pair) Exec(ctx context.Context, statements ...string) error {
	conn, err := p.SQL.Conn(ctx)
	if err != nil {
		return fmt.Errorf("connect to the source: %w", err)
	}
	defer conn.Close()
	for _, statement := range statements {
		if _, err := conn.ExecContext(ctx, statement); err != nil {
			return fmt.Errorf("%s: %w", statement, err)
		}
	}
	return nil
}

// Compare compares the two copies of the database, row by row. The source must be idle.
func (p *Pair) Compare(ctx context.Context) (compare.Report, error) {
	source := compare.Side{Cluster: p.Source.Oracle, Database: p.Database}
	target := compare.Side{Cluster: p.Target.Oracle, Database: p.Database}
	return compare.Compare(ctx, source, target, compare.Options{})
}

// Close stops both clusters and discards their data.
func (p *Pair) Close() (err error) {
	for _, closer := range slices.Backward(p.closers) {
		err = errors.Join(err, closer())
	}
	return err
}
