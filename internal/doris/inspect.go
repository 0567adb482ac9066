package doris

import (
	"context"
	"errors"
	"net/http"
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
