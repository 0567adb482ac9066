package mysql

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dorisync/dorisync/internal/cdc/mysql/binlog"
	"github.com/dorisync/dorisync/internal/cdc/mysql/schema"
	"github.com/dorisync/dorisync/internal/cdc/mysql/wire"
	"github.com/dorisync/dorisync/internal/cdc/source"
)

// inspection gathers all that is wrong, so that the operator can mend it in one go.
type inspection struct {
	*session
	settings map[string]string
	warnings []string
	faults   []error
}

func (i *inspection) warn(format string, args ...any) {
	i.warnings = append(i.warnings, fmt.Sprintf(format, args...))
}

func (i *inspection) refuse(format string, args ...any) {
	i.faults = append(i.faults, fmt.Errorf(format, args...))
}

func (d *database) Check(ctx context.Context) ([]string, error) {
	var i inspection
	err := d.with(ctx, func(s *session) (err error) {
		i.session = s
		i.settings, err = s.variables("log_bin", "binlog_format", "binlog_row_image", "binlog_row_metadata", "gtid_mode", "log_slave_updates",
			"log_replica_updates", "wsrep_on", "show_gipk_in_create_table_and_information_schema")
		if err != nil {
			return err
		}
		if s.streams() {
			i.checkSettings()
			i.checkFilters()
		}
		i.checkNames()
		i.checkTables()
		return nil
	})
	if err == nil && i.streams() && i.settings["log_bin"] == "ON" {
		err = d.checkDump(ctx)
	}
	return i.warnings, errors.Join(append(i.faults, err)...)
}

func (i *inspection) checkSettings() {
	for _, need := range [][2]string{{"binlog_format", "ROW"}, {"binlog_row_image", "FULL"}} {
		if has := i.settings[need[0]]; has != need[1] {
			i.refuse("the source's %s is %s; set it to %s, and have its clients connect again", need[0], has, need[1])
		}
	}
	if !i.Server.MariaDB && i.settings["gtid_mode"] != "ON" {
		i.warn("the source's gtid_mode is not ON, so a failover to another server costs a new copy of all tables")
	}
	if i.settings["show_gipk_in_create_table_and_information_schema"] == "OFF" {
		i.warn("the source hides generated primary keys, so a table that has one cannot be read; set show_gipk_in_create_table_and_information_schema=ON")
	}
	if (i.settings["log_slave_updates"] == "OFF" || i.settings["log_replica_updates"] == "OFF") && i.replicates() {
		i.refuse("the source is a replica that does not log what it replicates; start it with log_slave_updates, or read from its primary")
	}
}

// replicates reports whether the server gets writes from another. If it cannot tell, it notes why.
func (i *inspection) replicates() bool {
	if i.Server.MariaDB { // where the list of sources needs another privilege, which a job can do without
		status, err := i.pairs("SHOW GLOBAL STATUS LIKE 'Slaves_running'")
		i.faults = append(i.faults, err)
		return i.settings["wsrep_on"] == "ON" || cmp.Or(status["Slaves_running"], "0") != "0"
	}
	statement := "SHOW SLAVE STATUS"
	if i.Server.Version >= 80022 {
		statement = "SHOW REPLICA STATUS"
	}
	sources, err := i.Query(statement)
	if !wire.Is(err, privilegeDenied) { // which checkFilters names
		i.faults = append(i.faults, err)
	}
	return i.settings["wsrep_on"] == "ON" || len(sources) > 0
}

// checkNames refuses what would match no table, and so let through what it is meant to exclude.
func (i *inspection) checkNames() {
	for _, name := range slices.Concat(i.Spec.Include, i.Spec.Exclude, slices.Sorted(maps.Keys(i.Spec.CDC.Tables))) {
		if lower := strings.ToLower(name); i.Server.LowersNames && name != lower {
			i.refuse("the source keeps its tables' names in lower case, so %s matches none; write it as %s", name, lower)
		}
	}
}

func (i *inspection) checkFilters() {
	status, err := i.logStatus()
	lists := func(names string) bool {
		return slices.ContainsFunc(strings.Split(names, ","), func(name string) bool { return i.owns([]byte(name)) })
	}
	switch {
	case err != nil:
		i.faults = append(i.faults, err)
	case status.only != "" && !lists(status.only), status.only == "" && lists(status.ignored):
		i.refuse("the source's binlog leaves out the database %s; change its binlog-do-db or binlog-ignore-db", i.Spec.Source.Database)
	case status.only != "" || status.ignored != "":
		i.warn("the source has binlog-do-db or binlog-ignore-db, so a TRUNCATE or other DDL is missed if its session uses a database that is not logged")
	}
}

// checkDump asks for a file that no server has. The privilege is checked before that shows.
func (d *database) checkDump(ctx context.Context) error {
	s, err := d.connect(ctx)
	if err != nil {
		return err
	}
	defer s.Close()
	return s.During(ctx, func() error {
		stream, err := binlog.Dump(s.Conn, binlog.Request{File: "dorisync-check"})
		if err == nil {
			_, err = stream.Next()
		}
		if wire.Is(err, dumpFailed) {
			return nil
		}
		return s.explain(err)
	})
}

func (i *inspection) checkTables() {
	c, err := i.catalog()
	if err != nil {
		i.faults = append(i.faults, err)
		return
	}
	var tables []*source.Table
	for _, t := range i.describe(c.tables, "") {
		if t.Shadow {
			i.warn("table %s is named like the work table of an online schema change, and is left out; if it is none, change the job's shadow_tables", t.Name)
		} else {
			tables = append(tables, t)
		}
	}
	var denied []string
	for _, table := range tables {
		if _, err := i.Query("SELECT 1 FROM " + i.qualified(table.Name) + " LIMIT 0"); wire.Is(err, tableDenied, columnDenied) {
			denied = append(denied, i.lacks("SELECT", i.qualified(table.Name)).Error())
		} else if native, err := schema.Native(table); err == nil && table.Problem == "" {
			i.checkTable(native)
		}
	}
	if len(denied) > 0 && len(denied) == len(tables) {
		i.faults = append(i.faults, i.lacks("SELECT", wire.Name(i.Spec.Source.Database)+".*"))
	} else {
		i.warnings = append(i.warnings, denied...)
	}
}

func (i *inspection) checkTable(t *schema.Table) {
	name := t.Source.Name
	if slices.Contains([]string{"myisam", "aria", "memory"}, t.Engine) {
		i.warn("table %s uses the engine %s, whose writers wait while a chunk is copied; convert it to InnoDB", name, t.Engine)
	}
	if !i.streams() {
		return
	}
	if slices.Contains([]string{"mrg_myisam", "federated", "connect", "spider"}, t.Engine) {
		i.warn("table %s uses the engine %s, so its rows can change through another table, and the binlog does not tell of that; replicate that table instead", name, t.Engine)
	}
	if parents := t.Cascades(); len(parents) > 0 {
		i.warn("table %s has a foreign key that cascades from %s, and the binlog may not tell of the rows that this changes; have the application change them, or recopy the table afterwards",
			name, strings.Join(parents, ", "))
	}
	for n, c := range t.Columns {
		if c.Masked && !t.Source.Columns[n].Excluded && i.settings["binlog_row_metadata"] != "FULL" {
			i.warn("a label of %s.%s shows a question mark, which may stand for a character such as an emoji; a change with that label halts the table, unless binlog_row_metadata is FULL", name, c.Name)
		}
	}
}
