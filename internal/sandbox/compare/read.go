package compare

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/dorisync/dorisync/internal/doris/wire"
	"github.com/dorisync/dorisync/internal/sandbox/agent"
)

var errChanged = errors.New("it changed while it was being read")

// A reader reads one database at about one moment.
type reader struct {
	*Cluster
	database string
	meta     *wire.DBMeta
	backends map[int64]wire.Backend
}

// Read copies into memory the tables and views of a database for which keep is true.
// A database that does not exist has none.
func (c *Cluster) Read(ctx context.Context, database string, keep func(table string) bool) (*Database, error) {
	d := &Database{Name: database, Tables: map[string]*Table{}}
	meta, err := c.Meta(ctx, database)
	if err != nil || meta == nil {
		return d, err
	}
	backends, err := c.Backends(ctx)
	if err != nil {
		return nil, err
	}
	r := reader{c, database, meta, map[int64]wire.Backend{}}
	for _, b := range backends {
		r.backends[b.ID] = b
	}
	listed, err := c.Query(ctx, "SHOW FULL TABLES FROM "+Quote(database))
	if err != nil {
		return nil, err
	}
	for _, record := range listed {
		name := record.Values[0].String
		if !keep(name) {
			continue
		}
		if d.Tables[name], err = r.table(ctx, name, record.Get("Table_type") == "VIEW"); err != nil {
			return nil, fmt.Errorf("%s.%s: %w", database, name, err)
		}
	}
	return d, nil
}

func (r reader) qualified(t *Table) string { return Quote(r.database) + "." + Quote(t.Name) }

func (r reader) table(ctx context.Context, name string, view bool) (*Table, error) {
	t := &Table{Name: name, Kind: OLAP}
	created, err := r.Query(ctx, "SHOW CREATE TABLE "+r.qualified(t))
	if err == nil && len(created) == 1 {
		t.Statement = created[0].Values[1].String
	}
	switch {
	case strings.HasPrefix(t.Statement, "CREATE MATERIALIZED VIEW"),
		err != nil && strings.Contains(err.Error(), "async materialized view"):
		t.Kind = AsyncView
		return t, nil
	case err != nil:
		return nil, err
	case view:
		t.Kind, t.Definition = View, viewDefinition(t.Statement, r.database)
		return t, r.viewColumns(ctx, t)
	}
	i := slices.IndexFunc(r.meta.Tables, func(m wire.TableMeta) bool { return m.Name == name })
	if i < 0 {
		return nil, errChanged
	}
	t.ID = r.meta.Tables[i].ID
	t.Definition, t.Properties = tableDefinition(t.Statement)
	if err := errors.Join(r.columns(ctx, t), r.indexIDs(ctx, t)); err != nil {
		return nil, err
	}
	return t, r.partitions(ctx, t, r.meta.Tables[i].Partitions)
}

// local replaces the table's own name, which an alias changes.
func (t *Table) local(name string) string {
	if name == t.Name {
		return Base
	}
	return name
}

func (r reader) columns(ctx context.Context, t *Table) error {
	records, err := r.Query(ctx, "DESC "+r.qualified(t)+" ALL")
	t.Columns = map[string][]string{}
	var index string
	for _, record := range records {
		if record.Get("Field") == "" {
			continue // the blank line between two indexes
		}
		if name := record.Get("IndexName"); name != "" {
			index = t.local(name)
		}
		var line []string
		for i, v := range record.Values {
			if column := record.Columns[i]; v.String != "" && column != "IndexName" && column != "InternalType" {
				line = append(line, column+"="+v.String)
			}
		}
		t.Columns[index] = append(t.Columns[index], strings.Join(line, " "))
	}
	return err
}

// viewColumns reads the names that an older Doris leaves out of a view's definition.
func (r reader) viewColumns(ctx context.Context, t *Table) error {
	records, err := r.Query(ctx, "SHOW COLUMNS FROM "+r.qualified(t)) // Doris 4.0.1 garbles the answer to DESC
	t.Columns = map[string][]string{}
	for _, record := range records {
		t.Columns[Base] = append(t.Columns[Base], record.Get("Field"))
	}
	return err
}

func (r reader) indexIDs(ctx context.Context, t *Table) error {
	if !slices.ContainsFunc(t.Definition, func(line string) bool { return strings.HasPrefix(line, "INDEX ") }) {
		return nil
	}
	records, err := r.Query(ctx, fmt.Sprintf("SHOW PROC '/dbs/%d/%d/indexes'", r.meta.ID, t.ID))
	t.IndexIDs = map[string]string{}
	for _, record := range records {
		t.IndexIDs[record.Get("KeyName")] = record.Get("IndexId")
	}
	return err
}

// Replayed DDL turns the bound 00:00:00.000 into 00:00:00, which is the same.
var zeroFraction = regexp.MustCompile(`(:\d\d)\.0+\b`)

// partitions joins getMeta, which has the tablets, with SHOW PARTITIONS, which has the placement
// and leaves out the temporary ones.
func (r reader) partitions(ctx context.Context, t *Table, metas []wire.PartitionMeta) error {
	shown, err := r.Query(ctx, "SHOW PARTITIONS FROM "+r.qualified(t))
	if err != nil {
		return err
	}
	t.Partitions = map[string]*Partition{}
	for _, m := range metas {
		t.Partitions[t.local(m.Name)] = &Partition{ID: m.ID, Temporary: true}
	}
	for _, record := range shown {
		i := slices.IndexFunc(metas, func(m wire.PartitionMeta) bool { return fmt.Sprint(m.ID) == record.Get("PartitionId") })
		if i < 0 || metas[i].Name != record.Get("PartitionName") || fmt.Sprint(metas[i].VisibleVersion) != record.Get("VisibleVersion") {
			return errChanged
		}
		m := metas[i]
		p := &Partition{
			ID: m.ID, Range: zeroFraction.ReplaceAllString(m.Range, "$1"), Version: m.VisibleVersion,
			Allocation: record.Get("ReplicaAllocation"), Medium: record.Get("StorageMedium"), Indexes: map[string][]Shard{},
		}
		t.Partitions[t.local(m.Name)] = p
		for _, index := range m.Indexes {
			if t.Columns[t.local(index.Name)] == nil {
				continue // an alter job is still filling it
			}
			p.Buckets = len(index.Tablets)
			if p.Indexes[t.local(index.Name)], err = r.shards(ctx, t, m, index); err != nil {
				return fmt.Errorf("partition %s, index %s: %w", m.Name, index.Name, err)
			}
		}
	}
	return nil
}

func (r reader) shards(ctx context.Context, t *Table, p wire.PartitionMeta, index wire.IndexMeta) ([]Shard, error) {
	if r.Select {
		shard, err := r.selectRows(ctx, t, p, index)
		return []Shard{shard}, err
	}
	shards := make([]Shard, len(index.Tablets))
	for i, tablet := range index.Tablets {
		for _, m := range tablet.Replicas {
			backend := r.backends[m.BackendID]
			if !backend.Alive {
				continue
			}
			replica := Replica{Name: "backend " + backend.Host, Stale: m.Version < p.VisibleVersion}
			if !replica.Stale {
				res, err := Agent(backend).Read(ctx, agent.ReadRequest{TabletID: tablet.ID, Version: p.VisibleVersion})
				if err != nil {
					return nil, err
				}
				replica.Rows = visibleRows(res)
			}
			shards[i] = append(shards[i], replica)
		}
	}
	return shards, nil
}

func visibleRows(res *agent.ReadResult) []Row {
	rows := make([]Row, len(res.Rows))
	for i, values := range res.Rows {
		for j, column := range res.Columns {
			if !column.Hidden() {
				rows[i] = append(rows[i], newCell(column.Name, values[j].Text, values[j].Valid))
			}
		}
	}
	return rows
}

// selectRows reads each replica in turn. Doris takes the n-th replica of every tablet, or
// the last one that can be queried.
func (r reader) selectRows(ctx context.Context, t *Table, p wire.PartitionMeta, index wire.IndexMeta) (Shard, error) {
	conn, err := r.data.Conn(ctx)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	statement := "SELECT * FROM " + r.qualified(t)
	if index.Name != t.Name {
		statement += " INDEX " + Quote(index.Name)
	}
	statement += " PARTITION (" + Quote(p.Name) + ")"

	var shard Shard
	for n := range index.Tablets[0].Replicas {
		if _, err := conn.ExecContext(ctx, "SET enable_sql_cache = false, use_fix_replica = "+strconv.Itoa(n)); err != nil {
			return nil, err
		}
		records, err := Query(ctx, conn, statement)
		if err != nil {
			return nil, err
		}
		replica := Replica{Name: fmt.Sprint("replica ", n), Rows: make([]Row, len(records))}
		for i, record := range records {
			for j, v := range record.Values {
				replica.Rows[i] = append(replica.Rows[i], newCell(record.Columns[j], v.String, v.Valid))
			}
		}
		shard = append(shard, replica)
	}
	return shard, nil
}
