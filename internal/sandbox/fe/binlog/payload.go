package binlog

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/dorisync/dorisync/internal/sandbox/fe/catalog"
)

// Fields is a JSON object in a record.
type Fields map[string]any

var gsonEscapes = strings.NewReplacer("=", `\u003d`, "'", `\u0027`)

// Encode writes a payload with the escapes of Doris's JSON library.
func Encode(payload any) string {
	data, err := json.Marshal(payload)
	if err != nil {
		panic(err) // payloads are made of strings, numbers, maps and slices
	}
	return gsonEscapes.Replace(string(data))
}

// Spelling renders the objects that records share. Doris 2.1 has long keys for them.
type Spelling struct{ Release catalog.Release }

func (s Spelling) key(current, old string) string {
	if s.Release == catalog.Release21 {
		return old
	}
	return current
}

func typeFields(t catalog.Type) Fields {
	elems := catalog.Map(t.Elems, typeFields)
	switch t.Kind {
	case catalog.Array:
		return Fields{"clazz": "ArrayType", "itemType": elems[0], "containsNull": true}
	case catalog.MapKind:
		return Fields{"clazz": "MapType", "keyType": elems[0], "valueType": elems[1], "isKeyContainsNull": true, "isValueContainsNull": true}
	case catalog.Struct:
		for i, name := range t.Fields {
			elems[i] = Fields{"name": name, "type": elems[i], "position": i, "containsNull": true, "comment": ""}
		}
		return Fields{"clazz": "StructType", "fields": elems}
	case catalog.DateTime:
		t.Precision = 18
	}
	if t.Len == 0 {
		t.Len = -1
	}
	return Fields{"clazz": "ScalarType", "type": t.Kind, "len": t.Len, "precision": t.Precision, "scale": t.Scale}
}

// Columns renders a schema.
func Columns(columns catalog.Columns) []Fields { return catalog.Map(columns, column) }

func column(c catalog.Column) Fields {
	f := Fields{
		"name": c.Name, "type": typeFields(c.Type), "isAggregationTypeImplicit": c.AggImplicit, "isKey": c.Key,
		"isAllowNull": c.Nullable, "isAutoInc": c.AutoIncrement, "autoIncInitValue": c.AutoStart, "comment": c.Comment,
		"visible": !c.Hidden, "uniqueId": c.UniqueID, "clusterKeyId": c.ClusterKey - 1, "hasOnUpdateDefaultValue": c.OnUpdate,
	}
	if !c.Altered && !c.AutoIncrement {
		f["autoIncInitValue"] = -1
	}
	if !c.Altered && c.Comment == "" {
		delete(f, "comment")
	}
	if c.Type.IsNested() {
		names := map[catalog.Kind][]string{catalog.Array: {"item"}, catalog.MapKind: {"key", "value"}, catalog.Struct: c.Type.Fields}[c.Type.Kind]
		var children catalog.Columns
		for i, name := range names {
			children = append(children, catalog.Column{Name: name, Type: c.Type.Elems[i], Nullable: true, UniqueID: -1})
		}
		f["children"] = Columns(children)
	}
	if c.Agg != "" {
		f["aggregationType"] = c.Agg
	}
	if c.Default != nil {
		f["defaultValue"], f["realDefaultValue"] = *c.Default, *c.Default
	}
	if c.RealDefault != nil {
		f["realDefaultValue"] = *c.RealDefault
	}
	if c.DefaultFunc != "" {
		def := Fields{"exprName": c.DefaultFunc}
		if digits, ok := strings.CutPrefix(*c.Default, "CURRENT_TIMESTAMP("); ok {
			def["precision"], _ = strconv.Atoi(strings.TrimSuffix(digits, ")"))
		}
		if f["defaultValueExprDef"] = def; c.OnUpdate {
			f["onUpdateDefaultValueExprDef"] = def
		}
	}
	if c.Generated != "" {
		f["gci"] = Fields{"t": "STORED", "es": c.Generated}
	}
	return f
}

// Schemas renders the indexes' columns, by index id.
func Schemas(indexes []*catalog.Index) map[int64][]Fields {
	schemas := map[int64][]Fields{}
	for _, ix := range indexes {
		schemas[ix.ID] = Columns(ix.Columns)
	}
	return schemas
}

// Secondary renders secondary indexes.
func (s Spelling) Secondary(indexes []catalog.SecondaryIndex) []Fields {
	return catalog.Map(indexes, func(ix catalog.SecondaryIndex) Fields {
		return Fields{
			s.key("i", "indexId"): ix.ID, s.key("in", "indexName"): ix.Name, s.key("c", "columns"): ix.Columns,
			s.key("it", "indexType"): ix.Type, s.key("pt", "properties"): ix.Props.Clone(), s.key("ct", "comment"): ix.Comment,
		}
	})
}

// Allocation renders a replica allocation, which is a list unless it is empty.
func Allocation(a catalog.Allocation) Fields {
	if len(a) == 0 {
		return Fields{"allocMap": Fields{}}
	}
	return Fields{"allocMap": catalog.Map(slices.Sorted(maps.Keys(a)), func(tag string) []any {
		return []any{Fields{"type": "location", "value": tag}, a[tag]}
	})}
}

// DataProperty renders where a partition is stored.
func DataProperty(p *catalog.Partition) Fields {
	const never = 253402271999000
	return Fields{"storageMedium": p.Medium, "cooldownTimeMs": never, "storagePolicy": p.Policy, "isMutable": !p.Immutable}
}

// AddPartition renders an ADD_PARTITION record, but for its seq and database.
func (s Spelling) AddPartition(t *catalog.Table, p *catalog.Partition) Fields {
	distribution := Fields{"clazz": "RandomDistributionInfo", "type": p.Distribution.Kind(), "bucketNum": p.Distribution.Buckets, "autoBucket": p.Distribution.Auto}
	if names := p.Distribution.Columns; len(names) > 0 {
		columns := t.Columns().Pick(names)
		for i := range columns {
			columns[i].Altered = true // Doris copies them
		}
		distribution["clazz"], distribution["distributionColumns"] = "HashDistributionInfo", Columns(columns)
	}
	rollups := map[int64]Fields{}
	for _, ix := range t.Indexes[1:] {
		rollups[ix.ID] = tablets(ix, p)
	}
	keys, isDefault, upper := t.PartitionKeys(), t.Partitioning.Kind == catalog.List && p.In == nil, "CLOSED"
	in := catalog.Map(p.In, func(k catalog.Key) []any { return key(keys, k, false) })
	if isDefault {
		in = append(in, key(keys, keys.Lowest(), true))
	}
	if p.Upper != nil {
		upper = "OPEN"
	}
	return Fields{
		"tableId": t.ID, "sql": t.AddPartitionSQL(p), "isTempPartition": p.Temp, "isInMemory": false, "isMutable": !p.Immutable,
		"dataProperty": DataProperty(p), "replicaAlloc": Allocation(p.Replicas),
		"range":             []Fields{{"type": "CLOSED", "value": key(keys, p.Lower, false)}, {"type": upper, "value": key(keys, p.Upper, false)}},
		"listPartitionItem": Fields{"clazz": "ListPartitionItem", "partitionKeys": in, "idp": isDefault},
		"partition": Fields{
			"clazz": "Partition", "id": p.ID, s.key("nm", "name"): p.Name, s.key("st", "state"): "NORMAL",
			s.key("bi", "baseIndex"): tablets(t.Base(), p), s.key("ivr", "idToVisibleRollupIndex"): rollups,
			s.key("isi", "idToShadowIndex"): Fields{}, s.key("di", "distributionInfo"): distribution,
			s.key("vv", "visibleVersion"): p.Visible, s.key("vvt", "visibleVersionTime"): p.VisibleTime.UnixMilli(),
			s.key("nv", "nextVersion"): p.Committed + 1, "signature": -1, "lastCheckTime": -1,
		},
	}
}

func tablets(ix *catalog.Index, p *catalog.Partition) Fields {
	replica := func(r *catalog.Replica) Fields {
		return Fields{
			"clazz": "LocalReplica", "id": r.ID, "bid": r.Backend, "v": r.Version, "lsv": r.LastSuccess, "lfv": -1, "st": "NORMAL",
			"rds": 0, "ris": 0, "rss": 0, "ds": 0, "rc": 0, "lis": 0, "lss": 0,
		}
	}
	return Fields{
		"id": ix.ID, "state": "NORMAL", "rowCount": -1, "rollupIndexId": -1, "rollupFinishedVersion": -1, "signature": -1, "lastCheckTime": -1,
		"tablets": catalog.Map(p.Tablets[ix.ID], func(t *catalog.Tablet) Fields {
			return Fields{"clazz": "LocalTablet", "id": t.ID, "rs": catalog.Map(t.Replicas, replica), "lastCheckTime": 0, "cri": -1, "ctm": -1, "cv": -1, "ic": true}
		}),
	}
}

func key(types catalog.Keys, k catalog.Key, isDefault bool) (parts []any) {
	for i, v := range k {
		parts = append(parts, []any{types[i].Kind, literal(v, types[i])})
	}
	return append(parts, fmt.Sprintf(`[%t,"unused"]`, isDefault))
}

func literal(v catalog.Value, t catalog.Type) Fields {
	f := Fields{"type": typeFields(t), "opcode": "INVALID_OPCODE", "children": []any{}}
	switch {
	case v.Max:
		f["clazz"] = "MaxLiteral"
	case v.Null:
		f["clazz"] = "NullLiteral"
	case t.IsTime():
		at, _ := catalog.ParseTime(v.Text)
		maps.Copy(f, Fields{
			"clazz": "DateLiteral", "y": at.Year(), "m": at.Month(), "d": at.Day(),
			"h": at.Hour(), "M": at.Minute(), "s": at.Second(), "ms": at.Nanosecond() / 1000,
		})
	case t.IsInteger():
		f["clazz"], f["v"] = "IntLiteral", json.Number(v.Text)
	default:
		f["clazz"], f["v"] = "StringLiteral", v.Text
	}
	return f
}
