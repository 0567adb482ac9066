package plan

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/dorisync/dorisync/internal/doris"
	"github.com/dorisync/dorisync/internal/doris/binlog"
	"github.com/dorisync/dorisync/internal/doris/sqllex"
	"github.com/dorisync/dorisync/internal/doris/wire"
)

var wideDecimal = regexp.MustCompile(`decimal(v3)?\((39|[4-7]\d),`)

// modifyColumns replays a light schema change from the record's SQL, unless that is
// known to give another result on a second cluster.
func (a *alteration) modifyColumns(c *binlog.ModifyColumns) error {
	if a.mirror.Gapped {
		return errors.New("columns changed after a hole in the binlog, so the two sides might number them differently")
	}
	tokens, err := sqllex.Split(c.SQL)
	if err != nil || len(tokens) < 6 || !tokens[0].Is("ALTER") || !tokens[3].Is(".") {
		return errors.New("the source changed columns, and the record's SQL has an unknown form")
	}
	clauses := tokens[5:] // after ALTER TABLE db . table

	var columns []string
	for _, column := range a.mirror.baseSchema(c) {
		if !column.Visible {
			continue
		}
		columns = append(columns, column.Name)
		if why := unreplayable(column); why != "" && defines(clauses, column.Name) {
			return fmt.Errorf("the source added or changed column %s, %s", column.Name, why)
		}
	}
	step := a.alter("%s", c.SQL[clauses[0].Pos:])
	step.Setup, step.Columns = settingsFor(c.SQL), columns
	return nil
}

// baseSchema picks the base index's columns. Older records do not say which index that
// is, but no rollup has more columns.
func (m *Mirror) baseSchema(c *binlog.ModifyColumns) []binlog.Column {
	base, ok := c.Schemas[c.BaseIndex]
	for id, schema := range c.Schemas {
		if name, bound := m.Indexes[id]; !ok && bound && name == "" {
			return schema
		} else if !ok && len(schema) > len(base) {
			base = schema
		}
	}
	return base
}

// defines reports whether the clauses give a column's type, as ADD and MODIFY do.
func defines(clauses []sqllex.Token, column string) bool {
	for i, t := range clauses[:len(clauses)-1] {
		if t.Kind == sqllex.Name && t.Value() == column && clauses[i+1].Kind == sqllex.Word {
			return true
		}
	}
	return false
}

func unreplayable(c binlog.Column) string {
	switch {
	case c.OnUpdate:
		return "whose ON UPDATE the record leaves out"
	case c.DefaultCall != nil && strings.HasPrefix(strings.ToUpper(c.Default), "CURRENT_"):
		return "for which the old rows show the source's time of the change"
	case c.DefaultCall != nil && !strings.HasPrefix(strings.ToUpper(c.Default), "BITMAP_EMPTY"):
		return "whose default the record spells in another way"
	case strings.ContainsAny(c.Default, `"\`) || strings.Contains(c.Comment, `\`):
		return "whose default or comment the record escapes wrongly"
	}
	return ""
}

func (a *alteration) renameRollup(c *binlog.RenameRollup) error {
	m := a.mirror
	old := cmp.Or(c.Old, m.Indexes[c.IndexID])
	if len(m.Partitions) > 0 && !slices.Contains(m.Rollups, old) && a.rollupGone(c.IndexID) {
		return nil // it has gone early, since its drop lies ahead
	}
	for id, name := range m.Indexes {
		if (id == c.IndexID) != (name == old) {
			return errors.New("the source renamed a rollup that cannot be told on the target")
		}
	}
	if old == "" {
		return errors.New("the source renamed a rollup, and its record does not say which")
	}
	a.alter("RENAME ROLLUP %s %s", doris.Name(old), doris.Name(c.New)).Rollups = map[string]string{old: c.New}
	return nil
}

// dropRollups drops the record's rollup, and any other that the source has dropped: of a
// statement that drops several, Doris keeps only one record.
func (a *alteration) dropRollups(c *binlog.DropRollup) error {
	if len(a.mirror.Partitions) == 0 {
		return errors.New("the source dropped rollups of a table with no partitions, whose layout does not show which")
	}
	var names []string
	for _, name := range a.mirror.Rollups {
		if name == c.Name || a.rollupGone(a.mirror.sourceIndex(name)) {
			names = append(names, name)
		}
	}
	a.dropRollupsByName(names)
	return nil
}

// rollupGone reports whether the source has dropped a rollup by now. One whose id is not
// known yet, and so zero, is gone if no rollup at the source can be it, under any name.
func (a *alteration) rollupGone(id int64) bool {
	now := a.source.Tables[a.table.ID]
	if now == nil || len(now.Partitions) == 0 {
		return a.source.Dropped[id] // which after a restart has only one rollup of each statement
	}
	return !slices.ContainsFunc(now.Partitions[0].Indexes[1:], func(index wire.IndexMeta) bool {
		_, bound := a.mirror.Indexes[index.ID]
		return index.ID == id || id == 0 && !bound
	})
}

func (a *alteration) dropRollupsByName(names []string) {
	for _, name := range names {
		a.alter("DROP ROLLUP %s", doris.Name(name)).Rollups = map[string]string{name: ""}
	}
}

func (m *Mirror) sourceIndex(name string) int64 {
	for id, bound := range m.Indexes {
		if bound == name {
			return id
		}
	}
	return 0
}

func (a *alteration) modifyIndexes(c *binlog.ModifyIndexes) error {
	for _, index := range c.Changed {
		if slices.Contains(c.After, index) {
			return fmt.Errorf("the new index %s needs the id that it has at the source", index.Name)
		}
		a.alter("DROP INDEX IF EXISTS %s", doris.Name(index.Name))
	}
	return nil
}

func (a *alteration) buildIndex(c *binlog.BuildIndex) {
	p := a.mirror.partition(c.Partition, false)
	if c.State != "FINISHED" || c.Drop || p == nil {
		return
	}
	for _, index := range c.Indexes {
		sql := fmt.Sprintf("BUILD INDEX %s ON %s", doris.Name(index.Name), a.quoted(a.mirror.Name))
		if a.mirror.partitioned() {
			sql += " PARTITION (" + doris.Name(p.Name) + ")"
		}
		a.run(sql).OnRefusal = Ignore // an index that is not built only makes queries slower
	}
}
