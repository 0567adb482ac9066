package api

import (
	"errors"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// sameOrigin judges by Sec-Fetch-Site, or else by Origin. It lets every GET pass.
var sameOrigin = http.NewCrossOriginProtection()

// checkBrowser keeps a page of another site from using the daemon through the operator's browser.
func (g Guard) checkBrowser(r *http.Request, needed Role) error {
	if !fromBrowser(r.Header) {
		return nil
	}
	asPost := *r
	asPost.Method = http.MethodPost
	switch {
	case sameOrigin.Check(&asPost) != nil:
		return errors.New("a request from a page of another site is refused")
	case needed == Admin && (r.Method == http.MethodGet || r.Method == http.MethodHead):
		// Over plain HTTP, a GET for an image or a link says nothing of the page behind it.
		return errors.New("a browser may GET only the routes that change nothing; use POST")
	case !g.HasTokens() && r.TLS == nil && !g.knows(r.Host):
		// A site can point its own name at this address, and is then the same origin. It
		// could show neither a token nor a certificate.
		return errors.New("a browser may not use this host name; use the IP address, or start the daemon with tokens or --allow-host")
	}
	return nil
}

// fromBrowser looks for headers that a browser adds and that a page cannot all remove. Other
// clients send none of them, except for Node.js, which alone sends a mode with no site.
func fromBrowser(h http.Header) bool {
	has := func(name string) bool { return len(h.Values(name)) > 0 }
	return has("Sec-Fetch-Site") || has("Origin") || has("Referer") || strings.Contains(h.Get("User-Agent"), "Gecko") ||
		has("Accept-Language") && !has("Sec-Fetch-Mode")
}

// knows reports whether a Host header holds a name that no stranger's DNS answers for.
func (g Guard) knows(hostPort string) bool {
	host := strings.TrimSuffix((&url.URL{Host: hostPort}).Hostname(), ".")
	same := func(name string) bool { return strings.EqualFold(name, host) }
	return net.ParseIP(host) != nil || same("localhost") || slices.ContainsFunc(g.Hosts, same)
}
