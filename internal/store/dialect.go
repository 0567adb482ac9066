package store

import (
	"context"
	"database/sql"
	"regexp"
	"sync"
	"time"
)

// clock stands for the store's time, in milliseconds since 1970.
const clock = "{now}"

// A dialect is all that differs between the databases. Statements are written in the SQL
// that SQLite and PostgreSQL share, with ? for arguments and these additions:
//
//	{now}                   the clock
//	{key}, {text}           column types: a name that compares byte for byte, and a body
//	{options}               what follows a CREATE TABLE
//	LOCK table WHERE ...    locks the rows until the transaction ends, and counts them
type dialect struct {
	rewrite      func(sql string) string
	translations sync.Map

	begin, commit, rollback batch
	// creating comes before the CREATE TABLEs, for nodes that start at the same time.
	creating batch
	// send runs statements in order, and returns how many rows each found.
	send func(context.Context, *sql.Conn, batch) ([]int64, error)
	// contended tells the errors of a transaction that was rolled back over a lock.
	contended func(error) bool
	// bound limits one round trip.
	bound func(context.Context) (context.Context, context.CancelFunc)
}

func (d *dialect) translate(sql string) string {
	translation, ok := d.translations.Load(sql)
	if !ok {
		translation = d.rewrite(sql)
		d.translations.Store(sql, translation)
	}
	return translation.(string)
}

var lockStatement = regexp.MustCompile(`^LOCK (\w+) (WHERE .*)`)

// lockByUpdate is LOCK for a database that counts only the rows of a write.
func lockByUpdate(sql string) string {
	return lockStatement.ReplaceAllString(sql, "UPDATE $1 SET id = id $2")
}

func script(statements ...string) (b batch) {
	for _, sql := range statements {
		b.add(sql)
	}
	return b
}

func boundRemote(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, 10*time.Second)
}
