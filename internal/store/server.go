package store

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"net/url"
	"os"
	"regexp"
	"strings"
	"time"
)

// PasswordVariable is the environment variable with the password for a URL that has none.
const PasswordVariable = "DORISYNC_STORE_PASSWORD"

// A node's connections to a server, however many jobs it runs. One more renews its lease.
const (
	writers = 6
	readers = 3

	// MaxConnections is the most that one Store opens.
	MaxConnections = writers + readers + 1
)

// A server is a dialect that is reached over the network.
type server struct {
	*dialect
	connector func(u *serverURL, database string) (driver.Connector, error)
	// noDatabase tells the error of a connection to a database that does not exist.
	noDatabase func(error) bool
	// createDatabase is sent on a connection to the database lobby.
	createDatabase func(name string) string
	lobby          string
}

var servers = map[string]*server{"mysql": &mySQL, "postgres": &postgres, "postgresql": &postgres}

// A serverURL is a store's URL, with what may be secret kept apart.
type serverURL struct {
	url.URL
	password string
	options  url.Values
}

func (u *serverURL) database() string { return cmp.Or(strings.TrimPrefix(u.Path, "/"), "dorisync") }

// meantAsURL also takes mistyped URLs and drivers' own notations, whose passwords would
// otherwise become the name of a file.
var meantAsURL = regexp.MustCompile(`(?i)://|^(mysql|postgres|postgresql):|^[^/]*:.*@|password=`)

// parseURL returns nil for the path of a file. Its errors quote nothing of the location.
func parseURL(location string) (*serverURL, error) {
	if !meantAsURL.MatchString(location) {
		return nil, nil
	}
	malformed := errors.New("the store's URL is malformed: write mysql://USER:PASSWORD@HOST:PORT/DATABASE or postgres://..., " +
		"and percent-encode the password or put it in " + PasswordVariable)
	parsed, err := url.Parse(location)
	// An @ after the host means that a /, ? or # in the password has ended it early.
	if err != nil || servers[parsed.Scheme] == nil || !strings.Contains(location, "://") || parsed.Opaque != "" ||
		strings.Contains(parsed.Path+parsed.RawQuery, "@") || strings.Contains(location, "#") {
		return nil, malformed
	}
	u := &serverURL{URL: url.URL{Scheme: parsed.Scheme, Host: parsed.Host, Path: parsed.Path}}
	if u.options, err = url.ParseQuery(parsed.RawQuery); err != nil {
		return nil, malformed
	}
	if parsed.User != nil {
		u.User = url.User(parsed.User.Username())
	}
	password, _ := parsed.User.Password()
	u.password = cmp.Or(password, u.options.Get("password"), os.Getenv(PasswordVariable))
	u.options.Del("password")
	// With & for ? or the reverse, the password is part of something that errors quote.
	if rest, _ := url.QueryUnescape(u.options.Encode()); strings.Contains(rest, "?password=") || strings.Contains(u.Path, "password=") {
		return nil, malformed
	}
	return u, nil
}

func (s *Store) openServer(ctx context.Context, u *serverURL, toWrite bool) error {
	kind := servers[u.Scheme]
	s.dialect = kind.dialect
	connector, err := kind.connector(u, u.database())
	if err != nil {
		return err
	}
	s.writer, s.reader, s.pulse = pool(connector, writers), pool(connector, readers), pool(connector, 1)

	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	if err := s.reader.PingContext(ctx); !toWrite || !kind.noDatabase(err) {
		return err
	}
	if connector, err = kind.connector(u, kind.lobby); err != nil {
		return err
	}
	lobby := pool(connector, 1)
	defer lobby.Close()
	// A node that starts at the same time may get there first.
	if _, err := lobby.ExecContext(ctx, kind.createDatabase(u.database())); err != nil && s.reader.PingContext(ctx) != nil {
		return fmt.Errorf("its database does not exist, and cannot be created: %w", err)
	}
	return nil
}

func pool(connector driver.Connector, size int) *sql.DB {
	db := sql.OpenDB(connector)
	db.SetMaxOpenConns(size)
	db.SetMaxIdleConns(size)
	db.SetConnMaxIdleTime(time.Minute)
	// After a failover, connections must not stay with a server that has become a replica.
	db.SetConnMaxLifetime(5 * time.Minute)
	return db
}
