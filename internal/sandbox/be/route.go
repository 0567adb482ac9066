package be

import (
	"context"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"maps"
	"math/big"
	"slices"
	"strings"

	"github.com/dorisync/dorisync/internal/sandbox/agent"
	"github.com/dorisync/dorisync/internal/sandbox/be/eval"
	"github.com/dorisync/dorisync/internal/sandbox/value"
)

// A partition has its bounds as values.
type partition struct {
	agent.SinkPartition
	start, end value.Row
	in         []value.Row
}

func (p *partition) tablets(indexID int64) []int64 {
	for _, index := range p.Indexes {
		if index.IndexID == indexID {
			return index.Tablets
		}
	}
	return nil
}

// A router finds a row's partition and bucket.
type router struct {
	*process
	sink                         *agent.OlapTableSink
	partitionedBy, distributedBy []eval.Expr
	partitions                   []*partition
}

// newRouter has the FE create the automatic partitions that b's rows need.
func (p *process) newRouter(ctx context.Context, sink *agent.OlapTableSink, b *batch) (*router, error) {
	r := &router{process: p, sink: sink}
	var err error
	if r.partitionedBy, err = cells(b.fields, sink.Partition.PartitionedBy); err != nil {
		return nil, err
	}
	if r.distributedBy, err = cells(b.fields, sink.Partition.DistributedBy); err != nil {
		return nil, err
	}
	if !sink.Partition.Fake {
		if err := r.add(sink.Partition.Partitions); err != nil {
			return nil, err
		}
	}
	if sink.Partition.Automatic {
		err = r.createPartitions(ctx, b)
	}
	return r, err
}

func cells(fields eval.Fields, names []string) ([]eval.Expr, error) {
	exprs := make([]eval.Expr, len(names))
	for i, name := range names {
		var err error
		if exprs[i], err = fields.Compile(agent.Ref(name)); err != nil {
			return nil, err
		}
	}
	return exprs, nil
}

func (r *router) add(partitions []agent.SinkPartition) error {
	for _, sp := range partitions {
		if sp.NumBuckets < 1 || slices.ContainsFunc(sp.Indexes, func(i agent.IndexTablets) bool { return len(i.Tablets) != int(sp.NumBuckets) }) {
			return fmt.Errorf("the indexes of partition %d do not have %d tablets each", sp.ID, sp.NumBuckets)
		}
		part := &partition{SinkPartition: sp, start: r.bound(sp.StartKeys), end: r.bound(sp.EndKeys)}
		for _, keys := range sp.InKeys {
			part.in = append(part.in, r.bound(keys))
		}
		r.partitions = append(r.partitions, part)
	}
	return nil
}

func (r *router) bound(literals []agent.ExprNode) value.Row {
	var bound value.Row
	for i := range min(len(literals), len(r.partitionedBy)) {
		v, _ := literals[i].Constant()
		bound = append(bound, eval.Cast(r.partitionedBy[i].Type, v))
	}
	return bound
}

// compare orders a key and a bound, as far as the bound goes.
func (r *router) compare(key, bound value.Row) int {
	for i := range bound {
		if c := r.partitionedBy[i].Type.Compare(key[i], bound[i]); c != 0 {
			return c
		}
	}
	return 0
}

func (r *router) find(row value.Row) *partition {
	key := eval.All(r.partitionedBy, row)
	var fallback *partition
	for _, part := range r.partitions {
		switch {
		case part.IsDefault:
			fallback = part
		case len(part.in) > 0:
			if slices.ContainsFunc(part.in, func(item value.Row) bool { return r.compare(key, item) == 0 }) {
				return part
			}
		case r.compare(key, part.start) >= 0 && (part.end == nil || r.compare(key, part.end) < 0):
			return part
		}
	}
	return fallback
}

func (r *router) createPartitions(ctx context.Context, b *batch) error {
	keyOf := func(row value.Row) value.Row { return eval.All(r.partitionedBy, row) }
	if functions := r.sink.Partition.Functions; len(functions) > 0 {
		var err error
		if keyOf, err = b.fields.CompileAll(functions); err != nil {
			return err
		}
	}
	req := &agent.CreatePartitionRequest{TxnID: r.sink.TxnID, DBID: r.sink.DBID, TableID: r.sink.TableID, Endpoint: r.config.Host}
	asked := map[string]bool{}
	for _, row := range b.rows {
		if r.find(row) != nil {
			continue
		}
		var values []agent.NullableText
		for _, v := range keyOf(row) {
			values = append(values, agent.NullableText{Value: v.Text, IsNull: !v.Valid})
		}
		if key := fmt.Sprintf("%#v", values); !asked[key] {
			asked[key], req.Values = true, append(req.Values, values)
		}
	}
	if len(req.Values) == 0 {
		return nil
	}
	created, err := r.adopt(callMaster[agent.CreatePartitionResult](ctx, r.process, r.loadRPC, "createPartition", req))
	if err != nil {
		return err
	}
	return r.add(created)
}

// adopt adds to the sink the replicas of the partitions that the FE has made.
func (r *router) adopt(res *agent.CreatePartitionResult, err error) ([]agent.SinkPartition, error) {
	if err != nil {
		return nil, err
	}
	r.sink.Location.Tablets = append(r.sink.Location.Tablets, res.Tablets...)
	r.sink.Nodes.Nodes = append(r.sink.Nodes.Nodes, res.Nodes...)
	return res.Partitions, errorOf(res.Status)
}

// redirectOverwrite swaps each partition that got rows for the temporary one that is to replace it.
func (r *router) redirectOverwrite(ctx context.Context, placed map[*partition][][][]value.Row) error {
	if !r.sink.Partition.AutoOverwrite || len(placed) == 0 {
		return nil
	}
	parts := slices.Collect(maps.Keys(placed))
	req := &agent.ReplacePartitionRequest{OverwriteID: r.sink.Partition.OverwriteID, DBID: r.sink.DBID, TableID: r.sink.TableID}
	for _, part := range parts {
		req.PartitionIDs = append(req.PartitionIDs, part.ID)
	}
	temporary, err := r.adopt(callMaster[agent.CreatePartitionResult](ctx, r.process, r.loadRPC, "replacePartition", req))
	if err != nil {
		return err
	}
	for i, part := range parts {
		if i >= len(temporary) || temporary[i].NumBuckets != part.NumBuckets {
			return fmt.Errorf("the FE gave no replacement for partition %d", part.ID)
		}
		part.SinkPartition = temporary[i]
	}
	return nil
}

// bucket hashes as Doris does, because a real FE prunes buckets by the same rule. With random
// distribution a load goes to one bucket.
func (r *router) bucket(part *partition, row value.Row) int {
	hash := uint32(r.sink.TxnID)
	if len(r.distributedBy) > 0 {
		hash = 0
	}
	for _, column := range r.distributedBy {
		hash = crc32.Update(hash, crc32.IEEETable, hashedBytes(column.Type, column.Eval(row)))
	}
	return int(hash % uint32(part.NumBuckets))
}

var decimalSizes = map[value.Kind]int{value.Decimal32: 4, value.Decimal64: 8, value.Decimal128: 16, value.Decimal256: 32}

func hashedBytes(t value.Type, v value.Value) []byte {
	switch {
	case !v.Valid:
		return make([]byte, 4)
	case t.Kind.IsInteger():
		return littleEndian(v.Text, t.Kind.Bits()/8)
	case decimalSizes[t.Kind] > 0:
		return littleEndian(strings.Replace(v.Text, ".", "", 1), decimalSizes[t.Kind])
	case t.Kind == value.DateV2 || t.Kind == value.DateTimeV2:
		when, _ := value.ParseTime(v.Text)
		date := uint64(when.Year())<<9 | uint64(when.Month())<<5 | uint64(when.Day())
		if t.Kind == value.DateV2 {
			return binary.LittleEndian.AppendUint32(nil, uint32(date))
		}
		clock := uint64(when.Hour())<<32 | uint64(when.Minute())<<26 | uint64(when.Second())<<20 | uint64(when.Nanosecond()/1000)
		return binary.LittleEndian.AppendUint64(nil, date<<37|clock)
	}
	return []byte(v.Text)
}

// littleEndian returns an integer in two's complement.
func littleEndian(digits string, size int) []byte {
	n, ok := new(big.Int).SetString(digits, 10)
	if !ok {
		return []byte(digits)
	}
	encoded := n.Mod(n, new(big.Int).Lsh(big.NewInt(1), uint(8*size))).FillBytes(make([]byte, size))
	slices.Reverse(encoded)
	return encoded
}
