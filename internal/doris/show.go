package doris

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// ObjectKind tells a view from the tables.
type ObjectKind int

// The kinds of object. The zero value is none, for a name that is free.
const (
	TableObject ObjectKind = iota + 1
	ViewObject
)

// Objects lists everything that holds a name in a database.
func (c *Cluster) Objects(ctx context.Context, database string) (map[string]ObjectKind, error) {
	rows, err := c.query(ctx, "SHOW FULL TABLES FROM "+Name(database))
	objects := map[string]ObjectKind{}
	for _, r := range rows {
		kind := TableObject
		if r["Table_type"] == "VIEW" {
			kind = ViewObject
		}
		for column, name := range r {
			if strings.HasPrefix(column, "Tables_in_") {
				objects[name] = kind
			}
		}
	}
	return objects, err
}

// showCreate returns the statement that a SHOW CREATE answers with.
func (c *Cluster) showCreate(ctx context.Context, what string) (string, error) {
	rows, err := c.query(ctx, "SHOW CREATE "+what)
	if err != nil {
		return "", err
	}
	for _, r := range rows {
		for column, text := range r {
			if strings.HasPrefix(column, "Create ") {
				return text, nil
			}
		}
	}
	return "", fmt.Errorf("%s cluster: SHOW CREATE %s gave no statement", c.config.Role, what)
}

// Definition reads a table's definition.
func (c *Cluster) Definition(ctx context.Context, database, table string) (Definition, error) {
	text, err := c.showCreate(ctx, "TABLE "+Name(database, table))
	return ParseDefinition(text), err
}

// View reads a view's definition.
func (c *Cluster) View(ctx context.Context, database, view string) (View, error) {
	text, err := c.showCreate(ctx, "VIEW "+Name(database, view))
	if err != nil {
		return View{}, err
	}
	return ParseView(text)
}

// DatabaseProperties reads the properties that were set on a database.
func (c *Cluster) DatabaseProperties(ctx context.Context, database string) (map[string]string, error) {
	text, err := c.showCreate(ctx, "DATABASE "+Name(database))
	return ParseDefinition(text).Properties, err
}

// Columns lists a table's visible columns, in order.
func (c *Cluster) Columns(ctx context.Context, database, table string) ([]string, error) {
	// Not DESC: Doris 4.0.1 gives its rows one value more than it announces.
	rows, err := c.query(ctx, "SHOW COLUMNS FROM "+Name(database, table))
	var names []string
	for _, r := range visible(rows) {
		names = append(names, r["Field"])
	}
	return names, err
}

// DefinedColumns counts the columns of a table's synchronous materialized views that the
// FE knows the expression of.
func (c *Cluster) DefinedColumns(ctx context.Context, database, table string) (n int, err error) {
	rows, err := c.query(ctx, "DESC "+Name(database, table)+" ALL")
	for _, r := range rows {
		if r["DefineExpr"] != "" {
			n++
		}
	}
	return n, err
}

// Size returns the bytes that a table's replicas held when the BEs last reported.
func (c *Cluster) Size(ctx context.Context, database, table string) (int64, error) {
	rows, err := c.query(ctx, "SHOW DATA FROM "+Name(database, table))
	if len(rows) == 0 {
		return 0, err
	}
	return parseSize(rows[len(rows)-1]["Size"]) // the total
}

// parseSize reads a size such as "1.500 KB".
func parseSize(text string) (int64, error) {
	number, unit, _ := strings.Cut(strings.TrimSpace(text), " ")
	n, err := strconv.ParseFloat(number, 64)
	return int64(math.Round(math.Ldexp(n, 10*(slices.Index([]string{"KB", "MB", "GB", "TB", "PB"}, unit)+1)))), err
}

// Media maps the name of each partition to its storage medium, HDD or SSD.
func (c *Cluster) Media(ctx context.Context, database, table string) (map[string]string, error) {
	rows, err := c.query(ctx, "SHOW PARTITIONS FROM "+Name(database, table))
	media := map[string]string{}
	for _, r := range rows {
		media[r["PartitionName"]] = r["StorageMedium"]
	}
	return media, err
}

// TempPartitions returns the ids of a table's temporary partitions, which getMeta lists
// like any other.
func (c *Cluster) TempPartitions(ctx context.Context, database, table string) (map[int64]bool, error) {
	rows, err := c.query(ctx, "SHOW TEMPORARY PARTITIONS FROM "+Name(database, table))
	ids := map[int64]bool{}
	for _, r := range rows {
		ids[r.int("PartitionId")] = true
	}
	return ids, err
}

// DiskMedia counts, for each storage medium, the live BEs that have such a disk.
func (c *Cluster) DiskMedia(ctx context.Context) (map[string]int, error) {
	backends, err := c.Backends(ctx)
	counts := map[string]int{}
	for id, b := range backends {
		if !b.Alive {
			continue
		}
		rows, err := c.query(ctx, fmt.Sprintf("SHOW PROC '/backends/%d'", id))
		if err != nil {
			return nil, err
		}
		has := map[string]bool{}
		for _, r := range rows {
			has[r["StorageMedium"]] = true
		}
		for medium := range has {
			counts[medium]++
		}
	}
	return counts, err
}

// ClusterID returns the number that all nodes of the cluster share.
func (c *Cluster) ClusterID(ctx context.Context) (int64, error) {
	rows, err := c.query(ctx, "SHOW FRONTENDS")
	if len(rows) == 0 {
		return 0, err
	}
	return rows[0].int("ClusterId"), nil
}

// Replicas returns the most replicas that a partition of a table is meant to have.
func (c *Cluster) Replicas(ctx context.Context, database, table string) (most int, err error) {
	partitions, err := c.query(ctx, "SHOW PARTITIONS FROM "+Name(database, table))
	for _, r := range partitions {
		most = max(most, int(r.int("ReplicationNum")))
	}
	return most, err
}
