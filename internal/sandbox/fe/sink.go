package fe

import (
	"cmp"
	"slices"

	"github.com/dorisync/dorisync/internal/sandbox/agent"
	"github.com/dorisync/dorisync/internal/sandbox/fe/catalog"
	"github.com/dorisync/dorisync/internal/sandbox/fe/query"
	"github.com/dorisync/dorisync/internal/sandbox/fe/syntax"
	"github.com/dorisync/dorisync/internal/sandbox/value"
)

// agentColumns describes a schema to a backend.
func agentColumns(columns catalog.Columns) []agent.Column {
	return catalog.Map(columns, func(c catalog.Column) agent.Column {
		out := agent.NewColumn(c.Name, int32(c.UniqueID), query.ValueType(c.Type))
		out.IsKey, out.Nullable, out.AutoIncrement = c.Key, c.Nullable, c.AutoIncrement
		out.Aggregation, out.Default = value.ParseAggregation(c.Agg), cmp.Or(c.RealDefault, c.Default)
		if c.Type.Is(catalog.Bitmap, catalog.HLL) {
			out.Default = new("")
		}
		return out
	})
}

// definition is the expression of a generated column or of a materialized view's, or nil.
func definition(c catalog.Column) *agent.Expr {
	if c.Define == "" && c.Generated == "" {
		return nil
	}
	e, _ := syntax.ParseExpr(c.Define + c.Generated) // nil if it does not parse
	return agentExpr(e)
}

func agentExpr(e *syntax.Expr) *agent.Expr {
	if e == nil {
		return nil
	}
	args := catalog.Map(e.Args, func(arg *syntax.Expr) agent.Expr { return *agentExpr(arg) })
	switch {
	case e.Kind == syntax.Column:
		return new(agent.Ref(e.Columns()[0]))
	case e.Kind == syntax.Null || e.IsLiteral():
		return &agent.Expr{Nodes: []agent.ExprNode{agent.Literal(value.Value{Text: e.Text, Valid: e.IsLiteral()})}}
	case e.Text == "(" || e.Kind == syntax.Cast:
		return &args[0]
	default:
		return new(agent.Call(cmp.Or(query.OperatorNames[e.Text], e.Text), args...))
	}
}

// viewFilter is the WHERE clause of a materialized view, or nil.
func viewFilter(ix *catalog.Index) *agent.Expr {
	if ix.Query == "" {
		return nil
	}
	q, err := syntax.ParseQuery(ix.Query)
	if err != nil {
		return nil
	}
	return agentExpr(q.Selects[0].Where)
}

// loadTargets returns the partitions that a load may write, given its PARTITION clause.
func loadTargets(t *catalog.Table, named syntax.Partitions) ([]*catalog.Partition, error) {
	if named.Names == nil {
		return t.Select(false), nil
	}
	parts := catalog.Map(named.Names, func(name string) *catalog.Partition { return t.Partition(name, named.Temp) })
	if i := slices.Index(parts, nil); i >= 0 {
		return nil, refuse("Unknown partition '%s' in table '%s'", named.Names[i], t.Name)
	}
	return parts, nil
}

// planLoad tells a backend where a load's rows go, and notes the indexes that the commit must cover.
func (c *Cluster) planLoad(tx *txn, subID int64, t *catalog.Table, parts []*catalog.Partition, grow bool) (*agent.OlapTableSink, error) {
	sink := &agent.OlapTableSink{TxnID: subID, DBID: tx.db.ID, TableID: t.ID, NumReplicas: int32(t.Props.Allocation().Total())}
	for _, ix := range t.Indexes {
		columns := agentColumns(ix.Columns)
		for i, column := range ix.Columns {
			columns[i].Define = definition(column)
			if source := t.Props[catalog.PropSequenceColumn]; column.Name == catalog.SequenceColumn && source != "" {
				columns[i].Define = new(agent.Ref(source))
			}
		}
		sink.Schema.Indexes = append(sink.Schema.Indexes, agent.SinkIndex{ID: ix.ID, SchemaHash: ix.SchemaHash, Columns: columns, Where: viewFilter(ix)})
	}
	layout, err := c.layout(t, parts)
	if err != nil {
		return nil, err
	}
	sink.Location.Tablets, sink.Nodes.Nodes = layout.Tablets, layout.Nodes
	sink.Partition = agent.SinkPartitions{
		DistributedBy: t.Distribution.Columns, PartitionedBy: t.Partitioning.Columns, Partitions: layout.Partitions,
		Automatic: grow && t.Partitioning.Auto,
	}
	if len(parts) == 0 && !sink.Partition.Automatic {
		return nil, refuse("data cannot be inserted into table with empty partition. Use `SHOW PARTITIONS FROM %s` to see the currently partitions of this table. ", t.Name)
	}
	if tx.indexes[t.ID] == nil {
		tx.indexes[t.ID] = indexIDs(t)
	}
	return sink, nil
}

func (c *Cluster) layout(t *catalog.Table, parts []*catalog.Partition) (*agent.CreatePartitionResult, error) {
	layout := &agent.CreatePartitionResult{Nodes: catalog.Map(c.backends, func(b *backend) agent.Node {
		return agent.Node{ID: b.id, Host: b.heartbeat.Host, BrpcPort: b.info.BrpcPort}
	})}
	for _, p := range parts {
		entry := agent.SinkPartition{
			ID: p.ID, NumBuckets: int32(p.Distribution.Buckets), EndKeys: literals(p.Upper), InKeys: catalog.Map(p.In, literals),
			IsDefault: t.Partitioning.Kind == catalog.List && p.In == nil,
		}
		if keys := t.PartitionKeys(); keys.Compare(p.Lower, keys.Lowest()) != 0 {
			entry.StartKeys = literals(p.Lower)
		}
		for _, ix := range t.Indexes {
			entry.Indexes = append(entry.Indexes, agent.IndexTablets{IndexID: ix.ID, Tablets: tabletIDs(p.Tablets[ix.ID])})
			for _, tablet := range p.Tablets[ix.ID] {
				live := catalog.Map(c.readable(tablet, 0), func(b *backend) int64 { return b.id })
				if len(live) < t.Quorum(p) {
					return nil, refuse("tablet %d alive replica num %d < load required replica num %d, alive backends: %v", tablet.ID, len(live), t.Quorum(p), live)
				}
				layout.Tablets = append(layout.Tablets, agent.TabletLocation{TabletID: tablet.ID, BackendIDs: live})
			}
		}
		layout.Partitions = append(layout.Partitions, entry)
	}
	return layout, nil
}

func tabletIDs(tablets []*catalog.Tablet) []int64 {
	return catalog.Map(tablets, func(t *catalog.Tablet) int64 { return t.ID })
}

// literals converts a key, up to its first MAXVALUE.
func literals(key catalog.Key) (nodes []agent.ExprNode) {
	for _, v := range key {
		if v.Max {
			break
		}
		nodes = append(nodes, agent.Literal(value.Value{Text: v.Text, Valid: !v.Null}))
	}
	return nodes
}
