package doris

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"slices"
)

// SessionID identifies a connection to an FE. A restarted FE hands out the same numbers
// again, so the client's address and login time are part of it.
type SessionID struct {
	Frontend  Frontend `json:"frontend"`
	Number    int64    `json:"number"`
	Client    string   `json:"client"`
	LoginTime string   `json:"login_time"`
}

func sessionID(fe Frontend, r row) SessionID {
	return SessionID{Frontend: fe, Number: r.int("Id"), Client: r["Host"], LoginTime: r["LoginTime"]}
}

// Session is one pinned connection, for DDL or for scans. Its id can be written down before a
// statement is sent, so that a successor can cut off an owner that stalled in between.
type Session struct {
	ID      SessionID
	cluster *Cluster
	conn    *sql.Conn
}

// OpenSession pins a connection to the master.
func (c *Cluster) OpenSession(ctx context.Context) (*Session, error) {
	s := &Session{cluster: c}
	err := c.onMaster(ctx, func(fe Frontend) (err error) {
		if s.conn, err = c.connect(ctx, fe.queryAddr()); err != nil {
			return err
		}
		rows, err := c.queryOn(ctx, s.conn, fe.queryAddr(), callTimeout, "SHOW PROCESSLIST")
		own := slices.IndexFunc(rows, func(r row) bool { return r["CurrentConnected"] == "Yes" })
		if own < 0 {
			s.Close()
			return errors.Join(err, fmt.Errorf("%s does not list our own connection", c.hop("FE", fe.queryAddr())))
		}
		s.ID = sessionID(fe, rows[own])
		return nil
	})
	if err != nil {
		return nil, err
	}
	return s, nil
}

// Exec sends a statement, once.
func (s *Session) Exec(ctx context.Context, statement string) error {
	if err := CheckStatement(statement); err != nil {
		return fmt.Errorf("%s: not sent: %w", summary(statement), err)
	}
	_, err := s.cluster.queryOn(ctx, s.conn, s.ID.Frontend.queryAddr(), bulkTimeout, statement)
	if errors.Is(err, ErrUnreachable) {
		s.cluster.distrust(s.ID.Frontend)
	}
	return err
}

// Close ends the connection. It does not go back to the pool, where Kill could hit it.
func (s *Session) Close() {
	_ = s.conn.Raw(func(any) error { return driver.ErrBadConn })
	_ = s.conn.Close()
}

// Kill ends a session, if it still exists. That stops a statement which has not been
// sent yet, but not one that is running.
func (c *Cluster) Kill(ctx context.Context, id SessionID) error {
	if err := c.killAt(ctx, id.Frontend, id); !errors.Is(err, errNotSent) {
		return err
	}
	// No connection is no proof that the FE is down. The master is either that FE, by another
	// way, or has taken its place, which ends the old one's process.
	return c.onMaster(ctx, func(fe Frontend) error { return c.killAt(ctx, fe, id) })
}

func (c *Cluster) killAt(ctx context.Context, fe Frontend, id SessionID) error {
	rows, err := c.queryAt(ctx, fe, "SHOW PROCESSLIST")
	if !slices.ContainsFunc(rows, func(r row) bool { return sessionID(id.Frontend, r) == id }) {
		return err
	}
	if _, err = c.queryAt(ctx, fe, fmt.Sprintf("KILL %d", id.Number)); errors.Is(err, errNoThread) {
		return nil
	}
	return err
}
