package cli

import (
	"errors"
	"flag"
	"fmt"
	"net"
	"net/url"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/dorisync/dorisync/internal/store"
)

// syncerStore is the store as ccr-syncer's flags give it.
type syncerStore struct {
	kind, file, host, user, password, name string
	port                                   int
}

func (db *syncerStore) flags(f *flag.FlagSet) {
	f.StringVar(&db.kind, "db_type", "sqlite3", "the kind of store: sqlite3, mysql or postgresql")
	f.StringVar(&db.file, "db_dir", "ccr.db", "the SQLite `FILE`")
	f.StringVar(&db.host, "db_host", "127.0.0.1", "the store's host")
	f.IntVar(&db.port, "db_port", 3306, "the store's port")
	f.StringVar(&db.user, "db_user", "root", "the store's user")
	f.StringVar(&db.password, "db_password", "", "the store's password; or set "+store.PasswordVariable)
	f.StringVar(&db.name, "db_name", "ccr", "the MySQL database, or the schema in PostgreSQL's database postgres")
}

// ccr-syncer's sample config file has a comment after its db_name, which it quotes.
var trailingComment = regexp.MustCompile(`\s+#.*`)

// location is the store as store.Open takes it.
func (db *syncerStore) location() (string, error) {
	if db.kind = strings.ToLower(db.kind); db.kind == "sqlite3" {
		if db.file == "" {
			return "", errors.New("-db_dir is empty: give the path of the SQLite file")
		}
		return filepath.Abs(db.file)
	}
	name := trailingComment.ReplaceAllString(db.name, "")
	u := url.URL{Host: net.JoinHostPort(strings.Trim(db.host, "[]"), strconv.Itoa(db.port)), User: url.User(db.user)}
	if db.password != "" {
		u.User = url.UserPassword(db.user, db.password)
	}
	switch bare := strings.Trim(name, "\"`"); {
	case db.kind != "mysql" && db.kind != "postgresql":
		return "", fmt.Errorf("-db_type %q: use sqlite3, mysql or postgresql", db.kind)
	case bare == "":
		return "", errors.New("-db_name is empty: give a name, such as ccr")
	case db.kind == "mysql":
		u.Scheme, u.Path = "mysql", "/"+bare
	default:
		u.Scheme, u.Path = "postgres", "/postgres"
		u.RawQuery = "search_path=" + url.QueryEscape(name) // which treats case and quotes as ccr-syncer's SQL does
	}
	return u.String(), nil
}
