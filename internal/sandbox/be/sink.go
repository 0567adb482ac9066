package be

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/dorisync/dorisync/internal/doris/wire"
	"github.com/dorisync/dorisync/internal/sandbox/agent"
	"github.com/dorisync/dorisync/internal/sandbox/be/eval"
	"github.com/dorisync/dorisync/internal/sandbox/be/tablet"
	"github.com/dorisync/dorisync/internal/sandbox/value"
)

// toBaseColumns does for the stand-in FE what a real one's plan does: it turns some of a table's
// columns into all of them.
func (b *batch) toBaseColumns(schema *agent.SinkSchema) error {
	if len(schema.Indexes) == 0 {
		return errors.New("the sink has no index")
	}
	base := schema.Indexes[0].Columns
	plain := slices.Clone(base)
	for i := range plain {
		c := &plain[i]
		later := c.Define != nil || c.AutoIncrement
		c.Define, c.Nullable = nil, c.Nullable || later
		switch {
		case later || b.fields.Find(c.Name) >= 0:
		case c.Default != nil && c.Type.Kind.IsTime() && strings.HasPrefix(strings.ToUpper(*c.Default), "CURRENT_"):
			c.Define = new(agent.Call("now"))
		case c.Default == nil && !c.Nullable && !c.Hidden() && !schema.PartialUpdate:
			return failure(wire.AnalysisError, "Column has no default value, column=%s", c.Name)
		}
	}
	convert, err := newConversion(b.fields, plain, nil)
	if err != nil {
		return err
	}
	b.transform(convert.apply)
	b.given, b.fields = b.fields, columnFields(base)
	for i := range base {
		if base[i].Define == nil {
			continue
		}
		define, err := b.fields.Compile(*base[i].Define)
		if err != nil {
			return err
		}
		for _, row := range b.rows {
			row[i] = define.Eval(row)
		}
	}
	return nil
}

// write serves the stand-in FE's INSERT.
func (p *process) write(ctx context.Context, req agent.WriteRequest) (*agent.WriteResult, error) {
	b := &batch{rows: req.Rows}
	for _, name := range req.Columns {
		if len(req.Sink.Schema.Indexes) > 0 && tablet.Find(req.Sink.Schema.Indexes[0].Columns, name) < 0 {
			return nil, fmt.Errorf("unknown column %q", name)
		}
		b.fields = append(b.fields, eval.Field{Name: name, Slot: noSlot})
	}
	for _, row := range req.Rows {
		if len(row) != len(req.Columns) {
			return nil, fmt.Errorf("a row has %d values for %d columns", len(row), len(req.Columns))
		}
	}
	if err := b.toBaseColumns(&req.Sink.Schema); err != nil {
		return nil, err
	}
	infos, err := p.sink(ctx, &req.Sink, b, req.MaxFilterRatio)
	return &agent.WriteResult{CommitInfos: infos, Loaded: int64(len(b.rows)), Filtered: b.filtered}, err
}

// sink stores a batch under its transaction, on all replicas of all indexes.
func (p *process) sink(ctx context.Context, sink *agent.OlapTableSink, b *batch, maxFilterRatio float64) ([]wire.TabletCommitInfo, error) {
	if err := p.assignAutoIncrement(ctx, sink, b); err != nil {
		return nil, err
	}
	router, err := p.newRouter(ctx, sink, b)
	if err != nil {
		return nil, err
	}
	indexes := sink.Schema.Indexes
	conversions := make([]*conversion, len(indexes))
	for i, index := range indexes {
		if conversions[i], err = newConversion(b.fields, index.Columns, index.Where); err != nil {
			return nil, err
		}
	}
	placed := map[*partition][][][]value.Row{} // then by index and bucket
	b.transform(func(row value.Row) (value.Row, error) {
		converted := make([]value.Row, len(indexes))
		for i, c := range conversions {
			if converted[i], err = c.apply(row); err != nil {
				return nil, err
			}
		}
		part := router.find(row)
		if part == nil {
			return nil, fmt.Errorf("no partition for this tuple. tuple=%v", row)
		}
		for len(placed[part]) < len(indexes) {
			placed[part] = append(placed[part], make([][]value.Row, part.NumBuckets))
		}
		bucket := router.bucket(part, row)
		for i, indexRow := range converted {
			if indexRow != nil {
				placed[part][i][bucket] = append(placed[part][i][bucket], indexRow)
			}
		}
		return row, nil
	})
	if err := b.checkQuality(maxFilterRatio); err != nil {
		return nil, err
	}
	if err := router.redirectOverwrite(ctx, placed); err != nil {
		return nil, err
	}
	return p.deliver(ctx, sink, tabletWrites(sink, b, placed))
}

func (p *process) assignAutoIncrement(ctx context.Context, sink *agent.OlapTableSink, b *batch) error {
	for _, index := range sink.Schema.Indexes {
		for _, c := range index.Columns {
			i := b.fields.Find(c.Name)
			if !c.AutoIncrement || i < 0 || !slices.ContainsFunc(b.rows, func(row value.Row) bool { return !row[i].Valid }) {
				continue
			}
			ids, err := callMaster[agent.AutoIncrementResult](ctx, p, p.loadRPC, "getAutoIncrementRange",
				&agent.AutoIncrementRequest{DBID: sink.DBID, TableID: sink.TableID, ColumnID: int64(c.UniqueID), Length: int64(len(b.rows))})
			if err != nil {
				return err
			}
			if err := errorOf(ids.Status); err != nil {
				return err
			}
			for _, row := range b.rows {
				if !row[i].Valid {
					row[i] = value.Of(strconv.FormatInt(ids.Start, 10))
					ids.Start++
				}
			}
		}
	}
	return nil
}
