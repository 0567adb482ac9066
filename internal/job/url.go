package job

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// DefaultRPCPort is an FE's Thrift port, unless its URL names another.
const DefaultRPCPort = 9020

// Location is what a URL says of one side of a job.
type Location struct {
	Kind Kind
	Endpoint
	Schema string
}

var (
	schemes      = map[string]Kind{"doris": Doris, "mysql": MySQL, "mariadb": MySQL, "postgres": Postgres, "postgresql": Postgres}
	defaultPorts = map[Kind]int{Doris: 9030, MySQL: 3306, Postgres: 5432}
	parameters   = map[Kind][]string{Doris: {"http_port", "rpc_port", "sslmode"}, MySQL: {"sslmode"}, Postgres: {"schema", "sslmode"}}

	// MySQL's names for the modes are taken too.
	tlsModes = map[string]TLSMode{"disabled": TLSDisable, "required": TLSRequire, "verify-identity": TLSVerifyFull}
)

// ParseURL reads SCHEME://USER[:PASSWORD]@HOST[:PORT]/DATABASE[/TABLE][?NAME=VALUE&...].
// Its errors quote no value, since any of them may be the rest of a password that was not encoded.
func ParseURL(text string) (Location, error) {
	u, err := url.Parse(strings.TrimSpace(text))
	switch {
	case !strings.Contains(text, "://"):
		return Location{}, errors.New("it is no URL; write it like mysql://user@host:3306/database")
	case err != nil || strings.Contains(text, "#") || strings.Contains(u.EscapedPath()+u.RawQuery, "@"):
		return Location{}, errors.New("the URL cannot be read; check its port, and percent-encode any of @ / ? # % and space in its password and names")
	case schemes[u.Scheme] == "":
		return Location{}, errors.New("the URL's scheme is unknown; use mysql, mariadb, postgres or doris")
	case strings.Contains(u.Hostname(), ":") && !strings.HasPrefix(u.Host, "["):
		return Location{}, errors.New("the URL's host has a colon; write an IPv6 address in brackets, like [::1]:3306")
	}
	l := Location{Kind: schemes[u.Scheme], Endpoint: Endpoint{Host: u.Hostname(), User: u.User.Username()}}
	l.Password, _ = u.User.Password()
	if l.QueryPort = defaultPorts[l.Kind]; u.Port() != "" {
		if l.QueryPort, err = parsePort("port", u.Port()); err != nil {
			return Location{}, err
		}
	}
	if err := l.readPath(u.EscapedPath()); err != nil {
		return Location{}, err
	}
	return l, l.readQuery(u.RawQuery)
}

func (l *Location) readPath(escaped string) error {
	database, table, _ := strings.Cut(strings.Trim(escaped, "/"), "/")
	if database == "" || strings.Contains(table, "/") {
		return errors.New("the URL must name one database after its host, as in host/shop")
	}
	l.Database, _ = url.PathUnescape(database) // Parse has checked the escapes
	l.Table, _ = url.PathUnescape(table)
	return nil
}

func (l *Location) readQuery(raw string) error {
	query, err := url.ParseQuery(raw)
	if err != nil {
		return errors.New("the URL's parameters cannot be read; write them like ?name=value&name=value")
	}
	for _, name := range slices.Sorted(maps.Keys(query)) {
		switch value := query.Get(name); {
		case !slices.Contains(parameters[l.Kind], name):
			err = fmt.Errorf("the URL's parameter %q is unknown; %s:// takes %s", name, l.Kind, strings.Join(parameters[l.Kind], ", "))
		case len(query[name]) > 1 || value == "":
			err = fmt.Errorf("the URL's parameter %s must have one value", name)
		case name == "http_port":
			l.HTTPPort, err = parsePort(name, value)
		case name == "rpc_port":
			l.RPCPort, err = parsePort(name, value)
		case name == "schema":
			l.Schema = value
		default:
			l.TLS.Mode, err = ParseTLSMode(value)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func parsePort(name, text string) (int, error) {
	port, err := strconv.Atoi(text)
	if err != nil || !validPort(port) {
		return 0, fmt.Errorf("the URL's %s is invalid; use 1 to 65535", name)
	}
	return port, nil
}

// ParseTLSMode reads a mode as libpq or MySQL names it, in any case.
func ParseTLSMode(text string) (TLSMode, error) {
	name := strings.ReplaceAll(strings.ToLower(text), "_", "-")
	if mode, ok := tlsModes[name]; ok {
		return mode, nil
	} else if slices.Contains([]TLSMode{TLSDisable, TLSRequire, TLSVerifyCA, TLSVerifyFull}, TLSMode(name)) {
		return TLSMode(name), nil
	}
	return "", errors.New("the TLS mode is invalid; use disable, require, verify-ca or verify-full")
}

// String returns the location's URL, without its password.
func (l Location) String() string {
	query := url.Values{}
	for name, value := range map[string]string{
		"http_port": strconv.Itoa(l.HTTPPort), "rpc_port": strconv.Itoa(l.RPCPort), "schema": l.Schema, "sslmode": string(l.TLS.Mode),
	} {
		if value != "" && (value != "0" || name == "schema") {
			query.Set(name, value)
		}
	}
	u := url.URL{Scheme: string(l.Kind), User: url.User(l.User), Host: net.JoinHostPort(l.Host, strconv.Itoa(l.QueryPort))}
	path := strings.TrimSuffix("/"+url.PathEscape(l.Database)+"/"+url.PathEscape(l.Table), "/")
	return strings.TrimSuffix(u.String()+strings.ReplaceAll(path, "@", "%40")+"?"+query.Encode(), "?")
}

// From is where a job reads.
func (s Spec) From() Location {
	l := Location{Kind: s.Kind(), Endpoint: s.Source}
	if s.CDC != nil {
		l.Schema = s.CDC.Schema
	}
	return l
}

// To is where a job writes.
func (s Spec) To() Location { return Location{Kind: Doris, Endpoint: s.Target} }
