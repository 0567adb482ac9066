package fe

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/server"

	"github.com/dorisync/dorisync/internal/sandbox/fe/catalog"
	"github.com/dorisync/dorisync/internal/sandbox/fe/syntax"
	"github.com/dorisync/dorisync/internal/sandbox/value"
)

const utf8Collation = 33

// session is one MySQL connection.
type session struct {
	*Cluster
	frontend *frontend
	socket   net.Conn
	conn     *server.Conn
	id       uint32
	opened   time.Time

	account     *account
	current     string // database
	variables   catalog.Props
	explicit    *explicitTxn
	temporaries []*catalog.Table
	running     string // statement
	since       time.Time
}

// bufferedConn gathers a reply's packets, and sends them when the next request is awaited.
type bufferedConn struct {
	net.Conn
	out *bufio.Writer
}

func (c bufferedConn) Write(p []byte) (int, error) { return c.out.Write(p) }

func (c bufferedConn) Read(p []byte) (int, error) {
	if err := c.out.Flush(); err != nil {
		return 0, err
	}
	return c.Conn.Read(p)
}

// SetWriteDeadline flushes first, since TLS ends all writing by it before it closes.
func (c bufferedConn) SetWriteDeadline(t time.Time) error {
	return errors.Join(c.out.Flush(), c.Conn.SetWriteDeadline(t))
}

func (c bufferedConn) Close() error { return errors.Join(c.out.Flush(), c.Conn.Close()) }

func (f *frontend) serveSQL(ctx context.Context, l net.Listener) {
	defer context.AfterFunc(ctx, func() { _ = l.Close() })()
	protocol := server.NewServer(serverVersion, utf8Collation, mysql.AUTH_NATIVE_PASSWORD, nil, f.cluster.config.TLS)
	for {
		socket, err := l.Accept()
		if err != nil {
			return
		}
		f.wg.Go(func() {
			defer socket.Close()
			defer context.AfterFunc(ctx, func() { _ = socket.Close() })()
			(&session{Cluster: f.cluster, frontend: f, socket: socket, opened: time.Now()}).serve(protocol)
		})
	}
}

func (s *session) serve(protocol *server.Server) {
	defer func() {
		if cause := recover(); cause != nil { // the library indexes past the end of a malformed packet
			s.config.Logger.Warn("a MySQL connection broke", "client", s.socket.RemoteAddr(), "cause", cause)
		}
	}()
	conn, err := protocol.NewCustomizedConn(bufferedConn{s.socket, bufio.NewWriter(s.socket)}, s, s)
	if err != nil {
		return
	}
	s.locked(func() {
		s.conn, s.id, s.variables, s.since = conn, conn.ConnectionID(), s.globals.Clone(), time.Now()
		s.sessions[s.id] = s
	})
	defer s.locked(s.end)
	for conn.HandleCommand() == nil && !conn.Closed() {
		continue
	}
}

func (s *session) end() {
	delete(s.sessions, s.id)
	s.rollback()
	for _, db := range s.databases {
		for _, t := range s.temporaries {
			if db.Has(t) {
				db.Remove(t)
				s.erase(t.Partitions...)
			}
		}
	}
}

func (s *session) host() string {
	host, _, _ := net.SplitHostPort(s.socket.RemoteAddr().String())
	return host
}

func (s *session) CheckUsername(string) (bool, error) { return true, nil }

func (s *session) GetCredential(user string) (password string, found bool, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.account = s.findAccount(user, s.host()); s.account == nil {
		return "", false, mysql.NewError(mysql.ER_ACCESS_DENIED_ERROR, accessDenied(user, s.host()).Error())
	}
	return s.account.Password, true, nil
}

func (s *session) UseDB(name string) (err error) {
	s.locked(func() { err = s.use(strings.Clone(name)) })
	return sqlError(err)
}

func (s *session) use(name string) error {
	if s.account != nil && !s.account.sees(name) {
		return s.deniedDatabase(name)
	}
	if s.databases[name] == nil && name != informationSchema && name != "" {
		return mysql.NewError(mysql.ER_BAD_DB_ERROR, catalog.Prefix+"Unknown database '"+name+"'")
	}
	s.current = name
	return nil
}

func sqlError(err error) error {
	if err == nil || errors.As(err, new(*mysql.MyError)) {
		return err
	}
	return mysql.NewError(mysql.ER_UNKNOWN_ERROR, catalog.Prefix+err.Error())
}

func (s *session) HandleQuery(text string) (*mysql.Result, error) {
	return s.answer(strings.Clone(text), textRow)
}

// answer runs the statements in text. A client that has not asked for several results gets the last.
func (s *session) answer(text string, encode func([]catalog.Type, value.Row) []byte) (*mysql.Result, error) {
	statements, err := syntax.Parse(text)
	var r *result
	for i := 0; err == nil && i < len(statements); i++ {
		if i > 0 && s.conn.HasCapability(mysql.CLIENT_MULTI_STATEMENTS) {
			s.conn.SetStatus(mysql.SERVER_MORE_RESULTS_EXISTS)
			err = s.conn.WriteValue(r.packets(encode))
			s.conn.UnsetStatus(mysql.SERVER_MORE_RESULTS_EXISTS)
		}
		if err == nil {
			r, err = s.execute(statements[i])
		}
	}
	return r.packets(encode), sqlError(err)
}

var fieldTypes = map[catalog.Kind]uint8{
	catalog.Boolean: mysql.MYSQL_TYPE_TINY, catalog.TinyInt: mysql.MYSQL_TYPE_TINY, catalog.SmallInt: mysql.MYSQL_TYPE_SHORT,
	catalog.Int: mysql.MYSQL_TYPE_LONG, catalog.BigInt: mysql.MYSQL_TYPE_LONGLONG,
	catalog.Float: mysql.MYSQL_TYPE_FLOAT, catalog.Double: mysql.MYSQL_TYPE_DOUBLE,
}

func fieldType(t catalog.Type) uint8 {
	if code, ok := fieldTypes[t.Kind]; ok {
		return code
	}
	if t.IsNumber() && !t.Is(catalog.LargeInt) {
		return mysql.MYSQL_TYPE_NEWDECIMAL
	}
	return mysql.MYSQL_TYPE_STRING
}

func (r *result) packets(encode func([]catalog.Type, value.Row) []byte) *mysql.Result {
	if r == nil {
		return nil
	}
	if r.columns == nil {
		return &mysql.Result{AffectedRows: uint64(r.affected)}
	}
	types := catalog.Map(r.columns, func(c catalog.Column) catalog.Type { return c.Type })
	return &mysql.Result{Resultset: &mysql.Resultset{
		RowDatas: catalog.Map(r.rows, func(row value.Row) mysql.RowData { return encode(types, row) }),
		Fields: catalog.Map(r.columns, func(c catalog.Column) *mysql.Field {
			return &mysql.Field{Name: []byte(c.Name), Charset: utf8Collation, Type: fieldType(c.Type)}
		}),
	}}
}

func textRow(_ []catalog.Type, row value.Row) (data []byte) {
	const null = 0xfb
	for _, v := range row {
		if v.Valid {
			data = append(data, mysql.PutLengthEncodedString([]byte(v.Text))...)
		} else {
			data = append(data, null)
		}
	}
	return data
}

func (s *session) HandleFieldList(string, string) ([]*mysql.Field, error) { return nil, nil }

func (s *session) HandleOtherCommand(command byte, _ []byte) error {
	if command == mysql.COM_SET_OPTION {
		return nil
	}
	return mysql.NewError(mysql.ER_UNKNOWN_COM_ERROR, fmt.Sprintf("Unsupported command(%d)", command))
}
