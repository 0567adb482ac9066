package fe

import (
	"cmp"
	"slices"
	"time"

	"github.com/dorisync/dorisync/internal/doris/wire"
	"github.com/dorisync/dorisync/internal/sandbox/fe/binlog"
	"github.com/dorisync/dorisync/internal/sandbox/fe/catalog"
	"github.com/dorisync/dorisync/internal/sandbox/fe/syntax"
)

// alteration is a statement that changes one table.
type alteration struct {
	*stmt
	db    *database
	table *catalog.Table
}

func (a *alteration) log(kind wire.BinlogType, payload fields) {
	a.record(a.db, a.table, kind, payload)
}

// clauseHandlers run the clauses that take effect one at a time.
var clauseHandlers = map[string]func(*alteration, syntax.Clause) error{
	"ADD PARTITION":       (*alteration).addPartitions,
	"DROP PARTITION":      (*alteration).dropNamedPartition,
	"MODIFY PARTITION":    (*alteration).modifyPartitions,
	"REPLACE PARTITION":   (*alteration).replaceNamedPartitions,
	"RENAME PARTITION":    (*alteration).renamePartition,
	"RENAME":              (*alteration).rename,
	"REPLACE WITH TABLE":  (*alteration).replace,
	"RENAME COLUMN":       (*alteration).renameColumn,
	"ADD ROLLUP":          (*alteration).addRollups,
	"DROP ROLLUP":         (*alteration).dropRollups,
	"RENAME ROLLUP":       (*alteration).renameRollup,
	"BUILD INDEX":         (*alteration).buildIndex,
	"SET":                 (*alteration).setProps,
	"MODIFY COMMENT":      (*alteration).commentTable,
	"MODIFY DISTRIBUTION": (*alteration).modifyBuckets,
	"ADD CONSTRAINT":      (*alteration).constrain,
	"DROP CONSTRAINT":     (*alteration).constrain,
}

// The kinds of operation of which one statement may hold several. No two kinds mix.
const (
	opSchemaChange  = "SCHEMA_CHANGE"
	opColumnComment = "MODIFY COLUMN COMMENT"
	opDropPartition = "DROP PARTITION"
)

func operation(c syntax.Clause) string {
	if clauseHandlers[c.Verb] == nil && c.Verb != opColumnComment {
		return opSchemaChange
	}
	return c.Verb
}

func (s *stmt) alterTable() error {
	db, t, err := s.target()
	if err != nil {
		return err
	}
	a, op := &alteration{s, db, t}, operation(s.Clauses[0])
	for _, c := range s.Clauses[1:] {
		if operation(c) != op || op != opSchemaChange && op != opColumnComment && op != opDropPartition {
			return refuse("Alter operation %s conflicts with operation %s", op, operation(c))
		}
	}
	if err := cmp.Or(a.checkKind(), t.CheckIdle()); err != nil {
		return err
	}
	switch op {
	case opSchemaChange:
		return a.changeSchema()
	case opColumnComment:
		return a.commentColumns()
	}
	for _, c := range s.Clauses {
		if err := clauseHandlers[c.Verb](a, c); err != nil {
			return err
		}
	}
	return nil
}

func (a *alteration) checkKind() error {
	allowed := []string{"ADD INDEX", "DROP INDEX", "BUILD INDEX", "SET", "MODIFY COMMENT", opColumnComment, "DROP ROLLUP"}
	switch t := a.table; {
	case t.Kind == catalog.View:
		return refuse("Do not support alter VIEW table[%s]", t.Name)
	case t.Kind == catalog.AsyncView && !slices.Contains(allowed, a.Clauses[0].Verb):
		return errAsyncView
	}
	return nil
}

func (a *alteration) checkNoTempPartitions() error {
	if len(a.table.Select(true)) > 0 {
		return refuse("Can not alter table when there are temp partitions in table")
	}
	return nil
}

// qualifiedName is the table as the SQL of a record names it.
func (a *alteration) qualifiedName() string {
	return catalog.Quote(a.db.Name) + "." + catalog.Quote(a.table.Name)
}

func (a *alteration) changeSchema() error {
	if err := a.checkNoTempPartitions(); err != nil {
		return err
	}
	change := a.table.NewChange(a.rules())
	for _, c := range a.Clauses {
		isIndex := c.Verb == "ADD INDEX" || c.Verb == "DROP INDEX"
		exists := catalog.FindSecondary(a.table.Secondary, cmp.Or(c.Index.Name, c.Name)) >= 0
		if isIndex && c.IfExists && exists == (c.Verb == "ADD INDEX") {
			return nil // Doris gives up the whole statement
		}
		if err := a.plan(change, c); err != nil {
			return err
		}
	}
	return a.apply(change)
}

func (a *alteration) plan(change *catalog.Change, c syntax.Clause) error {
	on := ""
	if c.Standalone {
		on = a.qualifiedName()
	}
	switch c.Verb {
	case "ADD COLUMN":
		return change.AddColumns(c.Columns, c.Listed, c.Position, c.Rollup)
	case "DROP COLUMN":
		return change.DropColumn(c.Name, c.Rollup)
	case "MODIFY COLUMN":
		return change.ModifyColumn(c.Columns[0], c.Position, c.Rollup)
	case "ORDER BY":
		return change.Reorder(c.Names, c.Rollup)
	case "ADD INDEX":
		return change.AddIndex(c.Index, a.nextID(), on)
	case "DROP INDEX":
		return change.DropIndex(c.Name, on)
	default:
		return change.EnableFeature(c.Name, c.Props, c.SequenceType)
	}
}

// apply makes a light change at once, and starts a job for a heavy one.
func (a *alteration) apply(change *catalog.Change) error {
	if err := change.Check(); err != nil {
		return err
	}
	t, job := a.table, a.newAlterJob(catalog.InSchemaChange)
	job.sql = new(change.SQL(a.qualifiedName()))
	if change.Heavy {
		a.startSchemaChange(job, change)
		return nil
	}
	before, ids := binlog.Schemas(t.Indexes), map[string]int64{}
	for i, ix := range t.Indexes {
		*ix, ids[ix.Name] = *change.Indexes[i], ix.ID
		job.pairs = append(job.pairs, indexPair{origin: new(*ix), built: new(*ix)})
	}
	change.Apply()
	job.state, job.ended, job.timeout = jobFinished, time.Now(), 1
	payload := fields{
		"dbId": a.db.ID, "tableId": t.ID, "jobId": job.id, "rawSql": job.sql,
		"indexSchemaMap": binlog.Schemas(t.Indexes), "indexes": a.spelling().Secondary(t.Secondary),
	}
	if len(change.Altered) == 0 {
		payload["baseIndexId"], payload["oldIndexSchemaMap"], payload["indexNameToId"] = t.Base().ID, before, ids
		a.log(wire.BinlogModifyColumns, payload)
		return nil
	}
	payload["alterInvertedIndexes"], payload["isDropInvertedIndex"] = a.spelling().Secondary(change.Altered), change.Dropped
	a.log(wire.BinlogModifyInvertedIndexes, payload)
	if change.Dropped {
		a.startIndexJobs(t.Select(false), change.Altered, true)
	}
	return nil
}

func (a *alteration) renameColumn(c syntax.Clause) error {
	holders, err := a.table.RenameColumn(c.Name, c.Arg)
	if err != nil {
		return err
	}
	versions := map[int64]int{}
	for _, ix := range holders {
		versions[ix.ID] = ix.SchemaVersion
	}
	a.log(wire.BinlogRenameColumn, fields{
		"dbId": a.db.ID, "tableId": a.table.ID, "colName": c.Name, "newColName": c.Arg, "indexIdToSchemaVersion": versions,
	})
	return nil
}

func (a *alteration) commentTable(c syntax.Clause) error {
	a.table.Comment = c.Arg
	a.log(wire.BinlogModifyComment, fields{"type": "TABLE", "dbId": a.db.ID, "tblId": a.table.ID, "tblComment": c.Arg})
	return nil
}

func (a *alteration) commentColumns() error {
	columns, comments := slices.Clone(a.table.Columns()), map[string]string{}
	for _, c := range a.Clauses {
		if _, repeated := comments[c.Name]; repeated {
			return refuse("Duplicate column: %s", c.Name)
		}
		column := columns.Find(c.Name)
		if column == nil {
			return refuse("Unknown column: %s", c.Name)
		}
		column.Comment, comments[c.Name] = c.Arg, c.Arg
	}
	a.table.Base().Columns = columns
	a.log(wire.BinlogModifyComment, fields{"type": "COLUMN", "dbId": a.db.ID, "tblId": a.table.ID, "colToComment": comments})
	return nil
}

// constrain only journals a constraint. It is a hint for Doris's planner, and leaves no record.
func (a *alteration) constrain(syntax.Clause) error {
	a.journal()
	return nil
}
