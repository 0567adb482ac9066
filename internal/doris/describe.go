package doris

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// TableInfo is what a writer of rows needs to know of a table.
type TableInfo struct {
	Columns      []ColumnInfo // the visible ones, in order
	Unique       bool
	MergeOnWrite bool
	// Sequenced says that each load must have a Sequence.
	Sequenced bool
	// SequenceColumn, if any, is the visible column whose larger value wins.
	SequenceColumn string
	// Partitions are ids, in order. TRUNCATE and REPLACE change them.
	Partitions []int64
}

// ColumnInfo is one column of a table.
type ColumnInfo struct {
	Name string
	// Kind is in upper case, and the same on every version of Doris: INT, STRING, ARRAY<FLOAT>.
	Kind string
	// Size is the bytes of a CHAR or VARCHAR, or the digits of a DECIMAL.
	// Scale is the digits after the point, of a DECIMAL or DATETIME.
	Size, Scale   int
	Key, Nullable bool
	Default       *string
}

// Describe returns nil if there is no such table or database. A view has only columns.
func (c *Cluster) Describe(ctx context.Context, database, table string) (*TableInfo, error) {
	name := Name(database, table)
	results, err := c.queryFresh(ctx, "SHOW COLUMNS FROM "+name, "SHOW CREATE TABLE "+name)
	if err != nil || len(results[1]) == 0 {
		return nil, unlessMissing(err)
	}
	info := &TableInfo{}
	d := ParseDefinition(results[1][0]["Create Table"])
	for _, r := range visible(results[0]) {
		info.Columns = append(info.Columns, columnInfo(r))
	}
	if !slices.Contains(d.Lines, ") ENGINE=OLAP") {
		return info, nil
	}
	info.Unique = slices.ContainsFunc(d.Lines, func(line string) bool { return strings.HasPrefix(line, "UNIQUE KEY(") })
	info.MergeOnWrite = d.Properties["enable_unique_key_merge_on_write"] == "true"
	info.Sequenced = d.Properties["function_column.sequence_type"] != ""
	info.SequenceColumn = d.Properties["function_column.sequence_col"]
	partitions, err := c.query(ctx, "SHOW PARTITIONS FROM "+name)
	if err != nil {
		return nil, unlessMissing(err)
	}
	for _, r := range partitions {
		info.Partitions = append(info.Partitions, r.int("PartitionId"))
	}
	slices.Sort(info.Partitions)
	return info, nil
}

// visible leaves out the columns that SHOW COLUMNS lists only under show_hidden_columns.
func visible(columns []row) []row {
	return slices.DeleteFunc(columns, func(r row) bool { return strings.HasPrefix(r["Field"], "__DORIS_") })
}

func unlessMissing(err error) error {
	if errors.Is(err, ErrNoTable) || errors.Is(err, ErrNoDatabase) {
		return nil
	}
	return err
}

var (
	scalarType = regexp.MustCompile(`^(\w+)(?:\((\d+|\*)(?:,(\d+))?\))?$`)
	oldKinds   = map[string]string{
		"TEXT": "STRING", "DATEV2": "DATE", "DATETIMEV2": "DATETIME", "DECIMALV3": "DECIMAL", "JSONB": "JSON",
	}
)

func columnInfo(r row) ColumnInfo {
	column := ColumnInfo{
		Name: r["Field"], Kind: strings.ToUpper(strings.ReplaceAll(r["Type"], " ", "")),
		Key: r["Key"] == "YES", Nullable: r["Null"] == "YES",
	}
	if text, ok := r["Default"]; ok {
		column.Default = &text
	}
	m := scalarType.FindStringSubmatch(column.Kind)
	if m == nil {
		return column
	}
	if column.Kind = m[1]; oldKinds[m[1]] != "" {
		column.Kind = oldKinds[m[1]]
	}
	first, _ := strconv.Atoi(m[2]) // what is absent is zero
	second, _ := strconv.Atoi(m[3])
	switch {
	case column.Kind == "DATETIME":
		column.Scale = first
	case column.Kind == "VARCHAR" && m[2] == "*":
		column.Size = 65533
	case column.Kind == "CHAR" || column.Kind == "VARCHAR" || column.Kind == "DECIMAL":
		column.Size, column.Scale = first, second
	case column.Kind == "TINYINT" && first == 1:
		column.Kind = "BOOLEAN"
	}
	return column
}

// HasRows reports whether a query of a table would return anything.
func (c *Cluster) HasRows(ctx context.Context, database, table string) (bool, error) {
	results, err := c.queryFresh(ctx, "SELECT 1 FROM "+Name(database, table)+" LIMIT 1")
	return len(results[0]) > 0, err
}

// Altering reports whether a schema change of a table is still under way. Only an account
// that may ALTER the table is told.
func (c *Cluster) Altering(ctx context.Context, database, table string) (bool, error) {
	rows, err := c.query(ctx, "SHOW ALTER TABLE COLUMN FROM "+Name(database)+" WHERE TableName = "+Escaped(table))
	return slices.ContainsFunc(rows, func(r row) bool { return r["State"] != "FINISHED" && r["State"] != "CANCELLED" }), err
}

// LiveBackends counts the BEs that can take a new replica.
func (c *Cluster) LiveBackends(ctx context.Context) (n int, err error) {
	rows, err := c.query(ctx, "SHOW BACKENDS")
	for _, r := range rows {
		if r["Alive"] == "true" && r["SystemDecommissioned"] != "true" && r["NodeRole"] != "computation" {
			n++
		}
	}
	return n, err
}
