package doris

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Enabled says what a request to turn a binlog on has found.
type Enabled int

// The outcomes of such a request.
const (
	TurnedOn Enabled = iota + 1
	AlreadyOn
	// NoBinlog is for an external table, whose rows are not Doris's.
	NoBinlog
)

func binlogProperties(ttl time.Duration) string {
	return Properties(map[string]string{"binlog.enable": "true", "binlog.ttl_seconds": strconv.FormatInt(int64(ttl.Seconds()), 10)})
}

// EnableTableBinlog turns a table's binlog on, unless it is.
func (c *Cluster) EnableTableBinlog(ctx context.Context, database, table string, ttl time.Duration) (Enabled, error) {
	definition, err := c.Definition(ctx, database, table)
	switch {
	case errors.Is(err, ErrAsyncView): // it is not replicated, but its database's binlog needs its own
	case err != nil:
		return 0, err
	case definition.BinlogEnabled():
		return AlreadyOn, nil
	case !slices.ContainsFunc(definition.Lines, func(line string) bool { return strings.HasPrefix(line, ") ENGINE=OLAP") }):
		return NoBinlog, nil
	}
	return TurnedOn, c.Exec(ctx, "ALTER TABLE "+Name(database, table)+" SET "+binlogProperties(ttl))
}

// EnableDatabaseBinlog turns a database's binlog on. Doris wants that of every table on first.
func (c *Cluster) EnableDatabaseBinlog(ctx context.Context, database string, ttl time.Duration) error {
	return c.Exec(ctx, "ALTER DATABASE "+Name(database)+" SET PROPERTIES "+binlogProperties(ttl))
}
