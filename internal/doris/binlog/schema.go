package binlog

import (
	"cmp"
	"encoding/json"
)

// Column is a column as the FE keeps it.
type Column struct {
	Name     string `json:"name"`
	Visible  bool   `json:"visible"`
	Key      bool   `json:"isKey"`
	Default  string `json:"defaultValue"`
	Comment  string `json:"comment"`
	OnUpdate bool   `json:"hasOnUpdateDefaultValue"`
	// DefaultCall is set when the default is a function, such as now().
	DefaultCall *struct {
		Name string `json:"exprName"`
	} `json:"defaultValueExprDef"`
}

// ModifyColumns is a light schema change, which rewrites no data.
type ModifyColumns struct {
	SQL       string `json:"rawSql"`
	BaseIndex int64  `json:"baseIndexId"`
	// Schemas has the columns of each index afterwards.
	Schemas map[int64][]Column `json:"indexSchemaMap"`
}

// RenameColumn gives a column another name.
type RenameColumn struct {
	Old string `json:"colName"`
	New string `json:"newColName"`
}

// AlterJob is one step of a heavy schema change or of building a rollup.
type AlterJob struct {
	Type  string `json:"type"`
	State string `json:"jobState"`
	// Shadows maps each index under construction to the one that it will replace.
	Shadows map[int64]int64 `json:"iim"`
}

// RenameRollup gives a rollup another name. Older versions lack Old.
type RenameRollup struct {
	IndexID int64  `json:"ind"`
	Old     string `json:"oR"`
	New     string `json:"nR"`
}

// DropRollup is the end of a rollup or a synchronous materialized view. When one
// statement drops several, only one record survives.
type DropRollup struct {
	Name string `json:"indexName"`
}

// Index is a secondary index.
type Index struct{ Name string }

// UnmarshalJSON accepts the short key of Doris 3 and the long one before it.
func (i *Index) UnmarshalJSON(data []byte) error {
	var keys struct {
		Name     string `json:"in"`
		LongName string `json:"indexName"`
	}
	err := json.Unmarshal(data, &keys)
	i.Name = cmp.Or(keys.Name, keys.LongName)
	return err
}

// ModifyIndexes adds or drops inverted indexes; one statement can do both.
type ModifyIndexes struct {
	Changed []Index `json:"alterInvertedIndexes"`
	After   []Index `json:"indexes"`
}

// BuildIndex is one step of building or removing an index's files in one partition.
type BuildIndex struct {
	State     string  `json:"jobState"`
	Drop      bool    `json:"isDropOp"`
	Partition string  `json:"partitionName"`
	Indexes   []Index `json:"alterInvertedIndexes"`
}
