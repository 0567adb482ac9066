package mysql

import (
	"context"
	"errors"
	"fmt"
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
			"log_replica_updates", "show_gipk_in_create_table_and_information_schema")
		if err != nil {
			return err
		}
		if s.streams() {
			i.checkSettings()
			i.checkFilters()
		}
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
	if i.settings["log_slave_updates"] == "OFF" || i.settings["log_replica_updates"] == "OFF" {
		statement := "SHOW SLAVE STATUS"
		if !i.Server.MariaDB && i.Server.Version >= 80022 {
			statement = "SHOW REPLICA STATUS"
		}
		// MariaDB wants another privilege for this, which a job can do without.
		if sources, err := i.Query(statement); len(sources) > 0 {
			i.refuse("the source is a replica that does not log what it replicates; start it with log_slave_updates, or read from its primary")
		} else if replicated, _ := i.Value("SELECT @@GLOBAL.gtid_slave_pos"); err != nil && replicated != "" {
			i.warn("the source has been a replica, and does not log what it replicates; if it still is one, start it with log_slave_updates")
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

func (s *session) owns(database []byte) bool {
	own := s.Spec.Source.Database
	return string(database) == own || s.Server.FoldsNames && strings.EqualFold(string(database), own)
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
	definitions, err := i.definitions()
	if err != nil {
		i.faults = append(i.faults, err)
		return
	}
	tables := slices.DeleteFunc(i.describe(definitions, ""), func(t *source.Table) bool { return t.Shadow })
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
	if parents := t.Cascades(); len(parents) > 0 {
		i.warn("table %s has a foreign key that cascades from %s, and the binlog may not tell of the rows that this changes; have the application change them, or recopy the table afterwards",
			name, strings.Join(parents, ", "))
	}
	for n, c := range t.Columns {
		doubtful := slices.ContainsFunc(c.Labels, func(label string) bool { return strings.Contains(label, "?") })
		if doubtful && c.Charset != "utf8mb3" && c.Charset != "latin1" && !t.Source.Columns[n].Excluded && i.settings["binlog_row_metadata"] != "FULL" {
			i.warn("a label of %s.%s shows a question mark, which may stand for a character such as an emoji; if so, set binlog_row_metadata=FULL, or its changes arrive with the question mark", name, c.Name)
		}
	}
}
