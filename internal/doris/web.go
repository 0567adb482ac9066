package doris

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
)

// newWebTransport makes what carries Stream Loads. It follows no redirect: that would send
// a load's rows to the FE first, and put the password into errors.
func newWebTransport(config *tls.Config) *http.Transport {
	return &http.Transport{
		DialContext:           (&net.Dialer{Timeout: 3 * probeTimeout}).DialContext,
		TLSClientConfig:       config.Clone(),
		TLSHandshakeTimeout:   3 * probeTimeout,
		ExpectContinueTimeout: callTimeout,
		IdleConnTimeout:       20 * time.Second, // less than an FE's
		MaxIdleConnsPerHost:   frontendConns,
		WriteBufferSize:       64 << 10,
	}
}

func (c *Cluster) secureHTTP() bool { return c.config.TLS != nil && !c.config.PlainHTTP }

// A site is the HTTP port of an FE or a BE.
type site struct {
	node   string // "FE" or "BE"
	scheme string
	addr   string
	// guessed says that the port is the default, since the FE does not tell it.
	guessed bool
}

// A request is the same wherever it is redirected to.
type request struct {
	op     string // for errors
	method string
	path   string // escaped, with its query
	header map[string]string
	body   io.Reader
}

// A reply is either a redirect or a body.
type reply struct {
	location string
	body     []byte
}

func apiPath(parts ...string) string {
	path := "/api"
	for _, part := range parts {
		path += "/" + strings.ReplaceAll(url.QueryEscape(part), "+", "%20") // a BE takes a plus for a space
	}
	return path
}

// send makes one request. What it asks of an FE changes nothing, so another FE may be asked.
func (c *Cluster) send(ctx context.Context, to site, r request) (reply, error) {
	hop := c.hop(to.node, to.addr)
	req, err := http.NewRequestWithContext(ctx, r.method, to.scheme+"://"+to.addr+r.path, r.body)
	if err != nil {
		return reply{}, fmt.Errorf("%s: %s: %w", hop, r.op, err)
	}
	req.SetBasicAuth(c.config.User, c.password())
	for name, value := range r.header {
		req.Header.Set(name, value)
	}
	var body []byte
	res, err := c.web.RoundTrip(req)
	if err == nil {
		defer res.Body.Close()
		body, err = io.ReadAll(io.LimitReader(res.Body, 1<<20))
	}
	switch {
	case err != nil && ctx.Err() != nil:
		return reply{}, transportError(hop, r.op, context.Cause(ctx), to.node == "FE")
	case err != nil:
		return reply{}, transportError(hop, r.op, err, to.node == "FE")
	case res.StatusCode/100 == 3 && res.Header.Get("Location") != "":
		return reply{location: res.Header.Get("Location")}, nil
	case res.StatusCode != http.StatusOK:
		return reply{}, refusal(hop, r.op, fmt.Sprintf("%s: %.200s", res.Status, body)).also(ErrTemporary)
	}
	return reply{body: body}, nil
}

// ask makes a request and decodes the answer.
func (c *Cluster) ask(ctx context.Context, to site, r request, answer any) error {
	res, err := c.send(ctx, to, r)
	if err != nil {
		return err
	}
	return c.decode(to, r, res, answer)
}

func (c *Cluster) decode(from site, r request, res reply, answer any) error {
	if json.Unmarshal(res.body, answer) != nil {
		return refusal(c.hop(from.node, from.addr), r.op, "the answer is not that of Doris; check http_port").also(ErrTemporary)
	}
	return nil
}

// frontendAnswer is an FE's answer in either of its shapes. It comes with status 200 even if it is a refusal.
type frontendAnswer struct {
	Code    int    `json:"code"`
	Message string `json:"msg"`
	Data    any    `json:"data"`
}

func (a frontendAnswer) text() string {
	if detail, ok := a.Data.(string); ok {
		return a.Message + ": " + detail
	}
	return a.Message
}

// askFrontend makes a request without a body, and passes on to whichever FE it is sent to.
// It returns the FE that answered, or the BE that the request is for.
func (c *Cluster) askFrontend(ctx context.Context, r request) (at site, answer frontendAnswer, err error) {
	err = c.onMaster(ctx, func(fe Frontend) error {
		if at, err = c.siteOf(ctx, fe); err != nil {
			return err
		}
		first := at
		if at, err = c.follow(ctx, at, r, &answer); err != nil {
			c.sites.Delete(fe)
		}
		if first.guessed && errors.Is(err, ErrUnreachable) {
			return fmt.Errorf("%w; the account may not ask the FE for that port, so give it as http_port", err)
		}
		return err
	})
	return at, answer, err
}

func (c *Cluster) follow(ctx context.Context, at site, r request, answer *frontendAnswer) (site, error) {
	ctx, cancel := bound(ctx, callTimeout)
	defer cancel()
	for range 3 { // to HTTPS, to the master, to a BE
		res, err := c.send(ctx, at, r)
		if err != nil {
			return at, err
		}
		if res.location == "" {
			return at, c.decode(at, r, res, answer)
		}
		next, err := c.redirected(at, r, res.location)
		if err != nil || next.node == "BE" {
			return next, err
		}
		at = next
	}
	return at, refusal(c.hop(at.node, at.addr), r.op, "too many redirects").also(ErrTemporary)
}

// redirected reads a Location. It holds the password, which need not be well escaped, so
// it is neither given to the URL parser nor shown.
func (c *Cluster) redirected(from site, r request, location string) (site, error) {
	scheme, rest, _ := strings.Cut(location, "://")
	authority, _, _ := strings.Cut(rest, "/")
	account := strings.LastIndexByte(authority, '@')
	host, portText, _ := net.SplitHostPort(authority[account+1:]) // a failure leaves no port
	port, err := strconv.Atoi(portText)
	switch {
	case err != nil || scheme != "http" && scheme != "https":
		return from, refusal(c.hop(from.node, from.addr), r.op, "it redirects to something that is no HTTP address with a port").also(ErrTemporary)
	case scheme == "http" && c.secureHTTP():
		return from, refusal(c.hop(from.node, from.addr), r.op, "it redirects to plain HTTP, but TLS is required; set plain_http to allow it").also(ErrTemporary)
	}
	host, port = c.config.Hosts.resolve(host, port)
	to := site{node: "BE", scheme: scheme, addr: net.JoinHostPort(host, strconv.Itoa(port))}
	if r.method == http.MethodGet || scheme != from.scheme && account < 0 {
		to.node = "FE"
	}
	return to, nil
}

// defaultHTTPPort is taken for an FE that may not be asked for its own.
const defaultHTTPPort = 8030

// siteOf finds an FE's HTTP port.
func (c *Cluster) siteOf(ctx context.Context, fe Frontend) (site, error) {
	if known, ok := c.sites.Load(fe); ok {
		return known.(site), nil
	}
	at := site{node: "FE", scheme: "http", addr: net.JoinHostPort(fe.Host, strconv.Itoa(c.config.HTTPPort))}
	if c.secureHTTP() {
		if at.scheme = "https"; c.config.HTTPPort == 0 {
			return at, fmt.Errorf("%s does not tell its HTTPS port: give it as http_port", c.hop("FE", fe.queryAddr()))
		}
		return at, nil
	}
	if c.config.HTTPPort != 0 && fe == c.config.Address {
		return at, nil
	}
	rows, err := c.queryAt(ctx, fe, "SHOW FRONTENDS")
	self := connected(rows)
	switch {
	case errors.Is(err, ErrUnreachable):
		return at, err
	case self != nil:
		host, port := c.config.Hosts.resolve(self["Host"], int(self.int("HttpPort")))
		if host == self["Host"] {
			host = fe.Host // the name by which we reach it
		}
		at.addr = net.JoinHostPort(host, strconv.Itoa(port))
	case c.config.HTTPPort == 0 && errors.Is(err, ErrDenied):
		host, port := c.config.Hosts.resolve(fe.Host, defaultHTTPPort)
		at.addr, at.guessed = net.JoinHostPort(host, strconv.Itoa(port)), true
	case c.config.HTTPPort == 0:
		return at, fmt.Errorf("give the FE's HTTP port as http_port: %w", cmp.Or(err, errors.New("SHOW FRONTENDS does not tell it")))
	}
	c.sites.Store(fe, at)
	return at, nil
}
