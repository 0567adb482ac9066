package fe

import (
	"cmp"
	"context"
	"runtime/debug"
	"strconv"
	"strings"
	"time"

	"github.com/dorisync/dorisync/internal/sandbox/fe/catalog"
	"github.com/dorisync/dorisync/internal/sandbox/fe/syntax"
)

// stmt is a statement that is running. Its methods run with the lock held.
type stmt struct {
	*syntax.Statement
	*session
	ctx context.Context // ends with the master, but not with the connection
}

// handler runs a kind of statement, for an account that has the privilege on what it names.
type handler struct {
	privilege string
	run       func(*stmt) (*result, error)
}

func command(privilege string, run func(*stmt) error) handler {
	return handler{privilege, func(s *stmt) (*result, error) { return nil, run(s) }}
}

var handlers = map[string]handler{
	"SELECT":                 {"", (*stmt).selectRows},
	"INSERT INTO":            {privLoad, (*stmt).insert},
	"INSERT OVERWRITE TABLE": {privLoad, (*stmt).overwrite},
	"DELETE FROM":            {privLoad, (*stmt).delete},
	"UPDATE":                 {privLoad, (*stmt).update},
	"BEGIN":                  command("", (*stmt).beginExplicit),
	"COMMIT":                 command("", (*stmt).commitExplicit),
	"ROLLBACK":               command("", func(s *stmt) error { s.rollback(); return nil }),
	"CLEAN LABEL":            command(privLoad, (*stmt).cleanLabels),

	"USE":  command("", func(s *stmt) error { return s.use(s.DB) }),
	"SET":  command("", (*stmt).set),
	"KILL": command("", (*stmt).kill),
	"SYNC": command("", func(*stmt) error { return nil }), // all frontends share one catalog

	"CREATE DATABASE":  command(privCreate, (*stmt).createDatabase),
	"DROP DATABASE":    command(privDrop, (*stmt).dropDatabase),
	"ALTER DATABASE":   command(privAdmin, (*stmt).alterDatabase),
	"RENAME DATABASE":  command(privAlter, (*stmt).renameDatabase),
	"SET QUOTA":        command(privAdmin, (*stmt).setQuota),
	"RECOVER DATABASE": command(privAlter, (*stmt).recoverDatabase),

	"CREATE TABLE":                   command(privCreate, (*stmt).createTable),
	"DROP TABLE":                     command(privDrop, (*stmt).dropTable),
	"TRUNCATE TABLE":                 command(privLoad, (*stmt).truncate),
	"ALTER TABLE":                    command(privAlter, (*stmt).alterTable),
	"RECOVER TABLE":                  command(privAlter, (*stmt).recoverTable),
	"RECOVER PARTITION":              command(privAlter, (*stmt).recoverPartition),
	"CANCEL ALTER TABLE COLUMN FROM": command(privAlter, (*stmt).cancelAlter),
	"CANCEL ALTER TABLE ROLLUP FROM": command(privAlter, (*stmt).cancelAlter),

	"CREATE VIEW":                    command(privCreate, (*stmt).createView),
	"CREATE OR REPLACE VIEW":         command(privCreate, (*stmt).createView),
	"ALTER VIEW":                     command(privAlter, (*stmt).alterView),
	"DROP VIEW":                      command(privDrop, (*stmt).dropTable),
	"CREATE MATERIALIZED VIEW":       command(privCreate, (*stmt).createMaterializedView),
	"ALTER MATERIALIZED VIEW":        command(privAlter, (*stmt).alterAsyncView),
	"PAUSE MATERIALIZED VIEW JOB ON": command(privAlter, (*stmt).alterAsyncView),
	"REFRESH MATERIALIZED VIEW":      command(privAlter, (*stmt).refreshAsyncView),
	"DROP MATERIALIZED VIEW":         command(privDrop, (*stmt).dropTable),
	"CREATE FUNCTION":                command(privAdmin, (*stmt).createFunction),
	"DROP FUNCTION":                  command(privAdmin, (*stmt).dropFunction),
	"CREATE RESOURCE":                command(privAdmin, (*stmt).createNamed),
	"CREATE STORAGE POLICY":          command(privAdmin, (*stmt).createNamed),

	"BACKUP SNAPSHOT":  command(privLoad, (*stmt).backup),
	"RESTORE SNAPSHOT": command(privLoad, (*stmt).restoreBySQL),
	"CANCEL BACKUP":    command(privLoad, (*stmt).cancelCopy),
	"CANCEL RESTORE":   command(privLoad, (*stmt).cancelCopy),

	"CREATE USER":                       command(privAdmin, (*stmt).createUser),
	"ALTER USER":                        command(privAdmin, (*stmt).changeUser),
	"DROP USER":                         command(privAdmin, (*stmt).changeUser),
	"SET PASSWORD FOR":                  command(privAdmin, (*stmt).changeUser),
	"GRANT":                             command(privAdmin, (*stmt).changeUser),
	"REVOKE":                            command(privAdmin, (*stmt).changeUser),
	"ADMIN SET FRONTEND CONFIG":         command(privAdmin, (*stmt).setConfig),
	"ADMIN SET TABLE PARTITION VERSION": command(privAdmin, (*stmt).setPartitionVersion),
	"ADMIN SET TABLE BINLOG":            command(privAdmin, (*stmt).appendBinlog),
	"ALTER SYSTEM ADD BACKEND":          command(privAdmin, (*stmt).addBackends),
	"ALTER SYSTEM MODIFY BACKEND":       command(privAdmin, (*stmt).modifyBackends),
}

// execute runs a statement. As in Doris, a bug that it meets fails only the statement.
func (s *session) execute(statement *syntax.Statement) (r *result, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			r, err = nil, refuse("Unexpected exception: %v\n%s", cause, debug.Stack())
		}
	}()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.running, s.since = statement.Text, time.Now()
	defer func() { s.running, s.since = "", time.Now() }()
	run := &stmt{statement, s, s.term}
	h, isCommand := handlers[run.Verb]
	if !isCommand {
		h = showHandlers[run.Verb]
	}
	if err := cmp.Or(run.checkPrivilege(h.privilege), run.checkInTransaction()); err != nil {
		return nil, err
	}
	r, err = h.run(run)
	if err != nil || isCommand || run.Query == nil {
		return r, err
	}
	return r, run.narrow(r)
}

func (s *stmt) checkPrivilege(privilege string) error {
	db := cmp.Or(s.DB, s.current)
	switch {
	case privilege == "" || privilege != privAdmin && s.account.may(privilege, db, s.Name.Table) || s.account.may(privAdmin, "", ""):
		return nil
	case s.Verb == "ALTER TABLE" || privilege == privShow:
		return s.deniedTable(s.Verb, db, s.Name.Table)
	case s.Verb == "INSERT INTO":
		return refuse("LOAD command denied to user '%s'@'%s' for table '%s.%s'", s.account.Name, s.host(), db, s.Name.Table)
	case s.Verb == "SHOW BACKUP" || strings.HasSuffix(s.Verb, " RESTORE") || s.Verb == "ALTER DATABASE" || s.Verb == "SET QUOTA":
		return s.deniedDatabase(db)
	case s.Verb == "SHOW TRANSACTION":
		return refuse("Access denied; you need (at least one of) the (Admin_priv,Load_priv) privilege(s) on database %s for this operation", db)
	default:
		return lacks(privilege)
	}
}

func (s *session) deniedTable(verb, db, table string) error {
	return refuse("%s command denied to user '%s'@'%s' for table '%s: %s'", verb, s.account.Name, s.host(), db, table)
}

func (s *session) deniedDatabase(name string) error {
	return refuse("Access denied for user '%s' to database '%s'", s.account.Name, name)
}

// database looks up the named database, or the session's.
func (s *stmt) database(name string) (*database, error) {
	if name = cmp.Or(name, s.current); name == "" {
		return nil, refuse("No database selected")
	}
	if s.databases[name] == nil {
		return nil, refuse("Unknown database '%s'", name)
	}
	return s.databases[name], nil
}

func (s *stmt) lookup(name syntax.Name) (*database, *catalog.Table, error) {
	db, err := s.database(name.DB)
	if err != nil {
		return nil, nil, err
	}
	t, err := db.Known(name.Table)
	return db, t, err
}

// target looks up the table or view that the statement names.
func (s *stmt) target() (*database, *catalog.Table, error) { return s.lookup(s.Name) }

// kill closes a connection. As in Doris, the statement that it is running goes on.
func (s *stmt) kill() error {
	id, _ := strconv.ParseUint(s.Arg, 10, 32)
	victim := s.sessions[uint32(id)]
	switch {
	case victim == nil || victim.frontend != s.frontend:
		return refuse("Unknown thread id: %s", s.Arg)
	case victim.account.Name != s.account.Name && !s.account.may(privAdmin, "", ""):
		return refuse("You are not owner of thread or query: %s", s.Arg)
	case !s.OnlyQuery:
		delete(s.sessions, victim.id)
		_ = victim.socket.Close()
	}
	return nil
}
