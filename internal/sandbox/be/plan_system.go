package be

import (
	"context"
	"fmt"
	"strings"

	"github.com/dorisync/dorisync/internal/doris/wire"
	"github.com/dorisync/dorisync/internal/sandbox/agent"
	"github.com/dorisync/dorisync/internal/sandbox/value"
)

// A real FE has a BE read its system tables, which the BE does by asking the FE.
// These are the few that replicators query.

type (
	metadataRequest struct {
		Source int32 `thrift:"2"`
		Params struct {
			Type       int32               `thrift:"1"`
			Backends   struct{}            `thrift:"3"`
			Columns    []string            `thrift:"4"`
			Frontends  struct{}            `thrift:"5"`
			User       *agent.UserIdentity `thrift:"6"`
			Partitions *agent.TableName    `thrift:"11"`
		} `thrift:"3"`
	}
	metadataResult struct {
		Status wire.Status                   `thrift:"1"`
		Rows   []agent.Boxed[[]metadataCell] `thrift:"2"`
	}
	metadataCell struct {
		Bool   *bool    `thrift:"1"`
		Int    *int32   `thrift:"2"`
		Long   *int64   `thrift:"3"`
		Double *float64 `thrift:"4"`
		Text   *string  `thrift:"5"`
	}
)

func (c metadataCell) value() value.Value {
	switch {
	case c.Text != nil:
		return value.Of(*c.Text)
	case c.Bool != nil:
		return value.Bool(*c.Bool)
	case c.Int != nil:
		return value.Of(fmt.Sprint(*c.Int))
	case c.Long != nil:
		return value.Of(fmt.Sprint(*c.Long))
	case c.Double != nil:
		return value.Of(fmt.Sprint(*c.Double))
	}
	return value.Null
}

func (e *execution) scanMetadata(ctx context.Context, scan *agent.MetaScan, ranges []agent.ScanRange) (*batch, error) {
	const tableFunction, backends, frontends, partitions = 1, 1, 2, 9
	if scan.Type != backends && scan.Type != frontends && scan.Type != partitions {
		return nil, failure(wire.NotImplemented, "of the metadata functions the sandbox backend reads only backends(), frontends() and partitions()")
	}
	b := &batch{fields: e.tuple(scan.Tuple)}
	req := &metadataRequest{Source: tableFunction}
	req.Params.Type, req.Params.User = scan.Type, scan.User
	for _, r := range ranges {
		if r.Metadata != nil {
			req.Params.Partitions = r.Metadata.Partitions
		}
	}
	for _, field := range b.fields {
		req.Params.Columns = append(req.Params.Columns, strings.ToLower(field.Name))
	}
	res, err := callMaster[metadataResult](ctx, e.process, e.loadRPC, "fetchSchemaTableData", req)
	if err != nil {
		return nil, err
	}
	for _, cells := range res.Rows {
		row := make(value.Row, len(b.fields))
		for i := range min(len(row), len(cells.Value)) {
			row[i] = cells.Value[i].value()
		}
		b.rows = append(b.rows, row)
	}
	return b, errorOf(res.Status)
}

type (
	databasesRequest struct {
		User *agent.UserIdentity `thrift:"4"`
	}
	tablesRequest struct {
		DB   string              `thrift:"1"`
		User *agent.UserIdentity `thrift:"5"`
	}
	tableStatus struct {
		Name    string `thrift:"1"`
		Type    string `thrift:"2"`
		Comment string `thrift:"3"`
		Engine  string `thrift:"4"`
	}
)

// scanSchema reads information_schema.tables. Its other columns are NULL.
func (e *execution) scanSchema(ctx context.Context, scan *agent.SchemaScan) (*batch, error) {
	if !strings.EqualFold(scan.Table, "tables") {
		return nil, failure(wire.NotImplemented, "of information_schema the sandbox backend reads only tables: use SHOW")
	}
	databases, err := callMaster[agent.Boxed[[]string]](ctx, e.process, e.loadRPC, "getDbNames", &databasesRequest{scan.User})
	if err != nil {
		return nil, err
	}
	b := &batch{fields: e.tuple(scan.Tuple)}
	for _, db := range databases.Value {
		tables, err := callMaster[agent.Boxed[[]tableStatus]](ctx, e.process, e.loadRPC, "listTableStatus", &tablesRequest{db, scan.User})
		if err != nil {
			return nil, err
		}
		for _, t := range tables.Value {
			row := make(value.Row, len(b.fields))
			for name, text := range map[string]string{
				"table_catalog": "internal", "table_schema": db, "table_name": t.Name,
				"table_type": t.Type, "table_comment": t.Comment, "engine": t.Engine,
			} {
				if i := b.fields.Find(name); i >= 0 {
					row[i] = value.Of(text)
				}
			}
			b.rows = append(b.rows, row)
		}
	}
	return b, nil
}
