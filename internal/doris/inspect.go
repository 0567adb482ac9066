package doris

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Settings are those of an FE or a BE, by name.
type Settings map[string]string

// Int returns a setting that is a number, if this version has it.
func (s Settings) Int(key string) (int64, bool) {
	n, err := strconv.ParseInt(s[key], 10, 64)
	return n, err == nil
}

// FrontendSettings reads the master's, which takes ADMIN_PRIV.
func (c *Cluster) FrontendSettings(ctx context.Context) (Settings, error) {
	rows, err := c.query(ctx, "ADMIN SHOW FRONTEND CONFIG")
	if err != nil {
		return nil, err
	}
	settings := Settings{}
	for _, r := range rows {
		settings[strings.TrimPrefix(r["Key"], "experimental_")] = r["Value"] // which some versions put in front
	}
	return settings, nil
}

// BackendSettings reads a BE's from its HTTP port, in the way that the cluster's jobs use that.
func (c *Cluster) BackendSettings(ctx context.Context, b Backend) (_ Settings, err error) {
	ctx, cancel := bound(ctx, probeTimeout)
	defer cancel()
	var items [][]string // name, type, value, mutable
	if c.sqlOnly() {
		at := site{node: "BE", scheme: "http", addr: b.HTTP.String()}
		if c.secureHTTP() {
			at.scheme = "https"
		}
		err = c.ask(ctx, at, request{op: "HTTP port", method: http.MethodGet, path: "/api/show_config"}, &items)
	} else if items, err = backendConfig(ctx, b, ""); err != nil {
		err = transportError(c.hop("BE", b.HTTP.String()), "HTTP port", err, false)
	}
	settings := Settings{}
	for _, item := range items {
		if len(item) > 2 {
			settings[item[0]] = item[2]
		}
	}
	return settings, err
}

// ListedBackends is Backends by SQL, and without their Thrift ports.
func (c *Cluster) ListedBackends(ctx context.Context) (backends []Backend, err error) {
	rows, err := c.query(ctx, "SHOW BACKENDS")
	for _, r := range rows {
		backends = append(backends, Backend{ID: r.int("BackendId"), Alive: r["Alive"] == "true", HTTP: c.config.Hosts.address(r["Host"], int32(r.int("HttpPort")))})
	}
	return backends, err
}

// ReachFrontend tries both ports of an FE, which need not be the master.
func (c *Cluster) ReachFrontend(ctx context.Context, fe Frontend) (failures []error) {
	if conn, err := c.connect(ctx, fe.queryAddr()); err != nil {
		failures = append(failures, err)
	} else {
		_ = conn.Close() // back to its pool
	}
	if err := c.probe(ctx, fe); err != nil && !errors.Is(err, errNotMaster) {
		failures = append(failures, err)
	}
	return failures
}

// ReachLoads makes sure that the FE's HTTP port answers as one does.
func (c *Cluster) ReachLoads(ctx context.Context, database string) error {
	_, _, err := c.askFrontend(ctx, request{op: "HTTP port", method: http.MethodGet, path: apiPath(database, "get_load_state") + "?label=dorisync_check"})
	return err
}

// Version is a release of Doris.
type Version struct {
	Number [3]int // all zero for a build that has none
	Cloud  bool
}

func (v Version) String() string {
	return fmt.Sprintf("%d.%d.%d", v.Number[0], v.Number[1], v.Number[2])
}

// Before reports whether v is the older of the two.
func (v Version) Before(other Version) bool { return slices.Compare(v.Number[:], other.Number[:]) < 0 }

var versionNumber = regexp.MustCompile(`(\d+)\.(\d+)\.(\d+)`)

// Version reads the master's.
func (c *Cluster) Version(ctx context.Context) (v Version, err error) {
	rows, err := c.query(ctx, "SELECT @@version_comment AS version")
	if len(rows) == 0 {
		return v, err
	}
	text := rows[0]["version"]
	if m := versionNumber.FindStringSubmatch(text); m != nil {
		for i := range v.Number {
			v.Number[i], _ = strconv.Atoi(m[i+1]) // they are digits
		}
	}
	v.Cloud = strings.Contains(text, "Cloud Mode")
	return v, nil
}

// Lacks returns those of some privileges, such as LOAD_PRIV, that the account has neither by
// itself nor by a role on the whole of a database.
func (c *Cluster) Lacks(ctx context.Context, database string, privileges ...string) ([]string, error) {
	rows, err := c.query(ctx, "SHOW GRANTS")
	if err != nil {
		return nil, err
	}
	var held []string
	for _, r := range rows {
		held = append(held, heldOn(r, database)...)
	}
	return slices.DeleteFunc(slices.Clone(privileges), func(privilege string) bool {
		enough := []string{privilege, "ADMIN_PRIV"}
		if privilege == "SHOW_VIEW_PRIV" {
			enough = append(enough, "CREATE_PRIV", "ALTER_PRIV", "DROP_PRIV")
		}
		return slices.ContainsFunc(enough, func(one string) bool { return slices.Contains(held, one) })
	}), nil
}

var privilegeName = regexp.MustCompile(`\w+_PRIV`)

// heldOn reads a row of SHOW GRANTS, whose lists go "internal.shop: Select_priv,Load_priv; ...".
func heldOn(grants row, database string) []string {
	text := grants["GlobalPrivs"]
	for entry := range strings.SplitSeq(grants["CatalogPrivs"]+"; "+grants["DatabasePrivs"], "; ") {
		if on, privileges, _ := strings.Cut(entry, ": "); on == "internal" || on == "internal."+database {
			text += " " + privileges
		}
	}
	return privilegeName.FindAllString(strings.ToUpper(text), -1)
}

// WriterPrivileges are those that any job needs on its target database.
var WriterPrivileges = []string{"SELECT_PRIV", "LOAD_PRIV", "ALTER_PRIV", "CREATE_PRIV", "DROP_PRIV"}

// Grant returns the statement that gives a user privileges on a database.
func Grant(privileges []string, database, user string) string {
	return fmt.Sprintf("GRANT %s ON %s.* TO %s", strings.Join(privileges, ", "), Name(database), Escaped(user))
}
