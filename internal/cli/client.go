package cli

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
)

const serverVariable = "DORISYNC_SERVER"

// client calls a daemon's /api/v1.
type client struct {
	server  string
	given   func() bool // an empty --server is a slip, and must not lead to another daemon
	timeout time.Duration
	credentials
}

func newClient(cmd *cobra.Command) *client {
	c := &client{}
	c.given = func() bool { return cmd.PersistentFlags().Changed("server") }
	cmd.PersistentFlags().StringVar(&c.server, "server", "", "`URL` of the daemon, or of any node; or set "+serverVariable+" (default http://"+defaultListen+")")
	cmd.PersistentFlags().DurationVar(&c.timeout, "timeout", 15*time.Minute, "how long to wait for its answer")
	c.flags(cmd.PersistentFlags())
	return c
}

// call sends request as JSON, or makes a GET if that is nil, and decodes the answer into reply.
func (c *client) call(ctx context.Context, path string, request, reply any) error {
	if request == nil {
		return c.send(ctx, http.MethodGet, path, nil, reply)
	}
	return c.send(ctx, http.MethodPost, path, request, reply)
}

// jobPath returns the path of a job, or of a route below it, for any name.
func jobPath(name string, route ...string) string {
	escaped := strings.ReplaceAll(url.PathEscape(name), ".", "%2E") // or ".." would leave the path
	return strings.Join(append([]string{"jobs", escaped}, route...), "/")
}

// parseServer reads a daemon's URL, whose scheme may be left out.
func parseServer(server string) (*url.URL, error) {
	if !strings.Contains(server, "://") {
		server = "http://" + server
	}
	return url.Parse(server)
}

// send is call by any method. The path is escaped already, and may end in a query.
func (c *client) send(ctx context.Context, method, path string, request, reply any) error {
	server := c.server
	if server == "" && !c.given() {
		server = cmp.Or(os.Getenv(serverVariable), defaultListen)
	}
	base, err := parseServer(server)
	if err != nil || base.Host == "" {
		return fmt.Errorf("--server: give a URL such as http://%s", defaultListen)
	}
	path, base.RawQuery, _ = strings.Cut(path, "?")
	var body []byte
	if request != nil {
		if body, err = json.Marshal(request); err != nil {
			return err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, method, base.JoinPath("api/v1", path).String(), bytes.NewReader(body))
	if err != nil {
		return err
	}
	res, err := c.do(req)
	if errors.As(err, new(settingError)) {
		return err
	} else if err != nil {
		return fmt.Errorf("%w; start the daemon with 'dorisync serve', or name it with --server", err)
	}
	defer res.Body.Close()
	if body, err = io.ReadAll(res.Body); err != nil {
		return err
	}
	var refusal struct{ Error string }
	switch {
	case res.StatusCode/100 == 2 && json.Unmarshal(body, reply) == nil:
		return nil
	case json.Unmarshal(body, &refusal) == nil && refusal.Error != "":
		return errors.New(refusal.Error)
	}
	return fmt.Errorf("%s does not answer as dorisync does (%s); check --server", base.Redacted(), res.Status)
}
